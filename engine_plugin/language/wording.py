"""What an action's name, description and examples show of how it is asked for."""

import functools
import itertools
import re
from collections.abc import Sequence

from engine_plugin.language import spotting
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import Parameter
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.spans import Slot
from engine_plugin.language.switches import Switch
from engine_plugin.language.thesaurus import Senses, union

MASK = "item"
"""Stands in for a value, so that only the deed is compared."""

_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_MOST_LOOSE_WORDS = 8


class Wording:
    def __init__(
        self, name: str, description: str, examples: Sequence[str], parameters: Sequence[Parameter], book: Phrasebook
    ) -> None:
        self.parameters, self.book = parameters, book
        about = book.normal(name.replace("_", " ")), book.normal(description)
        said = [book.normal(_PLACEHOLDER.sub(" ", example)) for example in examples]
        values = {book.stem(word) for one in parameters for value in one.choices for word in book.normal(value).split()}
        labels = [book.normal(one.name.replace("_", " ")) for one in parameters]
        self.unmasked = [text for text in (about[1], *said) if text] or [about[0]]
        self.words = {word for text in (*about, *said) for word in text.split()} - {"player", "player's"}
        self.frame = {book.stem(word) for text in (*self.words, *labels) for word in text.split()} - values
        """The stems of its words, less its values."""
        self.topics = sorted(word for word in self.words - book.plain - book.light_verbs if not word.isdigit())
        self.senses = frozenset[int]().union(*(self.meaning(text) for text in (*about, *said, *labels)))
        self.verbs = {text.partition(" ")[0] for text in about} - book.plain - {""}
        self.choices = {one.name: spotting.Choices(one, book, self.frame) for one in parameters if one.choices}
        self.switches = {one.name: Switch(one, about[1], book) for one in parameters if one.kind is bool}
        texts = [label for one, label in zip(parameters, labels, strict=True) if one.kind is str]
        self.slot = Slot(examples, " ".join(texts), book, self.frame, self.senses) if texts else None
        self.masked = functools.lru_cache(maxsize=16)(self._masked)
        self.examples: dict[Mood, list[str]] = {Mood.REQUEST: [text for text in about if text]}
        self._commands: list[str] = []
        for example in examples:
            self._learn(Line(_PLACEHOLDER.sub(self._fill, example), book, self.verbs))
        self.phrases = sorted(filter(None, {_phrase(book, text) for text in (*about, *self._commands)}))
        self.outlines = [words for text in (about[0], *said) if (words := self._outline(text, values))]
        """The telling words of its name and of each example."""
        self.deeds = self.senses & book.thesaurus.deeds

    def meaning(self, text: str) -> Senses:
        """The senses of its words and phrases, less those that could mean nearly anything."""
        book, said = self.book, text.split()
        vague = book.plain | book.light_verbs if said else ()
        return union(
            one for one in book.thesaurus.terms(text) if one.end > one.start + 1 or said[one.start] not in vague
        )

    def deed(self, clause: Clause) -> Senses:
        """The senses of a clause's verb, with its particle wherever that stands: "patch me up"."""
        thesaurus, (verb, *rest) = self.book.thesaurus, clause.rest.split() or [""]
        phrasal = (thesaurus.senses(f"{verb}_{word}") for word in rest[:4] if word in self.book.plain)
        return (next(filter(None, phrasal), None) or thesaurus.senses(verb)) & thesaurus.deeds

    def foreign(self, text: str) -> list[str]:
        """The words that carry meaning and are none of the action's own."""
        book = self.book
        said = (word for word in book.content(text) if word not in book.light_verbs and not word.isdigit())
        return [word for word in said if book.stem(word) not in self.frame and word != MASK]

    def is_owned(self, masked: str) -> bool:
        """Whether a value is the player's own: "enchant my sword" buys none."""
        return any(masked[found.end() :].startswith(f" {MASK}") for found in self.book.pattern("own").finditer(masked))

    def loose_words(self, line: Line) -> list[str]:
        """The words, and the pairs of them, that might stand for a value."""
        text = self.book.with_digits(" ".join(one.text for one in line.said(Mood.REQUEST, Mood.REMARK)))
        said = self.foreign(text)[:_MOST_LOOSE_WORDS]
        return [*said, *(pair for pair in map(" ".join, itertools.pairwise(said)) if pair in text)]

    def phrase(self, clause: Clause) -> list[str]:
        """A request's verb without its object, if it has one."""
        return [said] if clause.mood is Mood.REQUEST and (said := _phrase(self.book, clause.rest)) else []

    def _outline(self, text: str, values: set[str]) -> list[str]:
        return [word for word in text.split() if word in self.topics and self.book.stem(word) not in values]

    def _masked(self, text: str) -> str:
        text = self.book.with_digits(text)
        for choices in self.choices.values():
            said = text.split()
            for start, end in sorted({(one.start, one.end) for one in choices.find(text)}, reverse=True):
                said[start:end] = [MASK]
            text = " ".join(said)
        return text

    def _learn(self, example: Line) -> None:
        for clause in example.said(Mood.REQUEST) or example.clauses[-1:]:
            masked = self.masked(clause.text)
            self.examples.setdefault(clause.mood, []).append(masked)
            if clause.mood in (Mood.REQUEST, Mood.REMARK) and clause.verb and clause.verb not in self.book.plain:
                self.verbs.add(clause.verb)
            if clause.mood is Mood.REQUEST:
                self._commands.append(clause.rest)
            if clause.mood in (Mood.REMARK, Mood.QUESTION):
                self.examples[Mood.REQUEST].append(masked)

    def _fill(self, placeholder: re.Match[str]) -> str:
        counted = any(one.name == placeholder[1] and one.kind in (int, float) for one in self.parameters)
        return "2" if counted else MASK


def _phrase(book: Phrasebook, command: str) -> str:
    """ "Put that mace down" as "put it down". Whole lines are alike by their nouns, and a bare verb may be a noun."""
    verb, _, rest = command.partition(" ")
    if "bare_deed" not in book.lines or not verb.isalpha() or verb in book.plain:
        return ""
    particle = book.pattern("adverb").search(rest)
    return str(book.lines["bare_deed"].format(verb=verb, particle=particle[0] if particle else "")).strip()
