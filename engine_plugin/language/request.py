"""Which clauses of a line could ask for one action, and what rules the others out."""

import functools

from engine_plugin.language.intent import Intent
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.spans import Span
from engine_plugin.language.wording import MASK

_ECHO = 0.35
"""A question, a statement or a refusal is only weighed if it is this close to an example of its own mood."""
_LEAST_SPAN_ODDS = -1.5
_MOST_CLAUSES, _MOST_WORDS = 3, 8


class Request:
    """One line, read as if it asked for one action."""

    def __init__(self, name: str, intent: Intent, line: Line) -> None:
        self.name, self.intent, self.line = name, intent, line
        self.wording, self.book = intent.wording, line.book
        clauses = [one for one in line.clauses if self._could_ask(one) and not self._contradicts(one)]
        self._clauses = sorted(clauses, key=lambda one: one.mood is not Mood.REQUEST)[:_MOST_CLAUSES]

    def queries(self) -> list[str]:
        if not self._clauses:
            return []
        wanted = [self.masked(self.whole), *self.wording.loose_words(self.line)]
        for clause in self._clauses:
            wanted += [clause.text, self.masked(clause.text), *self.strange(clause), *self.verb(clause)]
            wanted += self.wording.phrase(clause)
        return wanted

    def clauses(self, similarity: Similarity) -> list[Clause]:
        """Those that are worth weighing."""
        return [
            one
            for one in self._clauses
            if one.mood is Mood.REQUEST or self._hints(one) or self._echoes(one, similarity)
        ]

    @functools.cached_property
    def span(self) -> Span:
        return self.wording.slot.find(self.line) if self.wording.slot else Span("", 0.0)

    @functools.cached_property
    def text(self) -> str:
        telling = self.book.content(self.book.normal(self.span.text))
        return self.span.text if telling and self.span.odds >= _LEAST_SPAN_ODDS else ""

    @functools.cached_property
    def whole(self) -> str:
        return " ".join(one.text for one in self.line.clauses if one.mood is not Mood.REFUSAL or one in self._clauses)

    def _echoes(self, clause: Clause, similarity: Similarity) -> bool:
        examples = self.wording.examples[clause.mood]
        return similarity.best([self.masked(clause.text)], examples) >= _ECHO

    def masked(self, text: str) -> str:
        value = self.book.normal(self.text)
        return self.wording.masked(f" {text} ".replace(f" {value} ", f" {MASK} ").strip() if value else text)

    def verb(self, clause: Clause) -> list[str]:
        telling = clause.mood is Mood.REQUEST and clause.verb.isalpha() and clause.verb not in self.book.plain
        return [clause.verb] if telling else []

    def strange(self, clause: Clause) -> list[str]:
        """The clause's words that neither the action's wording nor a value accounts for."""
        return self.wording.foreign(self.masked(clause.text))[:_MOST_WORDS]

    def _could_ask(self, clause: Clause) -> bool:
        book, wording = self.book, self.wording
        if book.has("identity", clause.text) and not self.intent.introduces:
            return False
        if (
            book.pattern("no_deed").match(clause.rest)
            and clause.verb not in wording.verbs
            and not book.has("becoming", clause.text)
        ):
            return False
        return clause.mood in wording.examples or self._hints(clause)

    def _hints(self, clause: Clause) -> bool:
        """A remark that is no whole sentence ("Two stamps"), speaks of a need or an offer, or states a text."""
        book, text = self.book, clause.text
        if clause.mood is not Mood.REMARK or not book.content(text):
            return False
        if not (book.has("subject", text) or book.has("reporting", text.partition(" ")[2])):
            return not book.pattern("praise").match(text)
        states = self.wording.slot and any(book.stem(word) in self.wording.frame for word in book.content(text))
        return bool(states) or book.has("needing", text) or book.has("offering", text)

    def _contradicts(self, clause: Clause) -> bool:
        """Such as "close the gate" to an action that opens it, or "I need a lantern" to one that takes one."""
        book, wording, intent = self.book, self.wording, self.intent
        if intent.only_receives and book.has("wanting", clause.text):
            return True
        if intent.gives and not intent.offloads and book.has("offloading", clause.text) and wording.choices:
            return True
        if any(one.kind is bool and one.default is not False for one in wording.parameters):
            return False
        said, deed = set(clause.text.split()), wording.deed(clause)
        if deed & intent.undoing and not deed & wording.deeds and clause.verb not in book.light_verbs:
            return True
        return any(
            word in said and ours not in said and (word == clause.verb or book.has("particle", clause.text))
            for ours, word in intent.opposites
        )
