"""The game's functions that a character may call."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import Error, InputError
from engine_plugin.language import parameters
from engine_plugin.language.intent import Intent
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.wording import Wording
from engine_plugin.runtime.callbacks import Callbacks


class Refused(Error):
    """Raise it in an action to turn the player down. The character is told the message."""


class Action:
    def __init__(
        self,
        name: str,
        function: Callable[..., object],
        examples: Sequence[str],
        aliases: Mapping[Any, Any],
        book: Phrasebook,
    ) -> None:
        self.name = name
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise InputError(f"The action {self.name} must be a plain function: it runs inside begin_frame().")
        if not isinstance(aliases, Mapping):
            raise InputError('aliases must be a dict, such as {"sword": ["blade"]}.')
        wanted = parameters.read(function, {value: checks.texts("aliases", said) for value, said in aliases.items()})
        documented = function.func if isinstance(function, functools.partial) else function
        description = (inspect.getdoc(documented) or "").partition("\n\n")[0]
        self.intent = Intent(Wording(name, description, examples, wanted, book))
        self._function = function

    def run(self, arguments: dict[str, Any], callbacks: Callbacks) -> tuple[str, bool]:
        """What happened, and whether it was a refusal. A function that raises is reported, and counts as one."""

        @functools.wraps(self._function)
        def call(_: object) -> tuple[str, bool]:
            try:
                result = self._function(**arguments)
            except Refused as refusal:
                return str(refusal), True
            return "" if result is None or isinstance(result, bool) else str(result), result is False

        outcome = callbacks.call(call, None)
        return (checks.text("", outcome[0]), outcome[1]) if isinstance(outcome, tuple) else ("", True)


def name_of(function: Callable[..., object]) -> str:
    if not callable(function):
        raise InputError(f"An action must be a function, not {type(function).__name__}.")
    named = function.func if isinstance(function, functools.partial) else function
    return str(getattr(named, "__name__", type(named).__name__))
