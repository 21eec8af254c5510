"""A loaded model with typed slots."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

from engine_plugin.core import calls, checks
from engine_plugin.core.buffers import OutputBuffers
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Slot, bind, gather
from engine_plugin.core.values import Value
from engine_plugin.inference.job import BlockingJob, Job, Stream
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.vram import Placement

OnResult = Callable[[Result], object]

CLOSE_WAIT_S = 0.5


class Instance:
    """Made by `Engine.create`. It takes jobs at once, from any thread, and runs them when it has loaded.

    Jobs run by `priority`, highest first, then in the order given. A job below 0 is background work, and
    also stands aside for other instances' speech recognition.
    """

    def __init__(self, feature: Feature, runner: Runner, callbacks: CallbackQueue) -> None:
        self._feature, self._runner, self._callbacks = feature, runner, callbacks

    @property
    def feature(self) -> str:
        return self._feature.name

    @property
    def inputs(self) -> tuple[Slot, ...]:
        return self._feature.inputs

    @property
    def outputs(self) -> tuple[Slot, ...]:
        return self._feature.outputs

    @property
    def model(self) -> str:
        """The model's name. For "auto" this is the one chosen, once it is ready."""
        return self._runner.model

    @property
    def ready(self) -> bool:
        return self._runner.ready

    @property
    def closed(self) -> bool:
        return self._runner.closed

    @property
    def placement(self) -> Placement | None:
        """Where the model runs and why, or None while it is not loaded."""
        return self._runner.placement

    def move(self, device: Any) -> None:
        """Load the model again on another device, in the background. Jobs that have begun are cancelled."""
        self._runner.move(device)

    def evaluate(
        self, /, *given: Mapping[str, Any], options: object = None, into: Mapping[str, Any] | None = None, **inputs: Any
    ) -> Values:
        """Block until the outputs are there. For scripts and loading screens: no other job's callback runs meanwhile.

        Dictionaries in `given` fill the slots that they name. `into` has the caller's buffers, by output.
        """
        buffers = None if into is None else OutputBuffers(self.outputs, into)
        job = BlockingJob(self._runner, self._callbacks)
        self._runner.submit(job, self._bind(given, inputs), *self._settings(options, 0), False)
        result = job.wait()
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
        """Start a job. `on_result` runs inside `begin_frame()`, and may return `State.CANCELLED`."""
        job = Job(self._runner, self._callbacks, self._guard(on_result))
        job._into = None if into is None else OutputBuffers(self.outputs, into)
        self._runner.submit(job, self._bind(given, inputs), *self._settings(options, priority), False)
        return job

    def __call__(self, /, *given: Any, options: object = None, **inputs: Any) -> Any:
        """Add this instance to a graph. It returns the outputs as values, and runs nothing yet."""
        if not isinstance(options, Value):
            self._settings(options, 0)
        return calls.call(self, self._feature, calls.inputs_of(self._feature, given, inputs), options)

    def stream(self, on_result: OnResult, /, *, options: object = None, priority: int = 0) -> Stream:
        """Start a job whose input is pushed in chunks."""
        if not self._feature.streamed:
            raise InputError(f"A {self.feature} instance takes its input whole. Use submit(): its output streams.")
        stream = Stream(self._runner, self._callbacks, self._guard(on_result))
        self._runner.submit(stream, {}, *self._settings(options, priority), True)
        return stream

    def close(self) -> None:
        """Cancel its jobs and free the model. Closing again does nothing."""
        self._runner.close()
        self._runner.join(CLOSE_WAIT_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Instance {self.feature} {self.model}>"

    @property
    def _metered(self) -> bool:
        return False

    def _bind(self, given: tuple[object, ...], named: Values) -> Values:
        return bind(self.inputs, gather(self.inputs, given, named))

    def _guard(self, on_result: OnResult) -> OnResult:
        checks.callback("on_result", on_result)
        return functools.partial(self._callbacks.call, on_result)

    def _settings(self, options: object, priority: int) -> tuple[object, int]:
        expected = self._feature.options
        if options is not None and not isinstance(options, expected):
            raise InputError(f"options must be {expected.__name__}(...), not {type(options).__name__}.")
        return options or expected(), checks.integer("priority", priority, -100, 100)


class Port:
    """An instance as the plugin's own code uses it: inputs are neither checked nor copied."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.feature, self.callbacks = instance, instance._feature, instance._callbacks

    @property
    def runner(self) -> Runner:
        """It changes when the instance moves, so do not keep it."""
        return self.instance._runner

    @property
    def usable(self) -> bool:
        """Not closed, and not waiting for a job to make it try loading again."""
        return not self.runner.closed and not self.runner.error

    @property
    def metered(self) -> bool:
        """Whether work that may not be wanted would be paid for."""
        return self.instance._metered

    def options(self, given: object) -> object:
        """`given` once checked, or the defaults."""
        return self.instance._settings(given, 0)[0]

    def open(self, receive: OnResult, inputs: Values, options: object, priority: int, *, streamed: bool = False) -> Job:
        """Start a job. `receive` runs on the game's thread, and is not timed."""
        job = Job(self.runner, self.callbacks, receive)
        self.runner.submit(job, inputs, options, priority, streamed)
        return job
