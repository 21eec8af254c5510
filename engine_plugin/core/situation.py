"""What a decider is asked and what it answers. Plain data, as it crosses between the game and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Value = str | int | float | bool
"""An argument. A choice is given by its label."""

Kind = Literal["choice", "int", "float", "bool", "str"]

SURE, WORTH_ASKING = 0.8, 0.4
"""A call with the first confidence runs. With the second, the character asks about it. Below that, it only talks."""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    required: bool = True
    default: Value | None = None
    labels: tuple[str, ...] = ()
    """A choice's values, as a player would say them."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Other ways to say a value, each with that value's label."""


@dataclass(frozen=True)
class Offer:
    """An action or lookup that the character has right now."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Proposal:
    """A call that a decider thinks the player wants. An argument that was not said is left out."""

    name: str
    arguments: Mapping[str, Value] = field(default_factory=dict)
    confidence: float = 1.0
    agreed: bool = False
    """The player has just said yes to this very call."""


@dataclass(frozen=True)
class PastExchange:
    heard: str
    reply: str
    calls: tuple[tuple[Proposal, str], ...] = ()
    """Those that ran, each with its result."""


@dataclass(frozen=True)
class Situation:
    character: str
    language: str
    offers: tuple[Offer, ...]
    history: tuple[PastExchange, ...]
    line: str
    nearness: tuple[float, ...] = ()
    """For each offer, how like the line it is, from 0 to 1."""
    asked: tuple[Proposal, ...] = ()
    """The calls that the character's last reply asked about."""
    unfinished: bool = False
    """The player is still speaking, so the line is only to be read ahead."""


def missing(offer: Offer, arguments: Mapping[str, Value]) -> list[Parameter]:
    return [parameter for parameter in offer.parameters if parameter.required and parameter.name not in arguments]
