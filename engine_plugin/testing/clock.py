"""Time that moves only when it is told to."""

import heapq
import itertools
from collections.abc import Callable


class Clock:
    def __init__(self) -> None:
        self._now = 1000.0  # Not 0, which stands for "never" in a time stamp.
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def now(self) -> float:
        return self._now

    def after(self, seconds: float, function: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self._now + seconds, next(self._order), function))

    def advance(self, seconds: float) -> None:
        """Each timer runs at its own time, so that one which sets another does not drift."""
        end = self._now + seconds
        while self._timers and self._timers[0][0] <= end:
            self._now, _, function = heapq.heappop(self._timers)
            function()
        self._now = end
