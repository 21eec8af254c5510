"""An action's parameters: read from its function's signature, and checked against what a decider gives."""

import dataclasses
import enum
import inspect
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from engine_plugin.core import checks, mentions
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import Argument, Kind, Parameter

Aliases = Mapping[Any, list[str]]

_EMPTY: Any = inspect.Parameter.empty
_LARGEST = 1e18
_KINDS: dict[object, Kind] = {int: "int", float: "float", bool: "bool", str: "str"}


@dataclass(frozen=True)
class DeclaredParameter:
    """A parameter as a decider sees it, with the game's own values behind it."""

    parameter: Parameter
    default: Any = None
    values: Mapping[str, Any] = field(default_factory=dict)
    """A choice's, by label."""

    def among(self, values: Mapping[str, Any], aliases: Aliases) -> "DeclaredParameter":
        """With a default that is not among them, it has to be said."""
        others = [(said, label(value)) for value, ways in aliases.items() for said in ways if label(value) in values]
        if isinstance(next(iter(values.values()), None), enum.Enum):
            others += [(one.name, own) for own, one in values.items() if isinstance(one, enum.Enum)]
        default = None if self.default is None else label(self.default)
        required = self.parameter.required or (default is not None and default not in values)
        parameter = Parameter(
            self.parameter.name, "choice", required, None if required else default, tuple(values), tuple(others)
        )
        return DeclaredParameter(parameter, self.default, values)

    def value(self, given: object) -> Any:
        """What the function gets for `given`. Raises InputError if it does not fit."""
        kind = self.parameter.kind
        if kind == "choice" and label(given) in self.values:
            return self.values[label(given)]
        if kind == "str" and isinstance(given, str):
            return checks.text(self.parameter.name, given)
        if kind == "bool" and isinstance(given, bool):
            return given
        if kind in ("int", "float") and isinstance(given, int | float) and not isinstance(given, bool):
            whole = abs(given) < _LARGEST and given == int(given)
            if abs(given) < _LARGEST and mentions.fitting(self.parameter, [int(given) if whole else given]):
                return int(given) if kind == "int" else float(given)
        allowed = f" Choose from: {', '.join(self.parameter.labels[:20])}." if kind == "choice" else ""
        raise InputError(f"It cannot get {self.parameter.name}={checks.shown(given)}.{allowed}")


def label(value: object) -> str:
    if type(value) is str:
        return value
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) and value.value else value.name
    return str(value)


def by_label(values: Iterable[Any]) -> dict[str, Any]:
    return {value if type(value) is str else label(value): value for value in values}


def read(
    name: str, function: Callable[..., object], aliases: Aliases, live: Collection[str]
) -> dict[str, DeclaredParameter]:
    """`live` names the parameters whose values the game gives at each turn."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, TypeError, ValueError) as error:
        raise InputError(
            f"The signature of the action {name} cannot be read ({error}). Define its types at the top of the module."
        ) from None
    found = {}
    for one in signature.parameters.values():
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if (declared := _declared(one, aliases, one.name in live)) and one.kind is not one.POSITIONAL_ONLY:
            found[one.name] = declared
        elif one.default is _EMPTY:
            raise InputError(
                f"The action {name} cannot be given its parameter {one.name!r}. Annotate it with a Literal, an Enum, "
                "int, float, bool or str and let it be passed by name, or give it choices= or a default."
            )
    for key in live:
        checks.choice(f"parameter in the choices of {name}", key, found)
    values = [value for declared in found.values() for value in declared.values.values()]
    for value in () if live else aliases:
        if value not in values:
            raise InputError(f"The action {name} has aliases for {value!r}, which is none of its values: {values}.")
    return found


def _declared(given: inspect.Parameter, aliases: Aliases, live: bool) -> DeclaredParameter | None:
    hint, required = given.annotation, given.default is _EMPTY
    default: Argument | None = None if required else given.default
    if typing.get_origin(hint) is typing.Annotated:
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(hint) if option is not types.NoneType]
        required &= types.NoneType not in typing.get_args(hint)
        hint = options[0] if len(options) == 1 else None
    plain = default if isinstance(default, str | int | float) else None
    if not live and isinstance(hint, type) and hint in _KINDS:
        return DeclaredParameter(Parameter(given.name, _KINDS[hint], required, plain), default)
    values = (
        typing.get_args(hint) if typing.get_origin(hint) is Literal else hint if isinstance(hint, enum.EnumType) else ()
    )
    declared = DeclaredParameter(Parameter(given.name, "choice", required), default)
    if live or not (labelled := by_label(values)):
        return declared if live else None
    listed = declared.among(labelled, aliases)
    return dataclasses.replace(listed, parameter=dataclasses.replace(listed.parameter, required=required))
