"""Coroutines that are driven by the game's frames. They need no event loop, and only ever run inside a callback."""

from collections import deque
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Generic, Self, TypeVar

from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import Error
from engine_plugin.core.results import Cancellable, Result, State, Values
from engine_plugin.inference.instance import Instance, runner_of

T = TypeVar("T")


class Stopped(Error):
    """A job was cancelled from outside, as when its instance closes. The turn is then cancelled too."""


class Inbox(Generic[T]):
    """Awaiting it gives its items in order, and raises any that is an error."""

    def __init__(self) -> None:
        self.reader: FrameTask | None = None
        self._items: deque[T | Error] = deque()

    def put(self, item: T | Error) -> None:
        """Whoever waits for it goes on at once."""
        self._items.append(item)
        if reader := self.reader:
            self.reader = None
            reader.resume()

    def __await__(self) -> Generator[Self, None, T]:
        while not self._items:
            yield self
        if isinstance(item := self._items.popleft(), Error):
            raise item
        return item


class CancelPoint:
    """Await it after any of the game's own code, which may have cancelled the task."""

    def __await__(self) -> Generator[None, None, None]:
        yield


async def next_frame(callbacks: CallbackQueue) -> None:
    inbox: Inbox[None] = Inbox()
    callbacks.post(inbox.put, None)
    await inbox


class FrameTask:
    def __init__(self, coroutine: Coroutine[Any, Any, None], on_error: Callable[[Error], None]) -> None:
        """It starts at the first `resume()`."""
        self._coroutine, self._on_error = coroutine, on_error
        self._running = self._over = False

    def resume(self) -> None:
        if self._over:
            return
        self._running, failure = True, None
        try:
            while not self._over and (inbox := self._coroutine.send(None)) is None:
                pass
            if not self._over:
                inbox.reader = self
        except StopIteration:
            self._over = True
        except Error as error:
            self._over, failure = True, None if self._over else error
        except Exception as cause:  # Left to escape, it would hold up every later turn of the character.
            self._over, failure = True, Error(f"The turn failed with {cause!r}. Please report this.")
            failure.__cause__ = cause
        finally:
            self._running = False
        if self._over:
            self._coroutine.close()
        if failure:
            self._on_error(failure)

    def cancel(self) -> None:
        """It goes no further than its next `await` that waits, or its next checkpoint."""
        self._over = True
        if not self._running:
            self._coroutine.close()


Start = Callable[[Callable[[Result], None]], Cancellable]
"""Starts a job or a graph, given the function that is to receive its results."""


class AwaitableJob:
    """A job or a graph's run, to be awaited. Leaving its `with` block cancels it."""

    def __init__(self, start: Start | None = None) -> None:
        self._results: Inbox[Result] = Inbox()
        self._started = start(self._results.put) if start else None

    def begin(self, start: Start) -> None:
        """For one that is awaited before it can start."""
        self._started = start(self._results.put)

    async def next(self) -> Result:
        """A result that is partial, pending or done. Raises if it has failed or was cancelled."""
        result = await self._results
        if result.state.terminal:
            self._started = None
            if result.state is not State.DONE:
                raise result.error or Stopped()
        return result

    async def outputs(self) -> Values:
        with self:
            while (result := await self.next()).state is not State.DONE:
                pass
        return result.outputs

    def cancel(self) -> None:
        if self._started:
            self._started.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()


def start_job(instance: Instance, inputs: Values, options: object, priority: int) -> AwaitableJob:
    return AwaitableJob(lambda receive: runner_of(instance).open(receive, inputs, options, priority))
