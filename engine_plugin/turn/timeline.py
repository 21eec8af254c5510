"""When each piece of a turn's work ran, for the profiler's waterfall."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_MOST_SPANS = 64


@dataclass
class WorkSpan:
    name: str
    begin: float
    end: float
    used: bool = True


class Timeline:
    def __init__(self, now: Callable[[], float]) -> None:
        self.spans: deque[WorkSpan] = deque(maxlen=_MOST_SPANS)
        self._now = now

    @contextlib.contextmanager
    def span(self, name: str) -> Iterator[WorkSpan]:
        self.spans.append(span := WorkSpan(name, self._now(), self._now()))
        try:
            yield span
        finally:
            span.end = self._now()

    def discard(self, since: float) -> None:
        """A draft that began then was not wanted."""
        for span in self.spans:
            span.used &= span.begin < since
