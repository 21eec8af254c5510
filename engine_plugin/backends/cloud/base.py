"""Runs requests as coroutines on a thread of their own, so that a cancel closes a connection wherever it waits."""

import asyncio
import threading
from collections import deque
from collections.abc import Coroutine, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.backends.cloud.client import HttpClient
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.core.errors import UnsupportedError
from engine_plugin.core.places import EXTENSIONS, address
from engine_plugin.core.results import Result, Values

_Answer = TypeVar("_Answer")


class CloudBackend:
    def __init__(self, recipe: CloudLoader) -> None:
        self.endpoint, self.recipe = recipe.endpoint, recipe
        self.client = HttpClient(recipe.endpoint)
        self._queue: list[Task] = []
        self._running: set[Task] = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, task: Task) -> Steps:
        raise NotImplementedError

    def run(self, task: Task) -> Steps:
        try:
            if not task.streaming:  # A stream mostly waits for its speaker, and would keep others waiting too.
                yield from self._wait_for_turn(task)
            return (yield from self.answer(task))
        finally:
            self._running.discard(task)
            self._rouse_next()

    def start(self, task: Task, request: Coroutine[Any, Any, _Answer]) -> Future[_Answer]:
        """The task runs again when the request ends."""
        future = asyncio.run_coroutine_threadsafe(request, self._loop)
        future.add_done_callback(lambda _: rouse(task))
        return future

    def wait_for(
        self, task: Task, request: Coroutine[Any, Any, _Answer], early: deque[Result] | None = None
    ) -> Generator[Result | Pause, None, _Answer]:
        """Make a request, and meanwhile pass on the results that it puts in `early`."""
        future = self.start(task, request)
        try:
            while True:
                task.chunks.clear()
                done = future.done()  # Read before the results, so that none is left behind it.
                if early:
                    yield early.popleft()
                elif done:
                    return future.result()
                else:
                    yield Pause.INPUT
        finally:
            future.cancel()

    def extensions(self, options: object) -> Values:
        """The options beyond the protocol that this endpoint takes. Raises for one that was set and it does not."""
        usual, fields = type(options)(), {}
        for name in EXTENSIONS[self.recipe.feature]:
            value = getattr(options, name)
            if name in self.endpoint.accepts:
                fields[name] = value
            elif value != getattr(usual, name) and not self.recipe.lenient:
                raise UnsupportedError(
                    f"The OpenAI protocol has no {name}, so {address(self.endpoint)} cannot be asked for it. "
                    f"Leave it out, or if this server takes it, use Endpoint(..., accepts=[{name!r}])."
                )
        return {name: value for name, value in fields.items() if value is not None}

    def body(self, usual: Values, needed: Values) -> Values:
        """The endpoint's own body replaces `usual` fields, or with None removes them. `needed` are the job itself."""
        fields = {**usual, **self.endpoint.body, **needed, "model": self.endpoint.model}
        return {name: value for name, value in fields.items() if value is not None}

    def _wait_for_turn(self, task: Task) -> Generator[Pause, None, None]:
        self._queue.append(task)
        try:
            while len(self._running) >= self.endpoint.connections:
                task.chunks.clear()
                yield Pause.INPUT
        finally:
            self._queue.remove(task)
        self._running.add(task)
        self._rouse_next()

    def _rouse_next(self) -> None:
        if self._queue and len(self._running) < self.endpoint.connections:
            rouse(max(self._queue, key=lambda task: task.priority))


def rouse(task: Task) -> None:
    """Make the worker run a task that is waiting, which it does for one that has a chunk."""
    task.chunks.append(None)
    task.wake()
