"""What stands behind a graph or a user's stage: it turns jobs into runs of a program."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

from engine_plugin.core.errors import Error
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Cancellable, Result, State, Values
from engine_plugin.core.slots import detach
from engine_plugin.graph.execution.calling import Program, StreamedInput
from engine_plugin.graph.execution.executor import RunContext
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner


@dataclasses.dataclass
class _RunningJob:
    stream: StreamedInput | None
    run: Cancellable | None = None


class ProgramRunner(Runner):
    def __init__(self, sites: Sites, feature: Feature, program: Program, workers: Sequence[WorkerSite]) -> None:
        super().__init__(sites.runtime, feature, feature.name)
        self.workers, self._sites, self._program = workers, sites, program

    def arguments(self, inputs: Values, options: Any) -> tuple[list[Any], dict[int, object]]:
        """The program's arguments, and the options that override those in it."""
        raise NotImplementedError

    def send(self, request: JobRequest, kind: str, *arguments: object) -> None:
        if (job := request.notes) and job.stream:
            job.stream.send(kind, *arguments)

    def cancel(self, request: JobRequest) -> None:
        self._deliver(request, Result(State.CANCELLED))

    def close(self) -> None:
        super().close()
        for worker in self.workers:
            worker.leave(self)

    def _start(self, request: JobRequest) -> None:
        request.notes = job = _RunningJob(StreamedInput() if request.streaming else None)
        inputs = {str(self.feature.streamed): job.stream} if job.stream else request.inputs
        arguments, overrides = self.arguments(inputs, request.options)
        context = dataclasses.replace(self._context(request), priority=request.priority, options=overrides)
        job.run = self._program.start(arguments, context, lambda result: self._deliver(request, result))
        if request.last:  # Ended from another thread meanwhile.
            job.run.cancel()

    def _deliver(self, request: JobRequest, result: Result) -> None:
        job = request.notes
        try:
            if result.outputs:
                result = Result(result.state, self._outputs(result))
        except Error as error:
            result = Result(State.FAILED, error=error)
        request.deliver(result)
        if job and job.run and result.state in (State.CANCELLED, State.FAILED):
            job.run.cancel()

    def _outputs(self, result: Result) -> Values:
        outputs: Values = detach(result.outputs["value"] if result.state is State.DONE else result.outputs)
        for slot in self.feature.outputs:
            if slot.optional and outputs.get(slot.name) is None:
                outputs.pop(slot.name, None)
        return outputs

    def _context(self, request: JobRequest) -> RunContext:
        callbacks = self.runtime.callbacks
        context = request.run_context or RunContext(
            callbacks.post, callbacks, request.cancel, lambda: request.cancelled
        )
        # No frame will come for an evaluate() on the game's thread, or in a script.
        if request.post and (threading.get_ident() == callbacks.thread or not self._sites.thread.frames_running):
            return dataclasses.replace(context, post=request.post, hurried=True)
        return context
