"""An action's parameters, read from its function's signature."""

import enum
import inspect
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from engine_plugin.core.errors import InputError

MISSING: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: type | None
    """int, float, bool or str, or None for a choice."""
    default: Any = MISSING
    choices: dict[str, Any] = field(default_factory=dict)
    """By each way to say them."""


def read(function: Callable[..., object], aliases: dict[Any, list[str]]) -> list[Parameter]:
    label = getattr(function, "__name__", repr(function))
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, TypeError, ValueError) as error:
        raise InputError(
            f"The signature of the action {label} cannot be read ({error}). Define its types at the top of the module."
        ) from None
    parameters = []
    for one in signature.parameters.values():
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if (parameter := _parameter(one, aliases)) and one.kind is not one.POSITIONAL_ONLY:
            parameters.append(parameter)
        elif one.default is MISSING:
            raise InputError(
                f"The action {label} cannot be given its parameter {one.name!r}. Annotate it with a Literal, an Enum, "
                "int, float, bool or str and let it be passed by name, or give it a default."
            )
    values = [value for parameter in parameters for value in parameter.choices.values()]
    for value in aliases:
        if value not in values:
            raise InputError(f"The action {label} has aliases for {value!r}, which is none of its values: {values}.")
    return parameters


def _parameter(declared: inspect.Parameter, aliases: dict[Any, list[str]]) -> Parameter | None:
    hint, default = declared.annotation, declared.default
    if typing.get_origin(hint) is typing.Annotated:
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(hint) if option is not types.NoneType]
        if len(options) != 1:
            return None
        hint, default = options[0], None if default is MISSING else default
    if hint in (int, float, bool, str):
        return Parameter(declared.name, hint, default)
    if typing.get_origin(hint) is Literal:
        values = list(typing.get_args(hint))
    elif isinstance(hint, enum.EnumType):
        values = list(hint)
    else:
        return None
    choices = {said: value for value in values for said in (*_spoken(value), *aliases.get(value, ()))}
    return Parameter(declared.name, None, default, choices) if choices else None


def _spoken(value: object) -> list[str]:
    if isinstance(value, enum.Enum):
        return [*_spoken(value.value if isinstance(value.value, str) else value.name), *_spoken(value.name)]
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(value)).strip()
    return [text.lower() if text.isupper() else text] if text else []
