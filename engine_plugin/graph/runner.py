"""What stands behind a graph or a user's stage: it turns jobs into runs of a program."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import ClosedError, Error, InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import detach
from engine_plugin.graph.execution.calling import Program, Relay, StreamedInput
from engine_plugin.graph.execution.executor import Cancellable, RunContext
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.inference.job import BlockingJob, Job
from engine_plugin.inference.vram import Placement


@dataclasses.dataclass
class _Open:
    job: Job
    chunks: StreamedInput | None
    run: Cancellable | None = None


class ProgramRunner:
    def __init__(self, sites: Sites, feature: Feature, program: Program, workers: Sequence[WorkerSite]) -> None:
        self.model = feature.name
        self.closed = False
        self.error: Error | None = None
        self.placement: Placement | None = None
        self.on_restart: Callable[[], None] | None = None
        self.feature, self.workers = feature, workers
        self._sites, self._program = sites, program
        self._open: dict[int, _Open] = {}
        self._lock = threading.RLock()
        sites.runners.add(self)

    def arguments(self, inputs: Values, options: object) -> tuple[list[Any], dict[int, object]]:
        """The program's arguments, and the options that override those in it."""
        raise NotImplementedError

    def submit(self, job: Job, inputs: Values, options: object, priority: int, streaming: bool) -> None:
        entry = _Open(job, StreamedInput() if streaming else None)
        if entry.chunks:
            inputs = {**inputs, str(self.feature.streamed): entry.chunks}
        arguments, overrides = self.arguments(inputs, options)
        context = dataclasses.replace(self._order(job), priority=priority, options=overrides)
        with self._lock:
            self.check_open()
            limits.QUEUED_JOBS.check(f"The {self.feature.name} instance", len(self._open) + 1)
            self._open[job._id] = entry
            self._sites.runtime.unfinished.add(job._id)
        try:
            entry.run = self._program.start(arguments, context, lambda result: self._deliver(job, result))
        except BaseException:
            self._forget(job)
            raise
        if job._id not in self._open:  # Ended from another thread meanwhile.
            entry.run.cancel()

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError(f"This {self.feature.name} instance is closed. Make another.")

    def send(self, job: Job, kind: str, *arguments: object) -> None:
        if (entry := self._open.get(job._id)) and entry.chunks:
            entry.chunks.send(kind, *arguments)

    def cancel(self, job: Job) -> None:
        self._deliver(job, Result(State.CANCELLED))

    def move(self, device: str) -> None:
        raise InputError(f"{self.feature.name} stays where it was made. Move the models in it, or make another.")

    def close(self) -> None:
        with self._lock:
            self.closed, entries = True, list(self._open.values())
        for entry in entries:
            self.cancel(entry.job)
        for worker in self.workers:
            worker.leave(self)

    def join(self, timeout_s: float) -> None:
        pass

    def _deliver(self, job: Job, result: Result) -> None:
        try:
            if result.outputs:
                result = Result(result.state, self._outputs(result))
        except Error as error:
            result = Result(State.FAILED, error=error)
        with self._lock:
            entry = self._forget(job) if result.state.terminal else self._open.get(job._id)
            if entry:
                job._arrive(result)
        if entry and entry.run and result.state in (State.CANCELLED, State.FAILED):
            entry.run.cancel()

    def _outputs(self, result: Result) -> Values:
        outputs: Values = detach(result.outputs["value"] if result.state is State.DONE else result.outputs)
        for slot in self.feature.outputs:
            if slot.optional and outputs.get(slot.name) is None:
                outputs.pop(slot.name, None)
        return outputs

    def _forget(self, job: Job) -> _Open | None:
        self._sites.runtime.unfinished.discard(job._id)
        return self._open.pop(job._id, None)

    def _order(self, job: Job) -> RunContext:
        if isinstance(job, Relay):
            return job.context
        callbacks = self._sites.runtime.callbacks
        context = RunContext(callbacks.post, callbacks, job.cancel, lambda: job._cancelled)
        # No frame will come for an evaluate() on the game's thread, or in a script.
        if isinstance(job, BlockingJob) and (
            threading.get_ident() == callbacks.thread or not self._sites.thread.frames_running
        ):
            return dataclasses.replace(context, post=job.post, hurried=True)
        return context
