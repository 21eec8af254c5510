"""What is asked of a character, and how a call is compared with its label."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Call = tuple[str, Mapping[str, Any]]
"""An action's name and its arguments."""

ONE_DRINK, TWO_DRINKS, SERVICE = REQUESTS = "one drink", "two drinks", "service"
NO_REQUEST, UNRELATED, FIGURE, SMALL_TALK = "no request", "unrelated", "figure", "small talk"
PARTS = "seen", "unseen"


@dataclass(frozen=True)
class Action:
    name: str
    description: str
    examples: Sequence[str]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Each one's annotation."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    result: str = ""
    """Formatted with the arguments."""


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    persona: str
    actions: Sequence[Action]
    knows: Sequence[str] = ()


@dataclass(frozen=True)
class Case:
    kind: str
    role: Role
    line: str
    history: Sequence[tuple[str, str]] = ()
    wanted: Sequence[Call] = ()
    """A tuple as an argument holds all the spellings that are right."""
    allowed: Sequence[str] = ()
    """Actions that are neither wanted nor wrong."""
    answer: str = ""
    """What the person went on to say, if `line` lacks an argument."""
    then: tuple[str, str] | None = None
    """What the character and the person said once the request was done. It must run nothing more."""
    facts: Sequence[str] = ()
    figure: str = ""


def part_of(key: str) -> str:
    """By a conversation's id, so that no conversation is in both parts."""
    return PARTS[zlib.crc32(key.encode()) % 2]


def shuffled(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: order(f"{case.line} {case.history}"))


def order(key: str) -> int:
    return zlib.crc32(f"order {key}".encode())


def compare(case: Case, calls: Sequence[Call]) -> tuple[bool, bool]:
    """Whether all that was wanted is among `calls`, and whether anything else is."""
    lacking, extra = _singly(case.wanted), False
    for name, arguments in _singly(call for call in calls if call[0] not in case.allowed):
        fits = (one for one in lacking if one[0] == name and agrees(one[1], arguments))
        if match := next(fits, None):
            lacking.remove(match)
        else:
            extra = True
    return not lacking, extra


def agrees(wanted: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """Whether every argument in `given` is right."""
    return all(
        _plain(value) in map(_plain, wanted[name] if isinstance(wanted[name], tuple) else [wanted[name]])
        for name, value in given.items()
        if name in wanted
    )


def has_figure(reply: str, figure: str) -> bool:
    return not _numbers(figure) - _numbers(reply)


def _numbers(text: str) -> Counter[float]:
    return Counter(float(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text))


def _singly(calls: Iterable[Call]) -> list[Call]:
    """Two lattes are the same order as a latte and a latte."""
    return [(name, {**given, "count": 1}) for name, given in calls for _ in range(max(1, given.get("count", 1)))]


def _plain(value: object) -> str:
    return re.sub(r"^(?:(?:the|a|an|on|in|at) )+", "", " ".join(re.findall(r"\w+", str(value).casefold())))
