"""A loaded model with typed slots."""

from collections.abc import Mapping
from typing import Any, Self

from engine_plugin.core import calls, checks
from engine_plugin.core.buffers import OutputBuffers
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.results import State, Values
from engine_plugin.core.slots import Slot, bind, gather
from engine_plugin.core.values import Value
from engine_plugin.inference.job import Job, OnResult, Stream, run_to_end
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import CLOSE_WAIT_S
from engine_plugin.inference.vram import Placement


class Instance:
    """A loaded model, made by `Engine.create`. It takes jobs at once and from any thread, and copies their inputs.

    Jobs run by `priority`, highest first, and then in the order given. Below 0 is background work, which also waits
    while speech is being recognised. Calling the instance adds it to a graph.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._callbacks = runner, runner.runtime.callbacks

    @property
    def feature(self) -> str:
        """The kind of model, such as "gpt"."""
        return self._runner.feature.name

    @property
    def inputs(self) -> tuple[Slot, ...]:
        """A `Slot` for each input."""
        return self._runner.feature.inputs

    @property
    def outputs(self) -> tuple[Slot, ...]:
        """A `Slot` for each output."""
        return self._runner.feature.outputs

    @property
    def model(self) -> str:
        """The model's name. For "auto" this is the one chosen, once it is ready."""
        return self._runner.model

    @property
    def ready(self) -> bool:
        """Whether it has loaded."""
        return self._runner.ready

    @property
    def closed(self) -> bool:
        """Whether it or its engine has been closed."""
        return self._runner.closed or self._runner.runtime.closed

    @property
    def placement(self) -> Placement | None:
        """Where the model runs and why, or None while it is not loaded."""
        return self._runner.placement

    def move(self, device: Any) -> None:
        """Load the model again on another device, in the background. Jobs that have begun are cancelled."""
        raise InputError(f"{self.feature} stays where it was made. Move the models in it, or make another.")

    def evaluate(
        self, /, *given: Mapping[str, Any], options: object = None, into: Mapping[str, Any] | None = None, **inputs: Any
    ) -> Values:
        """Run a job and block for its outputs, with no need of frames.

        Dictionaries in `given` fill the inputs that they name. `into` has writable buffers for outputs to be copied to.
        """
        buffers = None if into is None else OutputBuffers(self.outputs, into)
        result = run_to_end(self._request(self._bind(given, inputs), options, 0), self._runner.submit)
        if result.state is State.DONE:
            return buffers.fill(result.outputs) if buffers else result.outputs
        raise result.error or ClosedError(f"The {self.feature} instance was closed during evaluate().")

    def submit(
        self,
        on_result: OnResult,
        /,
        *given: Mapping[str, Any],
        options: object = None,
        priority: int = 0,
        into: Mapping[str, Any] | None = None,
        **inputs: Any,
    ) -> Job:
        """Start a job. `on_result` gets each `Result` inside `begin_frame()`, and may return `State.CANCELLED`."""
        receive = self._callbacks.guard("on_result", on_result)
        buffers = None if into is None else OutputBuffers(self.outputs, into)
        request = self._request(self._bind(given, inputs), options, priority)
        job = Job(request, self._callbacks, receive, buffers)
        self._runner.submit(request)
        return job

    def stream(self, on_result: OnResult, /, *, options: object = None, priority: int = 0) -> Stream:
        """Start a speech recognition job whose sound is pushed in chunks."""
        if not self._runner.feature.streamed:
            raise InputError(f"A {self.feature} instance takes its input whole. Use submit(): its output streams.")
        request = self._request({}, options, priority, streaming=True)
        stream = Stream(request, self._callbacks, self._callbacks.guard("on_result", on_result))
        self._runner.submit(request)
        return stream

    def __call__(self, /, *given: Any, options: object = None, **inputs: Any) -> Any:
        """Add this instance to a graph. It returns the outputs as values, and runs nothing yet."""
        if not isinstance(options, Value):
            self._runner.check_options(options)
        return calls.call(self, self._runner.feature, calls.inputs_of(self._runner.feature, given, inputs), options)

    def close(self, *, wait: bool = True) -> None:
        """Cancel its jobs and free the model. With `wait=False` it returns before the memory is free."""
        self._runner.close()
        if wait:
            self._runner.join(CLOSE_WAIT_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Instance {self.feature} {self.model}>"

    def _bind(self, given: tuple[object, ...], named: Values) -> Values:
        return bind(self.inputs, gather(self.inputs, given, named))

    def _request(self, inputs: Values, options: object, priority: int, *, streaming: bool = False) -> JobRequest:
        checked = self._runner.check_options(options)
        return JobRequest(inputs, checked, checks.integer("priority", priority, -100, 100), streaming)


def runner_of(instance: Instance) -> Runner:
    """For the plugin's own code. It changes when the instance moves, so do not keep it."""
    return instance._runner  # noqa: SLF001
