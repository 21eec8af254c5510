"""Which words can stand for each other and which name different things, from thesauri/CODE.toml.

Embeddings cannot tell: "axe" is about as close to "sword" as "blade" is.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Senses = frozenset[int]

_LONGEST_PHRASE = 3  # Words.
_ENDINGS = [
    (re.compile(ending), base)
    for ending, base in (
        (r"'?s$", ""), (r"es$", ""), (r"ie[sd]$", "y"), (r"ves$", "fe"), (r"men$", "man"), (r"(ed|ing)$", "e"),
        (r"(ed|ing|ly)$", ""), (r"(\w)\1(ed|ing)$", r"\1"),
    )
]  # fmt: skip
_SHORTEST_BASE = 3


class Term(NamedTuple):
    start: int
    end: int
    senses: Senses


class Thesaurus:
    def __init__(self, data: Mapping[str, Mapping[str, str]]) -> None:
        self._senses: dict[str, list[int]] = {}
        self._families: list[str] = []
        parts: dict[str, set[int]] = {"deeds": set(), "things": set(), "ideas": set()}
        for part, families in data.items():
            for family, senses in families.items():
                for sense in senses.split(","):
                    for word in sense.split():
                        self._senses.setdefault(word, []).append(len(self._families))
                    parts[part].add(len(self._families))
                    self._families.append(family)
        self.deeds, self.things = frozenset(parts["deeds"]), frozenset(parts["things"])
        self._openers = {word.partition("_")[0] for word in self._senses if "_" in word}
        self.senses = functools.lru_cache(maxsize=8192)(self._look_up)
        self._kin = functools.lru_cache(maxsize=1024)(self._families_of)
        self.terms = functools.lru_cache(maxsize=1024)(self._terms)

    def is_deed(self, word: str) -> bool:
        """Only in its plain form, as a command has it."""
        return not self.deeds.isdisjoint(self._senses.get(word, ()))

    def rivals(self, these: Senses, those: Senses) -> bool:
        """Whether they are different things of one family."""
        return these.isdisjoint(those) and self.related(these & self.things, those)

    def related(self, these: Senses, those: Senses) -> bool:
        """Whether they share a family."""
        return bool(these) and not self._kin(these).isdisjoint(self._kin(those))

    def _families_of(self, senses: Senses) -> set[str]:
        return {self._families[sense] for sense in senses}

    def _look_up(self, word: str) -> Senses:
        if word in self._senses:
            return frozenset(self._senses[word])
        bases = (ending.sub(base, word) for ending, base in _ENDINGS if word[-1:] in "sdgyn")
        return frozenset(next((self._senses[b] for b in bases if len(b) >= _SHORTEST_BASE and b in self._senses), ()))

    def _terms(self, normal: str) -> tuple[Term, ...]:
        """The words and phrases that it knows. A phrase hides the words in it."""
        said, found, at = normal.split(), [], 0
        while at < len(said):
            longest = min(_LONGEST_PHRASE, len(said) - at) if said[at] in self._openers else 1
            for length in range(longest, 0, -1):
                if senses := self.senses("_".join(said[at : at + length])):
                    found.append(Term(at, at + length, senses))
                    break
            at += length
        return tuple(found)


def union(terms: Iterable[Term]) -> Senses:
    return frozenset().union(*(term.senses for term in terms))
