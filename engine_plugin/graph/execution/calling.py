"""The steps that wait for something else: an instance's job, or part of the graph at another site."""

import itertools
import threading
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Protocol

from engine_plugin.core.results import Cancellable, Result, State, Values
from engine_plugin.core.slots import bind
from engine_plugin.graph.execution.executor import Activation, Block, Run, RunContext, Step
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.inference.job_table import JobRequest

Deliver = Callable[[Result], None]

_keys = itertools.count()


class Site(Protocol):
    """A place where blocks run."""

    def prepare(self, program: "Program") -> None:
        """Raise now if it could never run here."""

    def start(self, program: "Program", arguments: Sequence[Any], context: RunContext, deliver: Deliver) -> Cancellable:
        """With DONE, the block's result is `outputs["value"]`."""


class Program:
    def __init__(self, name: str, block: Block, site: Site) -> None:
        self.name, self.block, self.site, self.key = name, block, site, next(_keys)
        self.packed = b""
        site.prepare(self)

    def start(self, arguments: Sequence[Any], context: RunContext, deliver: Deliver) -> Cancellable:
        return self.site.start(self, arguments, context, deliver)


class StreamedInput:
    """Stands for an input that is streamed, and keeps what is sent until the stage that takes it has started."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._early: list[tuple[Any, ...]] = []
        self._job: JobRequest | None = None

    def send(self, *message: Any) -> None:
        with self._lock:
            if self._job:
                self._job.send(*message)
            else:
                self._early.append(message)

    def attach(self, job: JobRequest) -> None:
        with self._lock:
            self._job = job
            while self._early:
                job.send(*self._early.pop(0))


class CallInstance(Step):
    """A job on an instance. Its needs are the inputs and the options."""

    def __init__(self, name: str, needs: Sequence[int], instance: Instance) -> None:
        super().__init__(name, needs)
        self._instance = instance

    def start(self, run: Run, frame: Activation) -> None:
        runner, context, began = runner_of(self._instance), run.context, perf_counter()
        inputs: Values = dict(frame.values[self.needs[0]])
        given = context.options.get(id(self._instance), frame.values[self.needs[1]])
        streamed = runner.feature.streamed
        chunks = inputs.pop(streamed) if streamed and isinstance(inputs.get(streamed), StreamedInput) else None
        if not chunks:
            inputs = bind(runner.feature.inputs, inputs)

        def receive(result: Result) -> None:
            if not result.state.terminal:
                run.spread(frame, self, result.state, result.outputs)
                return
            run.children.discard(job)
            if run.trace:
                run.trace((f"{self.name} job", began, perf_counter()))
            if result.state is State.DONE:
                self.finish(run, frame, result.outputs)
            else:
                run.fail(result.error)

        job = JobRequest(inputs, runner.check_options(given), context.priority, bool(chunks), run_context=context)
        job.on_result = lambda result: run.post(self, receive, result)  # Straight to the run, and not by a frame.
        runner.submit(job)
        run.adopt(job)
        if chunks:
            chunks.attach(job)


class CallRemote(Step):
    """Nodes that run together at another site. Its value is a tuple of those that are needed here."""

    def __init__(self, needs: Sequence[int], program: Program) -> None:
        super().__init__(program.name, needs)
        self._program = program

    def start(self, run: Run, frame: Activation) -> None:
        def end(result: Result) -> None:
            run.children.discard(child)
            if result.state is State.DONE:
                self.finish(run, frame, result.outputs["value"])
            else:
                run.fail(result.error)

        def receive(result: Result) -> None:
            if result.state.terminal:
                run.post(self, end, result)
            else:
                run.emit(result)

        child = self._program.start([frame.values[need] for need in self.needs], run.context, receive)
        run.adopt(child)
