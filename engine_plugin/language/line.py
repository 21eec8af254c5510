"""A line of the player's, cut into clauses that each request, ask, refuse or remark.

Embeddings cannot do this: "I want a sword" and "I don't want a sword" are near neighbours.
"""

import enum
import re
from collections.abc import Collection
from dataclasses import dataclass

from engine_plugin.language.phrasebook import Phrasebook

_MAX_CHARACTERS, _MAX_CLAUSES = 600, 8  # Of a very long line, only the end is read for its meaning.
_SENTENCES = re.compile(r"(?:[^.!?…;。！？]|\.(?=\w)|(?<=\b[MD]r)\.|(?<=\bMrs)\.)+[.!?…;。！？]*")  # noqa: RUF001
_COMMAS = re.compile(r",(?!\d)|:(?!\d)|\s-+\s|[—、，]")  # noqa: RUF001


class Mood(enum.Enum):
    REQUEST = enum.auto()
    QUESTION = enum.auto()
    REFUSAL = enum.auto()
    REMARK = enum.auto()
    MUSING = enum.auto()
    """About the past or the maybe."""


@dataclass(frozen=True)
class Clause:
    text: str
    """In normal form, without its fillers."""
    mood: Mood
    rest: str
    """What follows "could you" and the like."""

    @property
    def verb(self) -> str:
        return self.rest.partition(" ")[0]


class Line:
    def __init__(self, text: str, book: Phrasebook, verbs: Collection[str] = (), listener: str = "") -> None:
        """`verbs` may begin a command, besides the book's. `listener` is the name of the one spoken to."""
        self.raw, self.book, self._verbs = text[-_MAX_CHARACTERS:], book, verbs
        self.listener = set(book.normal(listener).split()) - book.plain
        self.normal = book.normal(self.raw)
        self.clauses: list[Clause] = []
        for sentence in _SENTENCES.findall(self.raw)[-_MAX_CLAUSES:]:
            self._read(sentence)
        del self.clauses[:-_MAX_CLAUSES]

    def said(self, *moods: Mood) -> list[Clause]:
        return [clause for clause in self.clauses if clause.mood in moods]

    def _read(self, sentence: str) -> None:
        book = self.book
        parts = [one.strip() for part in _COMMAS.split(sentence) for one in book.split(book.normal(part))]
        polite = any(book.has("polite", part) for part in parts)
        hedges = [part for part in parts if book.has("hedge", part)]
        for part in parts:
            if book.pattern("retraction").fullmatch(part) or book.pattern("retraction").fullmatch(self._bare(part)):
                self.clauses = [self._withdrawn(clause) for clause in self.clauses]
                self.clauses.append(Clause(part, Mood.REFUSAL, ""))
            elif text := self._bare(part):
                asked = sentence.rstrip().endswith("?") and part is parts[-1]
                mood, rest = self._mood(text, polite=polite, asked=asked)
                if mood is Mood.REFUSAL and book.pattern("contrary").match(part):
                    self.clauses = [self._withdrawn(clause) for clause in self.clauses]
                # In "Hold this, I'll be back later" the hedge belongs to another statement.
                hedged = any(one is part or not book.pattern("statement").match(one) for one in hedges)
                self.clauses.append(Clause(text, Mood.MUSING if hedged and mood is not Mood.QUESTION else mood, rest))

    def _bare(self, part: str) -> str:
        filler, polite = self.book.pattern("filler"), self.book.pattern("polite")
        while part:
            first, _, rest = part.partition(" ")
            if found := filler.match(part) or polite.match(part):
                part = part[found.end() :].lstrip()
            elif first in self.listener and not self.book.pattern("described").match(part):
                part = rest
            else:
                break
        return part

    def _mood(self, text: str, *, polite: bool, asked: bool) -> tuple[Mood, str]:
        book = self.book
        opener = book.pattern("request").match(text)
        rest = self._bare(text[opener.end() :].lstrip()) if opener else text
        if book.has("asking", text) or (not opener and book.pattern("question").match(text)):
            return Mood.QUESTION, rest
        commanded = self._commands(rest)
        if book.pattern("negation").match(rest) or ((opener or commanded) and book.has("unwanted", rest)):
            return Mood.REFUSAL, rest
        if opener or commanded:
            return Mood.REQUEST, rest
        if book.has("negation", text):
            return Mood.REFUSAL, rest
        if book.has("past", text):
            return Mood.MUSING, rest
        if polite and not book.has("subject", text):
            return Mood.REQUEST, rest
        return (Mood.QUESTION if asked else Mood.REMARK), rest

    def _commands(self, text: str) -> bool:
        """No list has every verb, but "crank up the heat" shows by its second word that the first is one."""
        book, (first, second, *_) = self.book, [*text.split(), "", ""]
        if book.pattern("described").match(text):
            return False
        if first in book.verbs or first in self._verbs:
            return True
        if first in book.plain or not second or book.has("negation", " ".join(text.split()[:3])):
            return False
        if book.has("past", text):
            return False
        return book.thesaurus.is_deed(first) or (second in book.objects and not book.pattern("no_verb").match(first))

    @staticmethod
    def _withdrawn(clause: Clause) -> Clause:
        return clause if clause.mood is Mood.QUESTION else Clause(clause.text, Mood.REFUSAL, clause.rest)
