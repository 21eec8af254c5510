"""Whether a line asks for one action."""

from dataclasses import dataclass
from typing import Any

from engine_plugin.language import arguments
from engine_plugin.language.arguments import Naming
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.wording import MASK, Wording

# Cosines, chosen on benchmarks/dialogue/tuning*.toml with minilm.
_REQUESTED = 0.42
"""A request this close to an example or the description fires."""
_SAME_MOOD = 0.62
"""So does a question, remark or refusal this close to an example of its own kind."""
_OTHER_DEED = 0.8
"""And a request this close, even if its verb is of another kind."""
_NAMED = {Naming.NONE: 0.0, Naming.LOOSE: 0.1, Naming.DIRECT: 0.25}
_WORDED = 0.1
"""Added for naming a value, and for using a word of the action's own."""
_INCOMPLETE, _HINT = 0.55, 0.5
"""Before the character asks for a missing argument, the request must be this close, or a word this close to a value."""


@dataclass(frozen=True)
class Match:
    score: float
    arguments: dict[str, Any]
    missing: Parameter | None


class Intent:
    def __init__(self, wording: Wording) -> None:
        self.wording, self._book = wording, wording.book
        requests = wording.examples[Mood.REQUEST]
        self._offloads, offers, wants = (
            any(self._book.has(kind, text) for text in requests) for kind in ("offloading", "offering", "wanting")
        )
        self._only_receives = offers and not wants
        self._owned = any(map(self._is_owned, requests))
        groups = (*wording.examples.values(), *(one.choices for one in wording.parameters))
        self.texts = [text for group in groups for text in group] + list(map(arguments.flag_name, wording.parameters))
        """What `match` compares lines with."""

    def queries(self, line: Line) -> list[str]:
        clauses = self._candidates(line)
        wanted = [form for clause in clauses for form in self._forms(line, clause)]
        if clauses and any(one.choices or one.default is False for one in self.wording.parameters):
            wanted += self.wording.loose_words(line)
        return wanted

    def match(self, line: Line, similarity: Similarity, context: str) -> Match | None:
        found = [self._match(line, clause, similarity, context) for clause in self._candidates(line)]
        return max(filter(None, found), key=lambda match: (not match.missing, match.score), default=None)

    def complete(self, earlier: Match, line: Line) -> Match | None:
        """Take a line as the answer to the question that `earlier` led to. None if it is not one."""
        given = arguments.answer(self.wording, earlier.missing, line) if earlier.missing else {}
        return self._filled(earlier.score, earlier.arguments | given) if given else None

    def _candidates(self, line: Line) -> list[Clause]:
        return [one for one in line.clauses if one.mood in self.wording.examples or self._is_order(line, one)]

    def _is_order(self, line: Line, clause: Clause) -> bool:
        """Such as "Two stamps": a value with at most a number, opening a line that does nothing else.

        Or "I brought you the lantern", to an action that takes one.
        """
        if clause.mood is Mood.REMARK and self._only_receives and self._book.has("offering", clause.text):
            return True
        if clause.mood is not Mood.REMARK or clause is not line.clauses[0]:
            return False
        rest = {word for word in self.wording.masked(clause.text).split() if not word.isdigit()}
        return rest - self._book.determiners == {MASK} and all(
            one.mood is Mood.REQUEST or (one.mood is Mood.REMARK and not self._book.has("subject", one.text))
            for one in line.clauses[1:]
        )

    def _match(self, line: Line, clause: Clause, similarity: Similarity, context: str) -> Match | None:
        book, wording = self._book, self.wording
        mood = Mood.REQUEST if self._is_order(line, clause) else clause.mood
        closeness = similarity.best(self._forms(line, clause), wording.examples[mood])
        if self._contradicts(clause) or closeness < self._least(clause, mood):
            return None
        given, naming = arguments.fill(wording, line, clause, similarity, context)
        if naming and not self._offloads and book.has("offloading", clause.text):
            return None
        if naming is Naming.DIRECT:
            closeness = max(closeness, _REQUESTED - _NAMED[naming])
        said = [word for word in book.content(clause.text) if word not in book.light_verbs]
        worded = any(book.stem(word) in wording.frame or word in wording.deeds for word in said)
        # Any words will do for a str, so finding some shows nothing.
        match = self._filled(closeness + _NAMED[naming] + _WORDED * (worded - wording.takes_text), given)
        if match.missing:
            hint = similarity.best(wording.loose_words(line), match.missing.choices) if match.missing.choices else 0
            return match if closeness >= _INCOMPLETE or hint >= _HINT or naming is Naming.DIRECT else None
        return match if match.score >= _REQUESTED + _WORDED * bool(line.said(Mood.QUESTION) and not naming) else None

    def _least(self, clause: Clause, mood: Mood) -> float:
        """How close a clause must be, whatever values it names."""
        book, wording, verb = self._book, self.wording, clause.verb
        if mood is not Mood.REQUEST:
            return _SAME_MOOD
        if verb in wording.deeds or verb in wording.words or verb in wording.verbs:
            return 0.0
        if verb not in book.light_verbs and any(verb in kind for kind in book.verb_kinds):
            return _OTHER_DEED
        if self._is_owned(wording.masked(clause.text)) and not self._owned:  # "Enchant my sword" buys none.
            return _SAME_MOOD
        return _REQUESTED if verb in book.verbs - book.light_verbs else 0.0

    def _is_owned(self, masked: str) -> bool:
        return any(masked[found.end() :].startswith(f" {MASK}") for found in self._book.pattern("own").finditer(masked))

    def _contradicts(self, clause: Clause) -> bool:
        """Such as "close the gate" to an action that opens it, or "I need a lantern" to one that takes one."""
        book, words = self._book, self.wording.words
        if self._only_receives and book.has("wanting", clause.text):
            return True
        if any(one.kind is bool and one.default is not False for one in self.wording.parameters):
            return False
        said = set(clause.text.split())
        return any(
            theirs == clause.verb or book.has("particle", clause.text)
            for pair in book.opposites
            for ours, theirs in (pair, pair[::-1])
            if theirs in said - words and ours in words - said
        )

    def _filled(self, score: float, given: dict[str, Any]) -> Match:
        parameters = self.wording.parameters
        filled = {one.name: one.default for one in parameters if one.default is not MISSING} | given
        return Match(score, filled, next((one for one in parameters if one.name not in filled), None))

    def _forms(self, line: Line, clause: Clause) -> list[str]:
        """The clause alone and with its setting, with the values taken out."""
        whole = " ".join(one.text for one in line.said(Mood.REQUEST, Mood.REMARK, clause.mood))
        texts = [clause.text, whole, *([clause.rest] if clause.mood is Mood.REQUEST and clause.rest else [])]
        forms = [self.wording.masked(text) for text in texts]
        if value := self._book.normal(self.wording.free_text(line)):
            forms += [form.replace(value, MASK) for form in forms]
        return forms
