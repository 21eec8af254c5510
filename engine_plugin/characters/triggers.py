"""The game's functions that hear of what the player says, without the character acting on it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engine_plugin.characters.actions import Condition
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import InputError


@dataclass(frozen=True)
class Trigger:
    name: str
    function: Callable[[], object]
    description: str
    """As given in code. A character file's comes first."""
    when: Condition | None

    def __post_init__(self) -> None:
        check_plain(f"The trigger {self.name}", self.function, "no arguments")

    def run(self, callbacks: CallbackQueue) -> None:
        callbacks.call(functools.wraps(self.function)(lambda _: self.function()), None)


@dataclass(frozen=True, eq=False)
class OpenQuestion:
    """From `npc.ask`."""

    text: str
    choices: dict[str, Any]
    """By label."""
    on_answer: Callable[[Any], object] | None
    number: int
    asker: str
    """With its number among the character's questions, the name of `on_answer` tells it from others worded alike."""


def check_plain(what: str, function: Callable[..., object], takes: str, *arguments: object) -> None:
    if not callable(function) or inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise InputError(f"{what} must be a plain function: it runs inside begin_frame().")
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise InputError(f"{what} must be a function that takes {takes}.") from None
    except ValueError:  # Some built-in functions do not say what they take.
        pass
