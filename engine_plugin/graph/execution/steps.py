"""The steps that compute or rearrange values, and the two halves of IF."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine_plugin.core.results import Result, State
from engine_plugin.core.values import Form
from engine_plugin.graph.execution.executor import Activation, Pieces, Run, StageError, Step, source_of

_ARRAY = np.ndarray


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
    timed = True

    def __init__(self, name: str, needs: Sequence[int], function: Callable[..., Any], names: Sequence[str]) -> None:
        super().__init__(name, needs)
        self._function = functools.partial(_with_names, function, names) if names else function
        self.source = source_of(function)

    def prepare(self, run: Run, frame: Activation) -> tuple[Callable[..., Any], Sequence[Any]]:
        return self._function, arguments(frame, self.needs)


class Join(Apply):
    """Picks or merges outputs whose names only show when they are there. It does so with early pieces too."""

    def __init__(self, needs: Sequence[int], function: Any) -> None:
        super().__init__("", needs, function, ())
        self._piece = function.piece

    def follow(self, run: Run, frame: Activation, state: State, pieces: Pieces) -> None:
        if isinstance(outputs := pieces.get(self.needs[0]), dict) and (piece := self._piece(outputs)) is not None:
            pieces[self.index] = piece


def _with_names(function: Callable[..., Any], names: Sequence[str], *values: Any) -> Any:
    return function(*values[: -len(names)], **dict(zip(names, values[-len(names) :], strict=True)))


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


class Conform(Step):
    """Checks what could not be checked when the graph was built."""

    def __init__(self, name: str, need: int, form: Form) -> None:
        super().__init__(name, [need])
        self._form = form

    def start(self, run: Run, frame: Activation) -> None:
        self.finish(run, frame, self._conformed(frame.values[self.needs[0]], self._form))

    def _conformed(self, value: Any, form: Form) -> Any:
        if isinstance(form, dict):
            if not isinstance(value, dict) or value.keys() != form.keys():
                raise self._error(value, f"a dictionary of {', '.join(map(repr, form))}")
            return {key: self._conformed(value[key], part) for key, part in form.items()}
        if isinstance(form, tuple):
            if not isinstance(value, tuple) or len(value) != len(form):
                raise self._error(value, f"a tuple of {len(form)}")
            return tuple(map(self._conformed, value, form))
        return value

    def _error(self, value: Any, wanted: str) -> StageError:
        found = f"a {type(value).__name__}"
        if isinstance(value, dict | tuple):
            found += f" of {', '.join(map(repr, value)) if isinstance(value, dict) else len(value)}"
        return StageError(
            f"{self.name} must give {wanted}, and gave {found}. "
            "Keep the structure, or wrap the other value in g.constant() to treat it as a whole."
        )
