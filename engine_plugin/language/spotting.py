"""Spots values, numbers, switches and free text among a line's words. Pure."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.phrasebook import Phrasebook, words

_MISHEARD_RATIO, _MISHEARD_LENGTH = 0.8, 5
_NEGATION_REACH = 2  # Words.
_MAX_DIGITS = 15


@dataclass(frozen=True)
class Mention:
    value: Any
    start: int
    end: int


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

    def find(self, said: Sequence[str]) -> list[Mention]:
        """Whole names first, then a word that only one value has, then what sounds nearly right."""
        stems = self._stems(said)
        found = self._whole(stems) or self._part(stems) or self._misheard(said)
        return [mention for mention in found if not negated(self._book, said, mention.start)]

    def _whole(self, stems: list[str]) -> list[Mention]:
        found: list[Mention] = []
        for start in range(len(stems)):
            for phrase, value in self._phrases:
                if phrase and stems[start : start + len(phrase)] == phrase and (not found or found[-1].end <= start):
                    found.append(Mention(value, start, start + len(phrase)))
        return found

    def _part(self, stems: list[str]) -> list[Mention]:
        return [Mention(self._telling[stem], at, at + 1) for at, stem in enumerate(stems) if stem in self._telling]

    def _misheard(self, said: Sequence[str]) -> list[Mention]:
        names = {"".join(phrase): value for phrase, value in self._phrases}
        for length in (1, 2):
            for start in range(len(said) - length + 1):
                if any(word in self._book.plain for word in said[start : start + length]):
                    continue
                heard = "".join(self._stems(said[start : start + length]))
                alike = [name for name in names if len(name) >= _MISHEARD_LENGTH and name[0] == heard[0]]
                if alike and (close := difflib.get_close_matches(heard, alike, 1, _MISHEARD_RATIO)):
                    return [Mention(names[close[0]], start, start + length)]
        return []

    def _stems(self, said: Sequence[str]) -> list[str]:
        return [self._book.stem(word) for word in said]


def negated(book: Phrasebook, said: Sequence[str], at: int) -> bool:
    return book.has("excluding", " ".join(said[max(0, at - _NEGATION_REACH) : at]))


def numbers(said: Sequence[str], kind: type) -> list[Any]:
    """In order, except that a 1 comes last: it is often the "one" of "that one"."""
    pattern = r"\d+" if kind is int else r"\d+(\.\d+)?"
    plain = [re.sub(r",(?=\d{3}\b)", "", word) for word in said]
    found = [kind(word) for word in plain if len(word) <= _MAX_DIGITS and re.fullmatch(pattern, word, re.ASCII)]
    return sorted(found, key=lambda number: number == 1)


def switch(book: Phrasebook, parameter: Parameter, said: Sequence[str], alike: Collection[str]) -> bool:
    """`alike` are the words of the line that mean much the same as the parameter's name."""
    own = {book.stem(word) for word in parameter.name.lower().split("_")} - {"is", "with", "has"}
    stems = [book.stem(word) for word in said]
    opposites = {
        book.stem(other) for pair in book.opposites for one, other in (pair, pair[::-1]) if book.stem(one) in own
    }
    named = [at for at, stem in enumerate(stems) if stem in own]
    named = named or [at for at, word in enumerate(said) if word in alike and parameter.default is False]
    if opposites & set(stems) and not (named and named[0] < min(map(stems.index, opposites & set(stems)))):
        return False
    if named:
        return not negated(book, said, named[0])
    return not book.has("off", " ".join(said)) if parameter.default in (MISSING, True) else parameter.default


def free_text(book: Phrasebook, raw: str, frame: Collection[str], before: Collection[str], tail: bool) -> str:
    """The run of words that is neither the action's own wording nor grammar.

    `before` are the stems that precede the value in the examples, and `tail` is whether anything follows it there.
    """
    if quoted := re.search(r'["“«](.+?)["”»]', raw):
        return quoted[1].strip(" .,")
    best, best_score = "", 0.0
    for part in re.split(r"[,:;!?]|\.(?!\w)", raw):
        said = words(part)
        normal = [book.normal(word).partition(" ")[0] for word in said]
        stems = [book.stem(word) for word in normal]
        framing = [stem in frame and word not in book.plain for word, stem in zip(normal, stems, strict=True)]
        for start in range(len(said)):
            led = start > 0 and stems[start - 1] in before
            introduced = led or (start > 0 and (normal[start - 1] in book.introducers or framing[start - 1]))
            if (
                framing[start]
                or normal[start] in book.introducers | book.receivers
                or book.has("filler", normal[start])
            ):
                continue
            if not led and (normal[start] in book.plain or (not introduced and normal[start] in book.verbs)):
                continue
            end = start + 1
            while end < len(said) and not framing[end] and not _trails(book, normal, end, tail):
                end += 1
            while normal[end - 1] in book.joiners | book.determiners and end > start + 1:
                end -= 1
            if book.plain.issuperset(normal[start:end]):
                continue
            named = any(word[0].isupper() for word in said[max(1, start) : min(end, max(1, start) + 1)])
            score = 1 + led + introduced + named + 0.1 * (end - start)
            if score > best_score:
                best, best_score = " ".join(said[start:end]), score
    return re.sub(r"['’]s$", "", best)  # noqa: RUF001


def _trails(book: Phrasebook, normal: Sequence[str], at: int, tail: bool) -> bool:
    """Whether the value ends before `at`, as it does before "please", "for me" and "on the board"."""
    rest = " ".join(normal[at:])
    if book.pattern("polite").match(rest) or book.pattern("trailing").fullmatch(rest):
        return True
    return tail and normal[at] in book.joiners and bool(set(normal[at + 1 : at + 2]) & book.determiners)
