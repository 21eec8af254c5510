"""When a hybrid instance moves from one place to another. Pure: times and outcomes in, decisions out.

It leaves a place at the first failure or the third slow answer in a row. It goes back only after a rest, and after
one job has been tried there and gone well. Each rest is twice the last, so an unsteady place is soon left alone.
"""

import math
import statistics
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

MISSES = 3
_MARGIN = 0.8  # A slow place must beat the target, or the other place, by this much, or noise would move it about.
_LONGEST_REST = 20  # In first rests. A place that has lasted as long starts again from one.


@dataclass(frozen=True)
class Move:
    source: int
    target: int
    reason: str


@dataclass
class _Place:
    rest_s: float = 0.0
    rests_until: float = -math.inf
    next_trial: float = -math.inf
    latency_s: float | None = None
    """Known while it misses the target."""
    fault: str = ""
    """Why it last failed, until it answers again."""
    misses: deque[float] = field(default_factory=lambda: deque(maxlen=MISSES))


class FailoverPolicy:
    """Places are numbered from the most wanted."""

    def __init__(self, count: int, target_s: float | None, rest_s: float) -> None:
        self.current = 0
        self._places = [_Place() for _ in range(count)]
        self._target_s, self._first_rest_s = target_s, rest_s
        self._moved_at = -math.inf

    def due(self, now: float) -> list[int]:
        """The better places that may be tried again."""
        return [index for index in self._rested(now) if index < self.current and now >= self._places[index].next_trial]

    def route(self, now: float, loaded: Collection[int]) -> int:
        """Where a new job goes: to a better place as its trial, or to the current one."""
        for index in self.due(now):
            if index in loaded:
                self._places[index].next_trial = (
                    now + self._first_rest_s
                )  # The trial may be cancelled, and tell nothing.
                return index
        return self.current

    def fallback(self, now: float, tried: Collection[int]) -> int | None:
        """Where a job goes that has failed in `tried`. A place that is resting is better than none."""
        order = [self.current, *self._candidates(now), *range(len(self._places))]
        return next((index for index in order if index not in tried), None)

    def failed(self, index: int, now: float, reason: str, wait_s: float = 0.0) -> Move | None:
        self._rest(index, now, wait_s)
        self._places[index].fault = reason
        others = [other for other in self._rested(now) if not self._places[other].fault]
        return self._move(others[0], now, reason) if index == self.current and others else None

    def answered(self, index: int, now: float, latency_s: float | None, *, trial: bool) -> Move | None:
        """`latency_s` is None if the job says nothing about speed."""
        self._places[index].fault, current = "", self._places[self.current]
        if index == self.current:
            current.rests_until = -math.inf
            return self._timed(now, latency_s) if latency_s is not None and self._target_s else None
        if current.fault:
            return self._move(index, now, current.fault)
        if not trial or index not in self._rested(now) or index > self.current:
            return None
        if self._target_s and (latency_s is None or not self._quick_enough(index, latency_s, self._target_s)):
            if latency_s is not None:
                self._places[index].latency_s = latency_s
                self._rest(index, now)
            return None
        return self._move(index, now, "a preferred place works again")

    def _rested(self, now: float) -> list[int]:
        return [index for index, place in enumerate(self._places) if now >= place.rests_until]

    def _candidates(self, now: float) -> list[int]:
        return sorted(self._rested(now), key=lambda index: bool(self._places[index].fault))

    def _quick_enough(self, index: int, latency_s: float, target_s: float) -> bool:
        if self._places[index].latency_s is None and latency_s <= target_s:
            return True
        return latency_s <= _MARGIN * (self._places[self.current].latency_s or target_s)

    def _timed(self, now: float, latency_s: float) -> Move | None:
        assert self._target_s
        place = self._places[self.current]
        if latency_s <= self._target_s:
            place.misses.clear()
            place.latency_s = None
            return None
        place.misses.append(latency_s)
        if len(place.misses) < MISSES:
            return None
        place.latency_s = usual_s = statistics.median(place.misses)
        for index in self._candidates(now):
            if index > self.current and (self._places[index].latency_s or 0) < _MARGIN * usual_s:
                self._rest(self.current, now)
                reason = f"it took {usual_s * 1000:.0f} ms to answer, and the target is {self._target_s * 1000:.0f} ms"
                return self._move(index, now, reason)
        return None

    def _rest(self, index: int, now: float, wait_s: float = 0.0) -> None:
        place, longest_s = self._places[index], _LONGEST_REST * self._first_rest_s
        if now >= place.rests_until:  # Jobs that fail together count as one failure.
            lasted = index == self.current and now - self._moved_at > longest_s
            place.rest_s = self._first_rest_s if lasted else min(max(2 * place.rest_s, self._first_rest_s), longest_s)
            place.rests_until = now + place.rest_s
        place.rests_until = max(place.rests_until, now + wait_s)

    def _move(self, index: int, now: float, reason: str) -> Move:
        move = Move(self.current, index, reason)
        self.current, self._moved_at = index, now
        self._places[index].misses.clear()
        self._places[index].rests_until = -math.inf
        return move
