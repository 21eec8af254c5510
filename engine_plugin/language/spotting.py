"""Spots values and numbers among a line's words. Pure."""

import difflib
import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.language.parameters import Parameter
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.thesaurus import union

_MISHEARD_RATIO, _MISHEARD_LENGTH = 0.8, 5
_NEGATION_REACH = 2  # Words.
_MAX_DIGITS = 15


@dataclass(frozen=True)
class Mention:
    value: Any
    start: int
    end: int
    exact: bool = True


class Choices:
    def __init__(self, parameter: Parameter, book: Phrasebook, frame: Collection[str]) -> None:
        """`frame` holds the stems of the action's own wording, which are no evidence for one value."""
        self._book = book
        self._phrases = [
            (self._stems(book.with_digits(book.normal(said)).split()), value)
            for said, value in parameter.choices.items()
        ]
        self._phrases.sort(key=lambda pair: -len(pair[0]))
        owners: dict[str, list[Any]] = {}
        for stems, value in self._phrases:
            for stem in stems:
                if stem not in book.plain and stem not in frame and value not in owners.setdefault(stem, []):
                    owners[stem].append(value)
        self._telling = {stem: values[0] for stem, values in owners.items() if len(values) == 1}
        self._frame, self._meanings = frame, [(self._meaning(said), value) for said, value in parameter.choices.items()]
        self.senses = frozenset[int]().union(*(senses for senses, _ in self._meanings))
        self.find = functools.lru_cache(maxsize=16)(self._find)

    def _meaning(self, name: str) -> frozenset[int]:
        """The senses of the words that set this value apart, as things if they can be."""
        book, normal = self._book, self._book.normal(name)
        stems = self._stems(normal.split())
        terms = book.thesaurus.terms(normal)
        senses = union(one for one in terms if one.end - one.start == len(stems) or stems[one.start] in self._telling)
        return senses & book.thesaurus.things or senses

    def _find(self, text: str) -> list[Mention]:
        """Whole names first, then a word that only one value has, a synonym, and what sounds nearly right."""
        said = text.split()
        stems = self._stems(said)
        found = self._whole(stems) or self._part(stems) or self._alike(text, stems) or self._misheard(said)
        return [mention for mention in found if not _negated(self._book, said, mention.start)]

    def _whole(self, stems: list[str]) -> list[Mention]:
        found: list[Mention] = []
        for start in range(len(stems)):
            for phrase, value in self._phrases:
                if phrase and stems[start : start + len(phrase)] == phrase and (not found or found[-1].end <= start):
                    found.append(Mention(value, start, start + len(phrase)))
        return found

    def _part(self, stems: list[str]) -> list[Mention]:
        return [Mention(self._telling[stem], at, at + 1) for at, stem in enumerate(stems) if stem in self._telling]

    def _alike(self, text: str, stems: list[str]) -> list[Mention]:
        said = text.split()
        return [
            Mention(value, term.start, term.end, exact=False)
            for term in self._book.thesaurus.terms(text)
            if term.senses & self.senses
            if term.end > term.start + 1
            or not (stems[term.start] in self._frame or said[term.start] in self._book.plain)
            for senses, value in self._meanings
            if term.senses & senses
        ]

    def _misheard(self, said: Sequence[str]) -> list[Mention]:
        names = {"".join(phrase): value for phrase, value in self._phrases}
        for length in (1, 2):
            for start in range(len(said) - length + 1):
                if any(word in self._book.plain for word in said[start : start + length]):
                    continue
                heard = "".join(self._stems(said[start : start + length]))
                alike = [name for name in names if len(name) >= _MISHEARD_LENGTH and name[0] == heard[0]]
                if alike and (close := difflib.get_close_matches(heard, alike, 1, _MISHEARD_RATIO)):
                    return [Mention(names[close[0]], start, start + length, exact=False)]
        return []

    def _stems(self, said: Sequence[str]) -> list[str]:
        return [self._book.stem(word) for word in said]


def _negated(book: Phrasebook, said: Sequence[str], at: int) -> bool:
    return book.has("excluding", " ".join(said[max(0, at - _NEGATION_REACH) : at]))


def numbers(said: Sequence[str], kind: type) -> list[Any]:
    """In order, except that a 1 comes last: it is often the "one" of "that one"."""
    pattern = r"\d+" if kind is int else r"\d+(\.\d+)?"
    counts = [word for word in said if word[-1].isdigit()]  # "Two first class tickets", but "the seventh floor".
    plain = [re.sub(r",(?=\d{3}\b)|(?<=\d)(st|nd|rd|th)$", "", word) for word in counts or said]
    found = [kind(word) for word in plain if len(word) <= _MAX_DIGITS and re.fullmatch(pattern, word, re.ASCII)]
    return sorted(found, key=lambda number: number == 1)
