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
    state: dict[str, str] = field(default_factory=dict)
    """The state values that it was shown."""
    actions: list[str] = field(default_factory=list)
    """The names of those that were offered."""
    calls: list[ActionCall] = field(default_factory=list)
    """An `ActionCall` for each call that was considered. The likeliest is listed even if it was too unlikely."""
    triggers: dict[str, float] = field(default_factory=dict)
    """The odds of each trigger, by name, once they have been judged. One with 0.5 or more has run."""
    answer: str | None = None
    """The choice that the line made, if `npc.ask` was waiting for one."""
    asked: bool = False
    """The reply asks before acting."""
    prompt: str = ""
    """What the reply was written from. It holds the persona, `private` and any freed secret, so hide it."""
    dropped: list[Dropped] = field(default_factory=list)
    """The sentences that the player did not get."""

    def lines(self) -> list[str]:
        """All but the prompt, as short lines for a debug display."""
        return [
            *(f"Knew: {fact}" for fact in self.facts),
            *([f"State: {'; '.join(f'{key} = {one}' for key, one in self.state.items())}"] if self.state else []),
            *([f"Offered: {', '.join(self.actions)}"] if self.actions else []),
            *(f"Call: {call}" for call in self.calls),
            *(f"Trigger: {name}, {odds:.0%} sure" for name, odds in self.triggers.items()),
            *([f"Answer: {self.answer}"] if self.answer is not None else []),
            *(["Asked before acting."] if self.asked else []),
            *(f"Dropped: {one}" for one in self.dropped),
        ] or ["It had no facts, state or actions to go by."]

    def __str__(self) -> str:
        return "\n".join([*self.lines(), *(["Prompt:", textwrap.indent(self.prompt, "  ")] if self.prompt else [])])
