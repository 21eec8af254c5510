"""A piece of work as the game sees it."""

import itertools
import os
import queue
from collections.abc import Callable
from typing import Any, Protocol

from engine_plugin.core.audio import Audio
from engine_plugin.core.buffers import OutputBuffers
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.results import Result, State
from engine_plugin.core.slots import copy_audio

_ids = itertools.count()
_BACKLOG = 256  # A loop can guess far faster than frames come. Beyond this many results, a guess replaces the last.


class Link(Protocol):
    """Whatever runs the job."""

    def send(self, job: "Job", kind: str, *arguments: object) -> None: ...

    def cancel(self, job: "Job") -> None: ...


class Job:
    """Its callback gets results in order, and exactly one of DONE, CANCELLED and FAILED, last."""

    def __init__(self, link: Link, callbacks: CallbackQueue, receive: Callable[[Result], object] | None) -> None:
        self._id = next(_ids)
        self._link, self._callbacks, self._receive = link, callbacks, receive
        self._state: State | None = None
        self._cancelled = False
        self._last: Result | None = None
        """The terminal result, from the moment it arrives, which is before the callback gets it."""
        self._into: OutputBuffers | None = None
        self._early_end = Result(State.CANCELLED)
        self._arrived = self._delivered = 0
        self._newest: list[Result] = []

    @property
    def state(self) -> State | None:
        """The state that the callback saw last, or None before its first call."""
        return self._state

    @property
    def done(self) -> bool:
        return self._state is not None and self._state.terminal

    def cancel(self) -> None:
        """Unless the job is already done, the callback's next call is its last, with CANCELLED."""
        if not self._cancelled:
            self._cancelled = True
            self._link.cancel(self)

    def _arrive(self, result: Result) -> None:
        """On any thread. The link calls this with one terminal result at most."""
        if result.state.terminal:
            self._last = result
        behind = self._arrived - self._delivered > _BACKLOG
        if behind and result.state is State.PARTIAL and self._newest[0].state is State.PARTIAL:
            self._newest[0] = result
        else:
            self._arrived, self._newest = self._arrived + 1, [result]
            self._callbacks.post(self._deliver, self._newest)

    def _deliver(self, box: list[Result]) -> None:
        self._delivered += 1
        (result,) = box
        if self._into and not self._cancelled:
            try:
                result = Result(result.state, self._into.fill(result.outputs), result.error)
            except InputError as error:
                self._early_end = Result(State.FAILED, error=error)
                self.cancel()
        if self._cancelled:
            if not result.state.terminal:
                return
            result = self._early_end
        self._state = result.state
        if self._receive and self._receive(result) is State.CANCELLED:
            self.cancel()


class BlockingJob(Job):
    """A job whose caller waits for it, so it needs no frames."""

    def __init__(self, link: Link, callbacks: CallbackQueue) -> None:
        super().__init__(link, callbacks, None)
        self._errands: queue.SimpleQueue[tuple[Callable[..., object], tuple[Any, ...]]] = queue.SimpleQueue()

    def post(self, function: Callable[..., object], *arguments: Any) -> None:
        """Have the waiting thread do what `begin_frame` would have done for this job."""
        self._errands.put((function, arguments))

    def wait(self) -> Result:
        try:
            while not self._last:
                try:  # On Windows an endless wait cannot be interrupted by Ctrl-C.
                    function, arguments = self._errands.get(timeout=0.1)
                except queue.Empty:
                    continue
                function(*arguments)
        except BaseException:
            self.cancel()
            raise
        return self._last

    def _arrive(self, result: Result) -> None:
        if result.state.terminal:
            self.post(setattr, self, "_last", result)


class Stream(Job):
    """A job whose input arrives in chunks."""

    _stopped = False

    def push(self, chunk: Audio | str | os.PathLike[str]) -> None:
        """Add the next chunk. It is dropped if the stream has failed or was cancelled."""
        if self._stopped:
            raise ClosedError("This stream was stopped. Start another with stream().")
        self._link.send(self, "push", copy_audio("A chunk", chunk))

    def stop(self) -> None:
        """End the input. The rest of the output follows, then DONE."""
        if not self._stopped:
            self._stopped = True
            self._link.send(self, "stop")
