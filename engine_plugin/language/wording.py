"""What an action's name, description and examples show of how it is asked for."""

import re
from collections.abc import Iterable, Sequence

from engine_plugin.language import spotting
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import Parameter
from engine_plugin.language.phrasebook import Phrasebook

MASK = "item"
"""Stands in for a value, so that only the deed is compared."""

_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_MOST_LOOSE_WORDS = 12


class Wording:
    def __init__(
        self, name: str, description: str, examples: Sequence[str], parameters: Sequence[Parameter], book: Phrasebook
    ) -> None:
        self.parameters, self.book = parameters, book
        self.takes_text = any(one.kind is str for one in parameters)
        about = book.normal(name.replace("_", " ")), book.normal(description)
        said = [book.normal(_PLACEHOLDER.sub(" ", example)) for example in examples]
        values = {book.stem(word) for one in parameters for value in one.choices for word in book.normal(value).split()}
        self.words = {word for text in (*about, *said) for word in text.split()} - {"player", "player's"}
        self.frame = {book.stem(word) for word in self.words} - values
        """The stems of its words, less its values."""
        self.verbs = {text.partition(" ")[0] for text in about} - book.plain
        self.deeds = {verb for kind in book.verb_kinds if kind & self.words for verb in kind}
        self.choices = {one.name: spotting.Choices(one, book, self.frame) for one in parameters if one.choices}
        self._before = {
            book.stem(lead[-1])
            for example in examples
            for found in _PLACEHOLDER.finditer(example)
            if (lead := book.normal(example[: found.start()]).split())
        }
        self._tail = any(re.search(r"\}\s+\w", example) for example in examples)
        self.examples: dict[Mood, list[str]] = {Mood.REQUEST: [text for text in about if text]}
        for example in examples:
            self._learn(Line(_PLACEHOLDER.sub(self._fill, example), book, self.verbs))

    def masked(self, text: str) -> str:
        said = self.book.with_digits(text).split()
        for choices in self.choices.values():
            for mention in reversed(choices.find(said)):
                said[mention.start : mention.end] = [MASK]
        return " ".join(said)

    def tokens(self, clauses: Iterable[Clause]) -> list[str]:
        return [word for clause in clauses for word in self.book.with_digits(clause.text).split()]

    def free_text(self, line: Line) -> str:
        return spotting.free_text(self.book, line.raw, self.frame, self._before, self._tail) if self.takes_text else ""

    def foreign(self, text: str) -> list[str]:
        """The words that carry meaning and are none of the action's own."""
        book = self.book
        said = (word for word in book.content(text) if word not in book.light_verbs and word not in self.deeds)
        return [word for word in said if book.stem(word) not in self.frame and word != MASK and not word.isdigit()]

    def loose_words(self, line: Line) -> list[str]:
        """Those that might stand for a value."""
        return self.foreign(" ".join(one.text for one in line.said(Mood.REQUEST, Mood.REMARK)))[:_MOST_LOOSE_WORDS]

    def _learn(self, example: Line) -> None:
        for clause in example.said(Mood.REQUEST) or example.clauses[-1:]:
            masked = self.masked(clause.text)
            self.examples.setdefault(clause.mood, []).append(masked)
            if clause.mood is Mood.REMARK and clause.verb not in self.book.plain:  # A verb that the book lacks.
                self.verbs.add(clause.verb)
            if clause.mood in (Mood.REMARK, Mood.QUESTION):
                self.examples[Mood.REQUEST].append(masked)

    def _fill(self, placeholder: re.Match[str]) -> str:
        counted = any(one.name == placeholder[1] and one.kind in (int, float) for one in self.parameters)
        return "2" if counted else MASK
