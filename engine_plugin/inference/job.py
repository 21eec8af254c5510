"""The two ways for the game to get a job's results: a callback inside a frame, or a call that blocks."""

import os
import queue
import time
from collections.abc import Callable
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.audio import Audio
from engine_plugin.core.buffers import OutputBuffers
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.results import Result, State
from engine_plugin.core.slots import copy_audio
from engine_plugin.inference.job_table import JobRequest

OnResult = Callable[[Result], object]

_BYTES_PER_S = 64_000  # What a file's size is worth in memory.
_BACKLOG = 256  # A loop can guess far faster than frames come. Beyond this many results, a guess replaces the last.


class Job:
    """Its callback gets results in order, and exactly one of DONE, CANCELLED and FAILED, last."""

    def __init__(
        self, request: JobRequest, callbacks: CallbackQueue, receive: OnResult, into: OutputBuffers | None = None
    ) -> None:
        self._request, self._callbacks, self._receive, self._into = request, callbacks, receive, into
        self._state: State | None = None
        self._early_end = Result(State.CANCELLED)
        self._arrived = self._delivered = 0
        self._heard_s = 0.0
        self._newest: list[Result] = []
        request.on_result = self._arrive

    @property
    def state(self) -> State | None:
        """The state that the callback saw last, or None before its first call."""
        return self._state

    @property
    def done(self) -> bool:
        """Whether the callback has had its last result."""
        return self._state is not None and self._state.terminal

    def cancel(self) -> None:
        """Unless the job is already done, the callback's next call is its last, with CANCELLED."""
        self._request.cancel()

    def _arrive(self, result: Result) -> None:
        if self._request.streaming:
            self._heard_s = result.outputs.get("speech_end_s") or self._heard_s
        behind = self._arrived - self._delivered > _BACKLOG
        if behind and result.state is State.PARTIAL and self._newest[0].state is State.PARTIAL:
            self._newest[0] = result
        else:
            self._arrived, self._newest = self._arrived + 1, [result]
            self._callbacks.post(self._deliver, self._newest)

    def _deliver(self, box: list[Result]) -> None:
        self._delivered += 1
        (result,) = box
        if self._into and not self._request.cancelled:
            try:
                result = Result(result.state, self._into.fill(result.outputs), result.error)
            except InputError as error:
                self._early_end = Result(State.FAILED, error=error)
                self.cancel()
        if self._request.cancelled:
            if not result.state.terminal:
                return
            result = self._early_end
        self._state = result.state
        if self._receive(result) is State.CANCELLED:
            self.cancel()


class Stream(Job):
    """A job whose input arrives in chunks."""

    _stopped = False
    _pushed_s = 0.0
    _heard_at = 0.0
    """When all that was pushed would have been heard, if it were played aloud."""

    def push(self, chunk: Audio | str | os.PathLike[str]) -> None:
        """Add the next chunk. It is dropped if the stream has failed or was cancelled."""
        if self._stopped:
            raise ClosedError("This stream was stopped. Start another with stream().")
        copy, now = copy_audio("A chunk", chunk), time.monotonic()
        seconds = copy.seconds if isinstance(copy, Audio) else len(copy.data) / _BYTES_PER_S
        # Only speech is answered, so silence counts as heard in its own time.
        unheard_s = max(0.0, min(self._heard_at - now, self._pushed_s - self._heard_s))
        limits.UNHEARD_S.check("The sound that waits to be heard", unheard_s and unheard_s + seconds)
        self._pushed_s, self._heard_at = self._pushed_s + seconds, now + unheard_s + seconds
        self._request.send("push", copy)

    def stop(self) -> None:
        """End the input. The rest of the output follows, then DONE."""
        if not self._stopped:
            self._stopped = True
            self._request.send("stop")


def is_wanted(job: Job) -> bool:
    """Whether its callback may still get something other than CANCELLED."""
    return not (job.done or job._request.cancelled)  # noqa: SLF001


def run_to_end(request: JobRequest, submit: Callable[[JobRequest], object]) -> Result:
    """It needs no frames: this thread does for the job what `begin_frame` would have done."""
    errands: queue.SimpleQueue[tuple[Callable[..., object], tuple[Any, ...]]] = queue.SimpleQueue()
    ended: list[Result] = []

    def post(function: Callable[..., object], *arguments: Any) -> None:
        errands.put((function, arguments))

    request.post = post
    request.on_result = lambda result: post(ended.append, result) if result.state.terminal else None
    submit(request)
    try:
        while not ended:
            try:  # On Windows an endless wait cannot be interrupted by Ctrl-C.
                function, arguments = errands.get(timeout=0.1)
            except queue.Empty:
                continue
            function(*arguments)
    except BaseException:
        request.cancel()
        raise
    return ended[0]
