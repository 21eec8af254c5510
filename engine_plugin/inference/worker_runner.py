"""Runs an instance's jobs in a worker process, and gives the ones that had not begun to the next if it dies."""

import dataclasses
import time
from collections.abc import Mapping

from engine_plugin.core.errors import Error, GpuError, ModelError, WorkerError
from engine_plugin.core.events import Event
from engine_plugin.core.features import FEATURES, Feature
from engine_plugin.core.log import logger
from engine_plugin.core.results import Result, State, Values
from engine_plugin.gpu.placement import GpuDevice, VramNeeds
from engine_plugin.inference.assignment import DeviceAssignment
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import Runtime, with_runner
from engine_plugin.workers.messages import WorkerLoad, WorkerResources, WorkerSpec
from engine_plugin.workers.parent.process import ChildProcess

MAX_CRASHES = 3
"""A worker that dies this many times in a row, with no job done in between, is given up on."""
HEALTHY_AFTER_S = 60.0
"""One that dies with no job begun, after it has been ready for this long, starts that count afresh."""

_ENVIRONMENT = {
    # OpenMP threads that spin for long would take the game's core. Not spinning at all makes each of a
    # token's several hundred barriers a sleep and a wake-up, so GNU's runtime may spin for microseconds.
    "OMP_WAIT_POLICY": "PASSIVE",
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "0",
    "TOKENIZERS_PARALLELISM": "false",
}


class WorkerRunner(Runner):
    """The `on_` methods are the worker's packets. A job's notes are its own packets, until a worker has begun it."""

    def __init__(self, runtime: Runtime, spec: WorkerSpec, hybrid: Runner | None = None) -> None:
        super().__init__(runtime, FEATURES.get(spec.feature) or Feature(spec.feature, (), (), object, ""), spec.model)
        self.spec, self.load, self._hybrid = spec, WorkerLoad(), hybrid
        self.metered = bool(spec.endpoint and not spec.endpoint.work_ahead)
        memory = runtime.frame_clock.memory.key, runtime.sound.key
        self.process = ChildProcess("engine_plugin.workers.child.model_worker:serve", self, memory, _ENVIRONMENT)
        self.lock, self.device = self.process.lock, DeviceAssignment(runtime.vram, spec.feature, spec.device)
        self._crashes, self._ready_at, self._last_refusal = 0, 0.0, ""
        self._load_error: Error | None = None
        self._replaced = False
        runtime.vram.look()
        runtime.workers = with_runner(runtime.workers, self)
        with self.lock:
            self._launch()

    @property
    def busy(self) -> bool:
        return self.runtime.jobs.has_any(self) or not self.ready

    @property
    def uses_display_gpu(self) -> bool:
        return self.runtime.jobs.has_any(self) and self.device.plan.with_game

    def send(self, request: JobRequest, kind: str, *arguments: object) -> None:
        with self.lock:
            if not request.last:
                self._forward(request, "update", request.id, kind, *arguments)

    def cancel(self, request: JobRequest) -> None:
        with self.lock:
            self.send(request, "cancel")
            super().cancel(request)

    def move(self, device: str) -> None:
        """Load the model again on `device`. Jobs that have begun are cancelled, and the others wait."""
        with self.lock:
            self.check_open()
            self.device.asked, self.device.fallback, self._crashes = device, "", 0
            on_cpu = self.device.current == "cpu" or (self.ready and not self.device.plan.shares)
            if self.error:
                self._launch()
            elif not (on_cpu and self.device.wanted == "cpu"):
                self.placement, self._replaced = None, True
                self.process.kill()  # Only the end of its process gives back all of a worker's video memory.

    def follow_unloading(self) -> None:
        """A model that never left the CPU has nothing to bring back."""
        with self.lock:
            was_unloaded = self.device.current == "cpu" != self.device.asked
            if not self.closed and self.device.can_use_cards and (self.runtime.vram.off_cards or was_unloaded):
                self.move(self.device.asked)

    def close(self) -> None:
        with self.lock:
            self.process.close()
            super().close()

    def join(self, timeout_s: float) -> None:
        self.process.join(timeout_s)

    def on_progress(self, text: str, fraction: float | None) -> None:
        logger.debug("%s", text)
        self.device.surveyed = True
        self.runtime.events.post(Event("progress", text, fraction=fraction, feature=self.spec.feature))

    def on_place(self, model: str, needs: VramNeeds, cards: tuple[GpuDevice, ...]) -> None:
        self._load_error = self.device.reserve(model, needs, cards)
        if self._load_error:
            self.process.kill()  # Looking at the cards took some of their memory, so the CPU gets a new worker.
        else:
            self.runtime.add_display_gpu_user(self)
            self.process.send("place", self.device.plan)

    def on_ready(self, model: str, reason: str, no_card: str, measured_mb: Mapping[tuple[str, str], float]) -> None:
        placed = self.device.settle(model, no_card, measured_mb)
        where = f"It runs on {placed.device}: {placed.reason}"  # It may end in a command, so no full stop follows.
        self.on_progress(f"Using {model} for {placed.feature}: {reason}. {where}", 1.0)
        with self.lock:
            self.model, self._last_refusal = model, ""
            if self.spec.model == "auto":  # A restart must not change the model under a conversation.
                self.spec = dataclasses.replace(self.spec, model=model)
            if not self.closed and not self._replaced:
                self.placement, self._ready_at, self.has_failed = placed, time.monotonic(), False
        if placed.feature == "tts":
            self.runtime.events.publish("voice_loaded")

    def on_failed(self, error: Error) -> None:
        # Each job tries the load again, and one turn has several jobs. Until it works, the same words are no news.
        if isinstance(error, ModelError) and str(error) == self._last_refusal:
            self.runtime.events.reported.add(error)
        self._load_error, self._last_refusal = error, str(error)

    def on_started(self, job_id: int) -> None:
        with self.lock:
            if request := self.runtime.jobs.find(self, job_id):
                request.inputs, request.notes = {}, None

    def on_result(self, job_id: int, state: str, outputs: Values, error: Error | None) -> None:
        result = Result(State(state), outputs, error)
        with self.lock:
            if result.state is State.DONE:
                self._crashes = 0
            if request := self.runtime.jobs.find(self, job_id):
                request.deliver(result)

    def on_load(self, load: WorkerLoad) -> None:
        self.load = load
        self.runtime.frame_clock.give_up = max((other.load.give_up for other in self.runtime.workers), default=0.0)

    def on_slices(self, slices: bytes) -> None:
        self.runtime.events.publish("slices", self.spec.feature, slices)

    def on_exit(self, ending: str, started: bool) -> None:
        error, lasting = (None, False) if self.closed or self._replaced else self._diagnose(ending, started)
        self.placement, self.error = None, error if lasting else None
        self.has_failed |= lasting
        self.device.release()
        self.on_load(WorkerLoad())
        # A card that is missing or full is no error while a hybrid has another place. Its move gives the reason.
        if error and not (self._hybrid and isinstance(error, GpuError)):
            self.runtime.events.report_later(error)
        for request in [request for request in self.jobs if lasting or not request.notes]:
            request.deliver(Result(State.FAILED, error=error) if error else Result(State.CANCELLED))
        if not lasting and not self.closed:
            self._launch()
            self.runtime.events.publish("cache_lost", self._hybrid or self)

    def _diagnose(self, ending: str, started: bool) -> tuple[Error | None, bool]:
        """The error for the game, if there is one, and whether another worker would end the same way."""
        if not started:
            return WorkerError(f"The {self.spec.feature} worker {ending}"), True
        if self.ready and all(one.notes for one in self.jobs) and time.monotonic() > self._ready_at + HEALTHY_AFTER_S:
            self._crashes = 0
        last_try = self._crashes >= MAX_CRASHES - 2
        if self.device.fall_back(ending, loaded=self.ready, load_error=self._load_error, last_try=last_try):
            return None, False
        if self._load_error:
            return self._load_error, True
        self._crashes += 1
        lasting = self._crashes >= MAX_CRASHES
        next_step = f"keeps dying ({MAX_CRASHES} times), so try another model" if lasting else "is restarting"
        return WorkerError(f"The {self.spec.feature} worker for {self.model} {next_step}. It {ending}"), lasting

    def _start(self, request: JobRequest) -> None:
        if self._crashes >= MAX_CRASHES:
            request.deliver(Result(State.FAILED, error=WorkerError(str(self.error))))
            return
        request.notes = []
        self._forward(
            request, "submit", request.id, request.inputs, request.options, request.priority, request.streaming
        )
        if self.error:  # The model did not load. Its file or the network may be back by now.
            self._launch()

    def _forward(self, request: JobRequest, *packet: object) -> None:
        if request.notes is not None:
            request.notes.append(packet)
        self.process.send(*packet)

    def _launch(self) -> None:
        self.error, self._load_error, self._replaced = None, None, False
        vram = self.runtime.vram
        resources = WorkerResources(self.runtime.repository, vram.limit_mb, vram.display)
        self.process.start(dataclasses.replace(self.spec, device=self.device.begin()), resources)
        for request in self.jobs:
            for packet in request.notes:
                self.process.send(*packet)
