"""Reads slots from the signature of a user's function or class."""

import collections.abc
import contextlib
import inspect
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import RESERVED, Slot
from engine_plugin.core.values import name_of
from engine_plugin.graph.execution.invoking import output_name

_VARIABLE = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def slot_type(annotation: Any) -> Any:
    """The part of an annotation that can be checked."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        choices = [one for one in arguments if one is not type(None)]
        return slot_type(choices[0]) if len(choices) == 1 else object
    if origin is list and arguments in ((str,), (dict[str, str],)):
        return list[str] if arguments == (str,) else list[Any]
    kind = origin or annotation
    if kind is list:
        return list[Any]  # A bare list is how the built-in features spell a conversation.
    if typing.is_typeddict(kind):
        return dict
    plain = isinstance(kind, type) and kind not in (Any, inspect.Parameter.empty, typing.Annotated)
    return kind if plain and not getattr(kind, "_is_protocol", False) and not inspect.isabstract(kind) else object


def check_function(function: Any, what: str, hint: str = "") -> None:
    if not callable(function):
        raise InputError(f"{what} must be a function, not {reprlib.repr(function)}.{hint}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise InputError(f"{what} must be a plain function, and {name_of(function)} is async. Use asyncio.run in one.")


def check_call(function: Any, what: str, count: int, named: Iterable[str] = (), hint: str = "") -> None:
    check_function(function, what, hint)
    if isinstance(function, types.FunctionType):
        try:
            inspect.signature(function, follow_wrapped=False).bind(*[None] * count, **dict.fromkeys(named))
        except TypeError as error:
            raise InputError(
                f"{what}, {name_of(function)}, gets {count} arguments, which does not fit: {error}."
            ) from None


def entry(source: Any) -> Callable[..., Any]:
    """What a call to the stage goes to."""
    if inspect.isroutine(source) or hasattr(source, "func"):
        return typing.cast(Callable[..., Any], source)
    kind = source if isinstance(source, type) else type(source)
    if not any("__call__" in vars(base) for base in kind.__mro__):
        raise InputError(f"A stage is a function, or a class with a __call__ method, not {reprlib.repr(source)}.")
    return types.MethodType(kind.__call__, source)


def yields(source: Any) -> bool:
    """Also behind a decorator, in `__call__`, or by the word of its annotation."""
    function = entry(source)
    function = getattr(function, "func", function)
    if inspect.isgeneratorfunction(function) or inspect.isgeneratorfunction(inspect.unwrap(function)):
        return True
    returned = _hints(function).get("return")
    return (typing.get_origin(returned) or returned) in (collections.abc.Iterator, collections.abc.Generator)


def parameters(function: Callable[..., Any], *, first_of_many: bool = False) -> list[tuple[Slot, inspect.Parameter]]:
    """A function that hides its signature is taken to have one parameter."""
    try:
        found = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        found = [inspect.Parameter("value", inspect.Parameter.POSITIONAL_ONLY)]
    if first_of_many and found and found[0].kind is inspect.Parameter.VAR_POSITIONAL:
        found[0] = found[0].replace(kind=inspect.Parameter.POSITIONAL_ONLY)
    hints, slots = _hints(function), []
    for one in found:
        if one.kind not in _VARIABLE:
            slots.append((Slot(one.name, slot_type(hints.get(one.name)), one.default is not one.empty), one))
    return slots


def takes_any_name(function: Callable[..., Any]) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return any(one.kind is one.VAR_KEYWORD for one in inspect.signature(function).parameters.values())
    return False


def result_type(function: Callable[..., Any]) -> Any:
    if isinstance(function, type):
        return slot_type(function)
    return object if inspect.isgeneratorfunction(function) else slot_type(_hints(function).get("return"))


def outputs(function: Callable[..., Any]) -> tuple[Slot, ...]:
    """None at all if the annotation does not name them."""
    returned: Any = function if isinstance(function, type) else _hints(function).get("return")
    if typing.get_origin(returned) in (collections.abc.Iterator, collections.abc.Generator, collections.abc.Iterable):
        returned = next(iter(typing.get_args(returned)), None) if yields(function) else None
    if typing.is_typeddict(returned):
        optional = returned.__optional_keys__
        return tuple(Slot(name, slot_type(kind), name in optional) for name, kind in _hints(returned).items())
    kind = slot_type(returned)
    return () if kind in (object, dict, type(None)) else (Slot(output_name(kind), kind),)


def declared(what: str, given: Any) -> tuple[Slot, ...]:
    """From a name, a list of names or slots, or a dictionary of types by name."""
    if isinstance(given, Mapping):
        given = [Slot(name, slot_type(kind)) for name, kind in given.items()]
    if not isinstance(given := [given] if isinstance(given, str) else given, list | tuple):
        raise InputError(f"{what} must be a list of names or a dictionary of types, not {reprlib.repr(given)}.")
    slots = tuple(one if isinstance(one, Slot) else Slot(one) for one in given)
    names = [checks.text(f"Each name in {what}", slot.name, empty=False) for slot in slots]
    if len(set(names)) < len(names):
        raise InputError(f"{what} has a name twice: {', '.join(names)}.")
    return slots


def check_names(name: str, slots: Iterable[Slot]) -> None:
    for slot in slots:
        if slot.name in RESERVED:
            raise InputError(f"{name} has an input named {slot.name!r}, which is an argument of submit(). Rename it.")


def _hints(function: Any) -> dict[str, Any]:
    function = getattr(function, "func", function)
    if not getattr(function, "__annotations__", None):
        return {}
    try:
        return typing.get_type_hints(function, localns={"np": np})
    except Exception:  # A name that is only imported for type checkers.
        return {name: hint for name, hint in function.__annotations__.items() if not isinstance(hint, str)}
