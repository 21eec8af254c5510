"""Every unfinished job of an engine, whatever runs it and whoever waits for it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from engine_plugin.core import limits
from engine_plugin.core.results import Result, Values

if TYPE_CHECKING:
    from engine_plugin.inference.runner import Runner


def _ignore(_: Result) -> None:
    pass


@dataclass(eq=False)
class JobRequest:
    """A job as the plugin's own code holds it. Any thread may use it."""

    inputs: Values
    options: Any = None
    priority: int = 0
    streaming: bool = False
    on_result: Callable[[Result], None] = _ignore
    """Gets the results in order, on the thread that has them. Exactly one is terminal, and it comes last."""
    counted: bool = True
    """False for one that only does another's work, as a hybrid's jobs do in its workers."""
    run_context: Any = None
    """That of the graph's run which started it."""
    post: Callable[..., None] | None = None
    """If a thread is blocked until it ends: has that thread call a function."""
    id: int = field(default_factory=itertools.count().__next__)
    cancelled: bool = False
    last: Result | None = None
    """The terminal result, from the moment that it exists."""
    notes: Any = None
    """Whatever its runner keeps about it, until it ends."""
    runner: "Runner" = field(init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def send(self, kind: str, *arguments: object) -> None:
        """More input for a stream."""
        self.runner.send(self, kind, *arguments)

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            self.runner.cancel(self)

    def deliver(self, result: Result) -> None:
        """For its runner. Whatever comes after the terminal result is dropped."""
        with self._lock:
            if self.last:
                return
            receive = self.on_result
            if result.state.terminal:
                self.last, self.inputs, self.notes, self.on_result = result, {}, None, _ignore
                self.runner.runtime.jobs.remove(self)
            receive(result)


class JobTable:
    """It keeps a runner alive for as long as that has a job. Its lock is never held while other code runs."""

    def __init__(self) -> None:
        self.unfinished: set[JobRequest] = set()
        """Those that are counted."""
        self._by_runner: dict[Runner, dict[int, JobRequest]] = {}
        self._lock = threading.Lock()

    def add(self, runner: "Runner", request: JobRequest) -> None:
        with self._lock:
            limits.QUEUED_JOBS.check(f"The {runner.feature.name} instance", len(self._by_runner.get(runner, ())) + 1)
            self._by_runner.setdefault(runner, {})[request.id] = request
            if request.counted:
                self.unfinished.add(request)

    def remove(self, request: JobRequest) -> None:
        with self._lock:
            own = self._by_runner.get(request.runner, {})
            if own.pop(request.id, None) and not own:
                del self._by_runner[request.runner]
            self.unfinished.discard(request)

    def find(self, runner: "Runner", job_id: int) -> JobRequest | None:
        return self._by_runner.get(runner, {}).get(job_id)

    def of(self, runner: "Runner") -> list[JobRequest]:
        """The oldest first."""
        with self._lock:
            return list(self._by_runner.get(runner, {}).values())

    def has_any(self, runner: "Runner") -> bool:
        return runner in self._by_runner

    def runners(self) -> list["Runner"]:
        with self._lock:
            return list(self._by_runner)
