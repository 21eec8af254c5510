"""The game's functions that a character may call."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.characters import parameters
from engine_plugin.characters.examples import Examples
from engine_plugin.core import checks, limits, mentions
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import Error, InputError
from engine_plugin.core.situation import Offer

Condition = Callable[[], object] | str
"""A function of the game's, or the name of a flag."""
Choices = Mapping[str, Callable[[], Iterable[Any]] | Iterable[Any]]


class Refused(Error):
    """Raise it in an action to turn the player down. The character is told the message."""


@dataclass(frozen=True)
class ActionOptions:
    """What `npc.action` and `npc.lookup` take besides the examples."""

    aliases: Mapping[Any, Iterable[str]] | None = None
    when: Condition | None = None
    confirm: bool | str = False
    choices: Choices | None = None
    is_lookup: bool = False


@dataclass(frozen=True)
class WrittenAction:
    """What a character file says of an action."""

    examples: Sequence[str] = ()
    when: str | None = None
    confirm: bool | str = False


class Action:
    def __init__(
        self, name: str, function: Callable[..., object], examples: Sequence[str], terms: ActionOptions
    ) -> None:
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise InputError(f"The action {name} must be a plain function: it runs inside begin_frame().")
        if not isinstance(terms.aliases or {}, Mapping):
            raise InputError('aliases must be a dict, such as {"sword": ["blade"]}.')
        if not isinstance(terms.confirm, bool | str):
            raise InputError(f"confirm must be True, or the question to ask, not {checks.shown(terms.confirm)}.")
        self.name, self.is_lookup, self._terms, self._phrases = name, terms.is_lookup, terms, examples
        check_condition(terms.when)
        self.function, self._choices = function, _checked_choices(terms.choices)
        self._aliases = {value: checks.texts("aliases", said) for value, said in (terms.aliases or {}).items()}
        self._declared = parameters.read(name, function, self._aliases, self._choices)
        self._written = dict(self._declared)
        documented = function.func if isinstance(function, functools.partial) else function
        self._description = " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())

    def follow(self, written: WrittenAction | None) -> None:
        """Add what the character file says. Both conditions have to hold."""
        written = written or WrittenAction()
        self._conditions = [when for when in (self._terms.when, written.when) if when is not None]
        confirm = written.confirm or self._terms.confirm
        self.confirm = " ".join(confirm.split()) if isinstance(confirm, str) else confirm
        self.examples = Examples([*self._phrases, *written.examples], self._declared)
        self.texts: list[str] = [self._description or mentions.spoken(self.name), *self.examples.plain]
        """What a line is compared with."""
        self._describe(Offer(self.name, self._description, tuple(self.examples.plain)))
        self.offered = not self._conditions
        """As of the last turn."""

    def refresh(self, holds: Callable[[Condition], bool], callbacks: CallbackQueue) -> bool:
        """Ask the game whether it is offered now, and with which values. Only call it inside a frame."""
        self.offered = all(map(holds, self._conditions))
        for name, source in self._choices.items() if self.offered else ():
            values = callbacks.call(
                functools.wraps(source)(lambda _, own=source: parameters.by_label(list_choices(own()))), None
            )
            if isinstance(values, dict):
                self._declared[name] = self._written[name].among(values, self._aliases)
                self._describe(self.offer)
            self.offered &= bool(values) or (values is not None and not self._declared[name].parameter.required)
        return self.offered

    def is_live(self, parameter: str) -> bool:
        return parameter in self._choices

    def bind(self, given: Mapping[str, object]) -> dict[str, Any]:
        """The function's arguments, but for those that it needs and was not given. Raises InputError for a bad one."""
        said = {
            checks.choice(f"argument of {self.name}", name, self._declared): one
            for name, one in given.items()
            if one is not None
        }
        return {
            name: declared.value(said[name]) if name in said else declared.default
            for name, declared in self._declared.items()
            if name in said or not declared.parameter.required
        }

    def run(self, arguments: dict[str, Any], callbacks: CallbackQueue) -> tuple[str, bool]:
        """What happened, and whether it was a refusal. A function that raises is reported, and counts as one."""

        @functools.wraps(self.function)
        def call(_: object) -> tuple[str, bool]:
            try:
                result = self.function(**arguments)
            except Refused as refusal:
                return str(refusal), True
            if self.is_lookup:
                return "" if result is None else str(result), False
            return "" if result is None or isinstance(result, bool) else str(result), result is False

        outcome = callbacks.call(call, None)
        return (checks.text("", outcome[0]), outcome[1]) if isinstance(outcome, tuple) else ("", True)

    def _describe(self, offer: Offer) -> None:
        own = tuple(declared.parameter for declared in self._declared.values())
        self.offer = Offer(offer.name, offer.description, offer.examples, own, self.is_lookup)


def name_of(function: Callable[..., object]) -> str:
    if not callable(function):
        raise InputError(f"An action or trigger must be a function, not {type(function).__name__}.")
    named = function.func if isinstance(function, functools.partial) else function
    return str(getattr(named, "__name__", type(named).__name__))


def check_condition(when: Any) -> Condition | None:
    if not (when is None or isinstance(when, str) or callable(when)):
        raise InputError(f"when must be a function with no arguments, or a flag's name, not {checks.shown(when)}.")
    return when  # type: ignore[no-any-return]


def _checked_choices(choices: object) -> dict[str, Callable[[], object]]:
    if not isinstance(choices, Mapping | None):
        raise InputError('choices must be a dict by parameter, such as {"item": lambda: shop.in_stock}.')
    sources = {}
    for name, source in (choices or {}).items():
        if not callable(source) and list_choices(source) != list_choices(source):
            raise InputError(f"The choices for {name} can be read only once. Give a list, or a function.")
        sources[name] = source if callable(source) else lambda values=source: values
    return sources


def list_choices(values: object) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"choices must be a list of values, not {checks.shown(values)}.")
    listed = list(itertools.islice(values, limits.CHOICES.most + 1))
    limits.CHOICES.check("A parameter", len(listed))
    return listed
