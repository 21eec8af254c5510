"""What stands behind an instance: a worker, a hybrid of several, a graph, or a stand-in for tests."""

import threading
from typing import TYPE_CHECKING

from engine_plugin.core.errors import ClosedError, Error, InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Result, State, Values
from engine_plugin.inference.job import Job, OnResult
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.vram import Placement

if TYPE_CHECKING:
    from engine_plugin.inference.runtime import Runtime


class Runner:
    """Runs an instance's jobs. Any thread may call it, and no method but `join` blocks."""

    closed = False
    error: Error | None = None
    """Why it is not loaded. The next job makes it try again."""
    placement: Placement | None = None
    metered = False
    """Whether work that may not be wanted would be paid for."""
    dispensable = False
    """A character's voice. If it cannot load, the engine is ready without it."""
    has_failed = False
    """Its last try to load failed."""
    fused_at: str | None = None
    """The site at which a graph may call its function directly, with no job."""

    def __init__(self, runtime: "Runtime", feature: Feature, model: str) -> None:
        self.runtime, self.feature, self.model = runtime, feature, model
        self.lock = threading.RLock()

    @property
    def ready(self) -> bool:
        return self.placement is not None

    @property
    def awaited(self) -> bool:
        """Whether `Engine.ready` is false because of it."""
        return not (self.ready or self.closed or (self.dispensable and (self.has_failed or self.error)))

    @property
    def usable(self) -> bool:
        """Not closed, and not waiting for a job to make it try loading again."""
        return not self.closed and not self.error

    @property
    def uses_display_gpu(self) -> bool:
        """Whether it has work for the card that draws the game."""
        return False

    @property
    def jobs(self) -> list[JobRequest]:
        return self.runtime.jobs.of(self)

    def check_open(self) -> None:
        if self.closed or self.runtime.closed:
            raise ClosedError(f"This {self.feature.name} instance is closed. Make another.")

    def check_options(self, options: object) -> object:
        """`options` once checked, or the defaults."""
        expected = self.feature.options
        if options is not None and not isinstance(options, expected):
            raise InputError(f"options must be {expected.__name__}(...), not {type(options).__name__}.")
        return options or expected()

    def submit(self, request: JobRequest) -> JobRequest:
        request.runner = self
        with self.lock:
            self.check_open()
            self.runtime.jobs.add(self, request)
            try:
                self._start(request)
            except BaseException:
                self.runtime.jobs.remove(request)
                raise
        return request

    def open(self, receive: OnResult, inputs: Values, options: object, priority: int) -> JobRequest:
        """Start a job of the plugin's own, with no checks or copies. `receive` runs on the game's thread.

        With no inputs it is a stream.
        """
        request = JobRequest(inputs, options, priority, streaming=not inputs)
        Job(request, self.runtime.callbacks, receive)
        return self.submit(request)

    def send(self, request: JobRequest, kind: str, *arguments: object) -> None:
        """Pass more input to a stream."""

    def cancel(self, request: JobRequest) -> None:
        request.deliver(Result(State.CANCELLED))

    def close(self) -> None:
        with self.lock:
            self.closed, self.placement = True, None
        for request in self.jobs:
            self.cancel(request)

    def join(self, timeout_s: float) -> None:
        """After `close`, wait for its threads and processes to end."""

    def _start(self, request: JobRequest) -> None:
        """Begin the work, whose results go to `request.deliver`. The lock is held."""
        raise NotImplementedError
