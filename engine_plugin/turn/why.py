"""`turn.why`: the grounds of a turn, as plain data."""

import textwrap
from dataclasses import dataclass, field
from typing import Any


@dataclass
class ActionCall:
    """An action or lookup that the model thought the player wanted."""

    name: str
    """The action's name."""
    arguments: dict[str, Any]
    """By parameter."""
    confidence: float
    """From 0 to 1. An endpoint gives no odds, so its calls have 1."""
    missing: list[str] = field(default_factory=list)
    """The parameters that it needs and that were not said."""
    ran: bool = False
    """Whether the function was called."""
    result: str = ""
    """What it returned, or the reason for a refusal."""
    refused: bool = False
    """Whether it turned the player down."""
    problem: str = ""
    """Why it was neither run nor asked about."""

    def __str__(self) -> str:
        arguments = [
            *(f"{name}={value!r}" for name, value in self.arguments.items()),
            *(f"{one}=?" for one in self.missing),
        ]
        ran = f"{'refused' if self.refused else 'ran'}. {self.result}".strip()
        fate = ran if self.ran else f"not run. {self.problem or 'It waits for the player.'}"
        return f"{self.name}({', '.join(arguments)}), {self.confidence:.0%} sure: {fate}"


@dataclass(frozen=True)
class Dropped:
    """A sentence that failed a check."""

    text: str
    """As the model wrote it."""
    reason: str
    """Which check."""

    def __str__(self) -> str:
        return f'"{self.text}": {self.reason}'


@dataclass
class Why:
    """The grounds of a turn, as plain data. `str()` makes it readable."""

    facts: list[str] = field(default_factory=list)
    """The facts and memories that the model was given."""
    actions: list[str] = field(default_factory=list)
    """The names of those that were offered."""
    calls: list[ActionCall] = field(default_factory=list)
    """An `ActionCall` for each call that was considered. The likeliest is listed even if it was too unlikely."""
    asked: bool = False
    """The reply asks before acting."""
    prompt: str = ""
    """What the reply was written from. It holds the persona and any freed secret, so keep it from players."""
    dropped: list[Dropped] = field(default_factory=list)
    """The sentences that the player did not get."""

    def __str__(self) -> str:
        parts: dict[str, list[Any]] = {
            "Facts": self.facts,
            "Actions offered": [", ".join(self.actions)] if self.actions else [],
            "Calls": self.calls,
            "Asked first": ["yes" if self.asked else "no"],
            "Dropped": self.dropped,
            "Prompt": self.prompt.splitlines(),
        }
        lines = (f"{title}:\n{textwrap.indent(_lines(items), '  ')}" for title, items in parts.items())
        return "\n".join(lines)


def _lines(items: list[Any]) -> str:
    return "\n".join(map(str, items)) or "none"
