"""A loaded model with typed slots."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar

from engine_plugin.core import checks
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Slot, bind
from engine_plugin.gpu.placement import check_device
from engine_plugin.runtime.callbacks import Callbacks
from engine_plugin.runtime.job import BlockingJob, Job, Stream
from engine_plugin.runtime.placer import Placement
from engine_plugin.runtime.runner import Runner

OnResult = Callable[[Result], object]
_AnyJob = TypeVar("_AnyJob", bound=Job)

CLOSE_WAIT_S = 0.5


class Instance:
    """Made by `Engine.create`. It takes jobs at once, from any thread, and runs them when it has loaded.

    Jobs run by `priority`, highest first, then in the order given. A job below 0 is background work, and
    also stands aside for other instances' speech recognition.
    """

    def __init__(self, feature: Feature, runner: Runner, callbacks: Callbacks) -> None:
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
    def placement(self) -> Placement | None:
        """Where the model runs and why, or None while it is not loaded."""
        return self._runner.placement

    def move(self, device: str) -> None:
        """Load the model again on another device, in the background. Jobs that have begun are cancelled."""
        self._runner.move(check_device(self.feature, device))

    def evaluate(self, *, options: object = None, **inputs: Any) -> Values:
        """Block until the outputs are there. For scripts and loading screens: no callback runs meanwhile."""
        job = BlockingJob(self._runner, self._callbacks)
        self._runner.submit(job, bind(self.inputs, inputs), *self._settings(options, 0), False)
        result = job.wait()
        if result.state is State.DONE:
            return result.outputs
        raise result.error or ClosedError(f"The {self.feature} instance was closed during evaluate().")

    def submit(self, on_result: OnResult, /, *, options: object = None, priority: int = 0, **inputs: Any) -> Job:
        """Start a job. `on_result` runs inside `begin_frame()`, and may return `State.CANCELLED`."""
        return self._open(Job, self._guard(on_result), bind(self.inputs, inputs), *self._settings(options, priority))

    def stream(self, on_result: OnResult, /, *, options: object = None, priority: int = 0) -> Stream:
        """Start a job whose input is pushed in chunks."""
        if not self._feature.streamed:
            raise InputError(f"A {self.feature} instance takes its input whole. Use submit(): its output streams.")
        return self._open(Stream, self._guard(on_result), {}, *self._settings(options, priority))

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
    def _usable(self) -> bool:
        """Not closed, and not waiting for a job to make it try loading again."""
        return not self._runner.closed and not self._runner.error

    def _guard(self, on_result: OnResult) -> OnResult:
        checks.callback("on_result", on_result)
        return functools.partial(self._callbacks.call, on_result)

    def _open(self, kind: type[_AnyJob], receive: OnResult, inputs: Values, options: object, priority: int) -> _AnyJob:
        """Start a job for the plugin itself: nothing is checked or copied, and `receive` is not timed."""
        job = kind(self._runner, self._callbacks, receive)
        self._runner.submit(job, inputs, options, priority, kind is Stream)
        return job

    def _settings(self, options: object, priority: int) -> tuple[object, int]:
        expected = self._feature.options
        if options is not None and not isinstance(options, expected):
            raise InputError(f"options must be {expected.__name__}(...), not {type(options).__name__}.")
        return options or expected(), checks.integer("priority", priority, -100, 100)
