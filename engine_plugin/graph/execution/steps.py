"""The steps that compute or rearrange values, and the two halves of IF."""

import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from engine_plugin.core import limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Result, State
from engine_plugin.core.values import Record, Value
from engine_plugin.graph.execution.executor import Activation, Call, Pieces, Run, StageError, Step, source_of

_ARRAY = np.ndarray
_ITEMS = limits.Limit(1_000_000, "items", "Use a range or g.while_, which hold none.")
_READ_ONCE = frozenset(
    [types.GeneratorType, enumerate, filter, map, zip, reversed, type(reversed([])), type(iter([])), type(iter(()))]
    + [one for name, one in vars(itertools).items() if isinstance(one, type) and not name.startswith("_")]
) - {itertools.groupby}  # Its groups would all be empty by the time that it was a list.
"""Iterators that the first reader would use up. Others, such as an open file, are the game's own objects."""


def listed(items: Iterable[Any]) -> list[Any]:
    taken = list(itertools.islice(items, _ITEMS.most + 1))  # It may never end.
    _ITEMS.check("An iterator in a graph", len(taken))
    return taken


def frozen(array: Any) -> Any:
    """Values are shared between nodes, so one that wrote to its argument would change another's."""
    view = array.view()
    view.setflags(False)
    return view


def arguments(frame: Activation, indices: Sequence[int]) -> list[Any]:
    values, found = frame.values, []
    for index in indices:
        value = values[index]
        found.append(frozen(value) if type(value) is _ARRAY else value)
    return found


class Apply(Step):
    """Calls a function. The last of its needs are the arguments that have `names`."""

    timed = True

    def __init__(self, name: str, needs: Sequence[int], function: Callable[..., Any], names: Sequence[str]) -> None:
        super().__init__(name, needs)
        self._function, self._names, self.source = function, names, source_of(function)

    def prepare(self, run: Run, frame: Activation) -> Call:
        return self._call, arguments(frame, self.needs)

    def _call(self, *values: Any) -> Any:
        if count := len(self._names):
            value = self._function(*values[:-count], **dict(zip(self._names, values[-count:], strict=True)))
        else:
            value = self._function(*values)
        if (kind := type(value)) is Value or kind is Record:
            raise InputError(
                "A function used a graph value while the graph ran, and got only its stand-in. "
                "Pass the value as an argument, as in g.apply(function, value)."
            )
        return listed(value) if kind in _READ_ONCE else value


class Join(Apply):
    """Calls one of the `joints`, and has it pass early pieces on too."""

    _function: Any

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        outputs = pieces.get(self.needs[0])
        if isinstance(outputs, dict) and (piece := self._function.piece(outputs)) is not None:
            pieces[self.index] = piece


class Item(Step):
    def __init__(self, name: str, need: int, key: Any, optional: bool = False) -> None:
        super().__init__(name, [need])
        self._need, self._key, self._optional = need, key, optional

    def start(self, run: Run, frame: Activation) -> None:
        whole = frame.values[self._need]
        try:
            value = whole.get(self._key) if self._optional else whole[self._key]
        except (TypeError, IndexError):
            if not isinstance(self._key, str):
                raise
            raise StageError(
                f"A {type(whole).__name__} has no part named {self._key!r}. "
                f"If it was given to an instance, name its input, as in instance({self._key}=value)."
            ) from None
        self.finish(run, frame, value)

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if isinstance(whole := pieces.get(self._need), dict) and self._key in whole:
            pieces[self.index] = whole[self._key]


class Pack(Step):
    def __init__(self, needs: Sequence[int], layout: Any) -> None:
        """`layout` is a dictionary's keys, or the type of a list or tuple."""
        super().__init__("", needs)
        self._keys: tuple[Any, ...] = layout if type(layout) is tuple else ()
        self._make: Any = None if type(layout) is tuple else getattr(layout, "_make", layout)

    def start(self, run: Run, frame: Activation) -> None:
        values = arguments(frame, self.needs)
        self.finish(run, frame, self._make(values) if self._make else dict(zip(self._keys, values)))  # noqa: B905

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if found := {key: pieces[need] for key, need in zip(self._keys, self.needs, strict=False) if need in pieces}:
            pieces[self.index] = found


class If(Step):
    """It only asks for one of the two `Branch` steps before it, which gives it its value."""

    def start(self, run: Run, frame: Activation) -> None:
        branch = frame.steps[self.index - (2 if frame.values[self.needs[0]] else 1)]
        run.want(frame, branch.index)
        if frame.notes:
            for pieces in [pieces for pieces in frame.history if branch.needs[0] in pieces]:
                run.spread(frame, self, State.PENDING, pieces[branch.needs[0]])


class Branch(Step):
    def __init__(self, need: int, chooser: int) -> None:
        super().__init__("", [need])
        self.chooser = chooser

    def start(self, run: Run, frame: Activation) -> None:
        frame.steps[self.chooser].finish(run, frame, frame.values[self.needs[0]])

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if frame.wanted[self.index] and self.needs[0] in pieces:
            pieces[self.chooser] = pieces[self.needs[0]]


class Emit(Step):
    """Passes its first value on, and gives the second to the caller as a PARTIAL result."""

    def start(self, run: Run, frame: Activation) -> None:
        value, outputs = frame.values[self.needs[0]], frame.values[self.needs[1]]
        run.emit(Result(State.PARTIAL, outputs if isinstance(outputs, dict) else {"state": outputs}))
        self.finish(run, frame, value)
