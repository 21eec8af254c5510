"""Argument checks whose messages name the argument, the value and what is allowed."""

import contextlib
import dataclasses
import difflib
import functools
import itertools
import json
import math
import numbers
import os
import reprlib
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from engine_plugin.core import files, limits
from engine_plugin.core.errors import InputError


def fields(record: Any) -> None:
    """Pass each field of a frozen dataclass through the check in its type: `Annotated[int, checks.integer, 1, 32]`.

    The field then holds what the check returned. Unlike msgspec, these checks take numpy's numbers.
    """
    values = vars(record)
    for name, optional, check, arguments in _field_checks(record.__class__):
        if (value := values[name]) is not None or not optional:
            values[name] = check(name, value, *arguments)


@functools.cache
def _field_checks(kind: Any) -> list[tuple[str, bool, Callable[..., object], list[object]]]:
    checked = {one.name: get_args(one.type) for one in dataclasses.fields(kind) if get_origin(one.type) is Annotated}
    return [(name, type(None) in get_args(hint), check, rest) for name, (hint, check, *rest) in checked.items()]


def number(name: str, value: object, low: float, high: float = math.inf) -> float:
    if isinstance(value, (float, numbers.Real)) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):
            if math.isfinite(result := float(value)) and low <= result <= high:
                return result
    raise InputError(f"{name} must be a number {_span(low, high)}, not {shown(value)}.")


class Number:
    """An attribute that passes `number` whenever it is set."""

    def __init__(self, low: float, high: float = math.inf) -> None:
        self._low, self._high = low, high

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: object, value: float) -> None:
        vars(holder)[self._name] = number(self._name, value, self._low, self._high)

    if TYPE_CHECKING:  # With no __get__, reading it is as quick as reading any attribute.

        def __get__(self, holder: object, owner: type | None = None) -> float: ...


def assignable(name: str, instead: Mapping[str, str]) -> None:
    """For a `__setattr__`, so that what would be taken and have no effect raises, and says what to do `instead`."""
    if name in instead:
        raise InputError(f"{name} cannot be assigned. {instead[name]}")


def integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    most = min(high, sys.maxsize)  # No native library takes more.
    if isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool) and low <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number {_span(low, high)}, not {shown(value)}.")


def text(name: str, value: object, *, empty: bool = True) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a str, not {type(value).__name__}.")
    limits.TEXT_CHARACTERS.check(name, len(value))
    if not empty and not value.strip():
        raise InputError(f"{name} is empty. Give it some text.")
    # Some input methods hand over half of a surrogate pair, which no tokenizer accepts.
    return value.encode("utf-8", "replace").decode()


def texts(name: str, value: object) -> list[str]:
    """A lone str counts as a list of one, never as a list of its letters."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Iterable) or isinstance(items, Mapping | bytes):
        raise InputError(f"{name} must be a list of str, not {type(value).__name__}.")
    taken = list(itertools.islice(items, limits.LIST_ITEMS.most + 1))  # An iterator may never end.
    limits.LIST_ITEMS.check(name, len(taken))
    return [text(f"Each item of {name}", item) for item in taken]


def name_or_path(name: str, value: object) -> str:
    """A path is made absolute now, in case the game changes its folder before the model loads."""
    if isinstance(value, os.PathLike):
        return str(files.absolute(value))
    given = text(name, value, empty=False)
    return str(files.absolute(given)) if "/" in given or os.sep in given else given


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    raise InputError(
        f"Unknown {name} {shown(value)}. {suggest(value if isinstance(value, str) else shown(value), allowed)}"
    )


def switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {shown(value)}.")
    return value


def json_object(name: str, value: object) -> dict[str, Any]:
    """A deep copy."""
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict, not {type(value).__name__}.")
    try:
        return dict(json.loads(json.dumps(dict(value), allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} must hold only JSON data: {error}.") from None


def callback(name: str, value: object) -> None:
    if not callable(value):
        raise InputError(f"{name} must be a function that takes one argument, not {shown(value)}.")


def suggest(word: str, allowed: Collection[str]) -> str:
    close = difflib.get_close_matches(word[:100], allowed, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(allowed)}."


def shown(value: object) -> str:
    """Short enough for a message, whatever it is."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python will not print an int with thousands of digits.
        return f"a huge {type(value).__name__}"


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"


Switch = Annotated[bool, switch]
AnyText = Annotated[str, text]
OptionalText = Annotated[str | None, functools.partial(text, empty=False)]
