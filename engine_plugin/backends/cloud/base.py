"""Runs jobs as coroutines on a thread of their own, so that a cancel closes a connection wherever it is waiting."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.backends.cloud.client import HttpClient
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.core.errors import UnsupportedError
from engine_plugin.core.places import EXTENSIONS, address
from engine_plugin.core.results import Result, State, Values

_NEWS = object()
"""Put among a task's chunks, which is what makes its worker run it again."""


class CloudTask:
    """A task as its coroutine sees it."""

    def __init__(self, task: Task) -> None:
        self.inputs, self.options, self.streaming = task.inputs, task.options, task.streaming
        self.chunks: asyncio.Queue[Any] = asyncio.Queue()
        """A stream's input, then None."""
        self.results: deque[Result] = deque()
        self.rouse: Callable[[], None] = lambda: _rouse(task)

    def emit(self, state: State, outputs: Values) -> None:
        self.results.append(Result(state, outputs))
        self.rouse()


class CloudBackend:
    def __init__(self, recipe: CloudLoader) -> None:
        self.endpoint, self._recipe = recipe.endpoint, recipe
        self.client = HttpClient(recipe.endpoint)
        self._queue: list[Task] = []
        self._running: set[Task] = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def answer(self, call: CloudTask) -> Values:
        raise NotImplementedError

    def run(self, task: Task) -> Steps:
        try:
            if not task.streaming:  # A stream mostly waits for its speaker, and would keep others waiting too.
                yield from self._wait_for_turn(task)
            return (yield from self._relay(task))
        finally:
            self._running.discard(task)
            self._rouse_next()

    def extensions(self, options: object) -> Values:
        """The options beyond the protocol that this endpoint takes. Raises for one that was set and it does not."""
        usual, fields = type(options)(), {}
        for name in EXTENSIONS[self._recipe.feature]:
            value = getattr(options, name)
            if name in self.endpoint.accepts:
                fields[name] = value
            elif value != getattr(usual, name) and not self._recipe.lenient:
                raise UnsupportedError(
                    f"The OpenAI protocol has no {name}, so {address(self.endpoint)} cannot be asked for it. "
                    f"Leave it out, or if this server takes it, use Endpoint(..., accepts=[{name!r}])."
                )
        return {name: value for name, value in fields.items() if value is not None}

    def body(self, usual: Values, asked: Values) -> Values:
        """The endpoint's own body replaces `usual` fields, or with None removes them, and gives way to `asked`."""
        fields = {**usual, **self.endpoint.body, **asked, "model": self.endpoint.model}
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
            _rouse(max(self._queue, key=lambda task: task.priority))

    def _relay(self, task: Task) -> Steps:
        call = CloudTask(task)
        future = asyncio.run_coroutine_threadsafe(self.answer(call), self._loop)
        future.add_done_callback(lambda _: call.rouse())
        try:
            while True:
                ended = task.ended  # Each flag is read before its queue, so that nothing is left behind it.
                while task.chunks:
                    if (chunk := task.chunks.popleft()) is not _NEWS:
                        self._loop.call_soon_threadsafe(call.chunks.put_nowait, chunk)
                if ended:
                    self._loop.call_soon_threadsafe(call.chunks.put_nowait, None)
                done = future.done()
                if call.results:
                    yield call.results.popleft()
                elif done:
                    return future.result()
                else:
                    yield Pause.INPUT
        finally:
            future.cancel()


def _rouse(task: Task) -> None:
    task.chunks.append(_NEWS)
    task.wake()
