"""The queue that brings everything back to the game's thread."""

import functools
import threading
import traceback
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import CallbackError, Error
from engine_plugin.core.log import logger

FRAME_LIMIT_S = 0.002
SLOW_S = 0.010


class CallbackQueue:
    """Any thread posts; the game's thread runs what was posted, in that order."""

    def __init__(self, report: Callable[[Error], None]) -> None:
        self.queue: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self.slow: dict[str, float] = {}
        """The worst time in milliseconds of each of the game's callbacks that has been slow."""
        self.thread = threading.get_ident()
        self.now: Callable[[], float] = perf_counter
        """The clock of all that runs on the game's thread. A scripted engine has a manual one."""
        self.report = report
        self._running = self._finishing = False

    def post(self, function: Callable[..., object], *arguments: Any) -> None:
        self.queue.append((function, arguments))

    def run(self) -> None:
        """Run what was queued when this began, until the time is up. The first always runs.

        What is posted meanwhile waits, or a callback that starts a job could keep a frame from ending.
        """
        if self._running:  # A callback called begin_frame() or close(). Going on would break the order.
            return
        self._running, self.thread = True, threading.get_ident()
        deadline = self.now() + FRAME_LIMIT_S
        try:
            due = len(self.queue)
            while self.queue:
                function, arguments = self.queue.popleft()
                function(*arguments)
                due -= 1
                if not self._finishing and (not due or self.now() > deadline):
                    break
        finally:
            self._running = False

    def finish(self) -> None:
        """Run all that is left, as no more frames may come. Inside a callback, that happens when it returns."""
        self._finishing = True
        self.run()

    def call(self, function: Callable[[Any], object], argument: object, *, report: bool = True) -> object:
        """Run one of the game's own functions. Its failure or slowness is reported, and stops nothing."""
        start = perf_counter()
        try:
            return function(argument)
        except Exception as cause:
            error = CallbackError(f"The callback {_name(function)} raised:\n{traceback.format_exc()}")
            error.__cause__ = cause
            if report:
                self.post(self.report, error)
            else:
                logger.error("%s", error)
            return None
        finally:
            took = perf_counter() - start
            if took > SLOW_S:
                self.note_slow(_name(function), took * 1000)

    def guard(self, name: str, function: Callable[[Any], object]) -> Callable[[Any], object]:
        """The game's argument `name`, checked, and wrapped in `call`."""
        checks.callback(name, function)
        limits.WAITING_RESULTS.check("The engine", len(self.queue))
        return functools.partial(self.call, function)

    def note_slow(self, name: str, took_ms: float) -> None:
        if name not in self.slow:
            logger.warning("The callback %s is slow: it held up a frame for %.0f ms.", name, took_ms)
        self.slow[name] = max(took_ms, self.slow.get(name, 0.0))


def _name(function: object) -> str:
    function = getattr(function, "__wrapped__", function)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    code = getattr(function, "__code__", None)
    return f"{name} ({code.co_filename}:{code.co_firstlineno})" if code else name
