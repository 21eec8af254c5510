"""MAP, FOLD and WHILE. A pass is a frame that is forgotten when it ends, so a loop runs in constant memory."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from engine_plugin.graph.execution.executor import Activation, Block, Run, StageError, Step
from engine_plugin.graph.execution.steps import arguments

MAP_WIDTH = 64
"""So many items are under way at once."""

_END = object()


class Loop(Step):
    def __init__(self, name: str, needs: Sequence[int], bodies: Sequence[Block], limit: int | None) -> None:
        super().__init__(name, needs)
        self.bodies, self.limit = tuple(bodies), limit

    def _items(self, items: Any) -> Iterator[Any]:
        try:
            iterator: Iterator[Any] = iter(items)
        except TypeError:
            raise StageError(f"{self.name} needs a list of items or the like, not {type(items).__name__}.") from None
        if iterator is items:
            kind = type(items).__name__
            raise StageError(f"{self.name} was given an iterator ({kind}), which can be read only once. Give a list.")
        return iterator

    def _overrun(self, advice: str) -> StageError:
        return StageError(f"{self.name} did not end within its limit of {self.limit:,} passes. {advice}")


class Map(Loop):
    def start(self, run: Run, frame: Activation) -> None:
        given, *outer = arguments(frame, self.needs)
        items, results, body = self._items(given), list[Any](), self.bodies[0]
        under_way = 0

        def begin() -> None:
            nonlocal under_way
            while under_way < MAP_WIDTH and (item := next(items, _END)) is not _END:
                under_way += 1
                run.open(body, [item, *outer], functools.partial(done, len(results)))
                results.append(None)
            if not under_way:
                self.finish(run, frame, results)

        def done(at: int, value: Any) -> None:
            nonlocal under_way
            results[at] = value
            under_way -= 1
            begin()

        begin()


class Fold(Loop):
    def start(self, run: Run, frame: Activation) -> None:
        given, start, *outer = arguments(frame, self.needs)
        items, body, passes = self._items(given), self.bodies[0], 0

        def go_on(state: Any) -> None:
            nonlocal passes
            if (item := next(items, _END)) is _END:
                self.finish(run, frame, state)
            elif passes == self.limit:
                raise self._overrun("Give it fewer items, or raise limit=.")
            else:
                passes += 1
                run.open(body, [state, item, *outer], go_on)

        go_on(start)


class While(Loop):
    def start(self, run: Run, frame: Activation) -> None:
        state, *outer = arguments(frame, self.needs)
        (condition, body), passes = self.bodies, 0

        def test(value: Any) -> None:
            nonlocal state
            state = value
            run.open(condition, [state, *outer], go_on)

        def go_on(holds: Any) -> None:
            nonlocal passes
            if not holds:
                self.finish(run, frame, state)
            elif passes == self.limit:
                raise self._overrun("Check that its condition can become false, or raise limit=.")
            else:
                passes += 1
                run.open(body, [state, *outer], test)

        test(state)
