"""Makes what a function returns into a value that any number of nodes can read."""

import itertools
import types
from collections.abc import Iterable
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.values import Record, Value

_ITEMS = limits.Limit(1_000_000, "items", "Use a range or g.while_, which hold none.")

ONCE = frozenset(
    [types.GeneratorType, enumerate, filter, map, zip, reversed, type(reversed([])), type(iter([])), type(iter(()))]
    + [one for name, one in vars(itertools).items() if isinstance(one, type) and not name.startswith("_")]
) - {itertools.groupby}  # Its groups would all be empty by the time that it was a list.
"""Iterators that the first reader would use up. Others, such as an open file, are the game's own objects."""

UNSETTLED = ONCE | {Value, Record}


def settled(value: Any) -> list[Any]:
    """For a value whose type is in UNSETTLED."""
    if type(value) not in ONCE:
        raise InputError(
            "A function used a graph value while the graph ran, and got only its stand-in. "
            "Pass the value as an argument, as in g.apply(function, value)."
        )
    return listed(value)


def listed(items: Iterable[Any]) -> list[Any]:
    taken = list(itertools.islice(items, _ITEMS.most + 1))  # It may never end.
    _ITEMS.check("An iterator in a graph", len(taken))
    return taken
