"""What a decider is asked and what it answers. Plain data, as it crosses between the game and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Argument = str | int | float | bool
"""An argument. A choice is given by its label."""

Kind = Literal["choice", "int", "float", "bool", "str"]

QuizKind = Literal["choices", "conditions", "addressees"]
"""The answers to a question, of which one at most is given; things that a line may do; or the names in it."""

SURE, WORTH_ASKING = 0.8, 0.4
"""A call with the first confidence runs. With the second, the character asks about it. Below that, it only talks."""

DOUBT = (SURE + WORTH_ASKING) / 2

LIKELY = 0.5
"""An option of a quiz with these odds is taken."""

NEAR = 0.25
"""An action that is less like the line than this is not what the line is about."""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    required: bool = True
    default: Argument | None = None
    labels: tuple[str, ...] = ()
    """A choice's values, as text."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Other ways to say a value, each with that value's label."""

    @property
    def counts(self) -> bool:
        """Whether it says how many, so that one call with 2 is the same as two with 1."""
        return self.kind == "int" and self.default == 1


@dataclass(frozen=True)
class Offer:
    """An action or lookup that the character has right now."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    is_lookup: bool = False

    def missing(self, arguments: Mapping[str, object]) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.required and parameter.name not in arguments]


@dataclass(frozen=True)
class Proposal:
    """A call that a decider thinks the player wants. An argument that was not said is left out."""

    name: str
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    confidence: float = 1.0
    agreed: bool = False
    """The player has just said yes to this very call."""

    def as_agreed(self) -> "Proposal":
        return Proposal(self.name, self.arguments, agreed=True)

    def is_same(self, other: "Proposal") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)


@dataclass(frozen=True)
class Exchange:
    """One entry of a character's history."""

    heard: str
    reply: str
    calls: tuple[tuple[Proposal, str], ...] = ()
    """Those that ran, each with its result."""


@dataclass(frozen=True)
class Quiz:
    """Which of some options fit the player's line."""

    kind: QuizKind
    line: str
    options: tuple[str, ...]
    before: str = ""
    """What the character said last."""


@dataclass(frozen=True)
class Situation:
    language: str
    offers: tuple[Offer, ...]
    history: tuple[Exchange, ...]
    line: str
    nearness: tuple[float, ...] = ()
    """For each offer, how like the line it is, from 0 to 1."""
    context: tuple[float, ...] = ()
    """The same for the exchange before the line."""
    asked: tuple[Proposal, ...] = ()
    """The calls that the character's last reply asked about."""
