"""Which run of a line's words is the value of a str parameter.

A run's log odds are the sum of the cues at its start, at its end and on each word in it, so one pass finds the best.
"""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from engine_plugin.language.line import Line, Mood
from engine_plugin.language.phrasebook import WORD, Phrasebook
from engine_plugin.language.scorer import scorer
from engine_plugin.language.thesaurus import Senses

_PLACEHOLDER = re.compile(r"\{\w*\}")
_QUOTED = re.compile(r'["“«](.+?)["”»]')
_QUOTED_ODDS = 5.0
_MOST_WORDS = 40  # Of a longer line, only the end is searched.
_NEARBY = 3  # Words.


class Span(NamedTuple):
    text: str
    odds: float


class Word(NamedTuple):
    start: int
    end: int
    starting: list[str]
    inside: list[str]
    ending: list[str]


class _Token(NamedTuple):
    normal: str
    kind: str
    label: str
    """The word itself if it is grammar, since those mark where a value lies. Otherwise its kind."""
    capital: bool
    pause: str
    """The punctuation before it."""


class Slot:
    def __init__(
        self, examples: Sequence[str], about: str, book: Phrasebook, frame: Collection[str], senses: Senses
    ) -> None:
        """`frame` and `senses` are those of the action's own words, and `about` includes the parameter's name."""
        self._book, self._frame, self._senses = book, frame, senses
        halves = [_PLACEHOLDER.split(example, 1) for example in examples if _PLACEHOLDER.search(example)]
        self._leads = {book.stem(word) for before, _ in halves for word in book.normal(before).split()[-1:]}
        self._tails = {word for _, after in halves for word in book.normal(after).split()[:1]}
        self._sort = "saying" if book.has("saying", about) else "naming"

    def find(self, line: Line) -> Span:
        """The likeliest run, however unlikely."""
        if quoted := _QUOTED.search(line.raw):
            return Span(quoted[1].strip(" .,"), _QUOTED_ODDS)
        total, best = scorer("spans").total, (-math.inf, 0, 0)
        running, start = -math.inf, 0
        for word in self.words(line):
            running, start = max((running, start), (total(word.starting), word.start))
            running += total(word.inside)
            best = max(best, (running + total(word.ending), start, word.end))
        return Span(re.sub(r"['’]s$", "", line.raw[best[1] : best[2]]), best[0])  # noqa: RUF001

    def words(self, line: Line) -> list[Word]:
        found = list(WORD.finditer(line.raw))[-_MOST_WORDS:]
        for length in (2, 1):
            if len(found) > length and line.book.pattern("trailing").fullmatch(
                " ".join(one[0].lower() for one in found[-length:])
            ):
                del found[-length:]
        ends = [0, *(one.end() for one in found)]
        edge = _Token("", "edge", "edge", False, ".")
        said = [self._token(line, one[0], line.raw[ends[at] : one.start()], not at) for at, one in enumerate(found)]
        verbs = [clause.verb for clause in line.said(Mood.REQUEST)[:1]]
        verb_at = next((at for at, one in enumerate(said) if one.normal in verbs), None)
        padded = [edge, edge, *said, edge]
        return [
            Word(
                one.start(),
                one.end(),
                self._starting(padded[at], padded[at + 1], said[at], said[:at]),
                self._inside(said[at]) + ["holds the verb"] * (at == verb_at),
                self._ending(said[at], padded[at + 3], said[at + 1 :]),
            )
            for at, one in enumerate(found)
        ]

    def _token(self, line: Line, word: str, gap: str, first: bool) -> _Token:
        book, pause = self._book, "." if first else gap.strip(" -'")[:1]
        normal = book.normal(word).partition(" ")[0].removesuffix("'s")
        if normal in line.listener or book.pattern("polite").fullmatch(normal):
            kind = "address"
        elif normal in book.plain:
            kind = "plain"
        elif book.stem(normal) in self._frame:
            kind = "own"
        elif book.thesaurus.senses(normal) & self._senses:
            kind = "alike"
        elif book.pattern("filler").fullmatch(normal):
            kind = "address"
        else:
            kind = "verb" if normal in book.verbs or normal in book.introducers else "other"
        label = normal if kind == "plain" else "introducer" if normal in book.introducers else kind
        return _Token(normal, kind, label, word[0].isupper() and normal != "i" and pause not in (".", "!", "?"), pause)

    def _starting(self, earlier: _Token, before: _Token, word: _Token, said: Sequence[_Token]) -> list[str]:
        cues = ["bias", f"first {word.label}", f"first is {word.kind} {self._sort}"]
        if word.pause:
            cues.append("after a colon" if word.pause == ":" else "after a pause")
        else:
            cues += [f"after {before.label}", f"after {before.kind} after {earlier.kind}"]
            cues += ["after the lead"] * (self._book.stem(before.normal) in self._leads)
            cues += [f"splits {word.kind} from {before.kind}", f"after {before.kind} {self._sort}"]
            cues += ["splits a name"] * (before.capital and word.capital)
        cues += ["first is capital"] * word.capital
        return cues + ["after its words"] * any(one.kind in ("own", "alike") for one in said)

    def _inside(self, word: _Token) -> list[str]:
        cues = [f"holds {word.kind}", f"holds {word.kind} {self._sort}"]
        cues += [f"holds {word.label}"] * (word.label != word.kind)
        return cues + ["holds a capital"] * word.capital + ["holds a pause"] * bool(word.pause)

    def _ending(self, word: _Token, after: _Token, rest: Sequence[_Token]) -> list[str]:
        cues = [f"last is {word.kind}", *["last is capital"] * word.capital]
        if after.pause:
            return [*cues, "before a pause", *[f"ends the sentence {self._sort}"] * (after.pause != ",")]
        cues += [f"before {after.label}", f"before kind {after.kind}", f"cuts {word.kind} from {after.kind}"]
        cues += ["before a phrase"] * (
            after.kind == "plain" and any(w.normal in self._book.determiners for w in rest[1:2])
        )
        cues += ["before the last word"] * (len(rest) == 1)
        cues += ["before the tail"] * (after.normal in self._tails) + ["cuts a name"] * (word.capital and after.capital)
        own_follows = any(one.kind in ("own", "alike") for one in rest[:_NEARBY])
        cues += ["before its words"] * (own_follows and after.kind == "plain")
        trailing = self._book.pattern("trailing").fullmatch(" ".join(one.normal for one in rest))
        return cues + ["before a trailer"] * bool(trailing)
