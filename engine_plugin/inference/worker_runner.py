"""Keeps one worker process alive, and carries jobs to it and results back."""

import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Protocol

from engine_plugin.core import limits
from engine_plugin.core.errors import ClosedError, Error, GpuError, ModelError, WorkerError
from engine_plugin.core.log import logger
from engine_plugin.core.results import Result, State, Values
from engine_plugin.gpu.placement import CARD_FEATURES, GpuDevice, PlacementPlan, VramNeeds
from engine_plugin.inference import cpu_fallback
from engine_plugin.inference.job import Job
from engine_plugin.inference.vram import Placement, VramPlanner
from engine_plugin.workers.messages import WorkerLoad, WorkerSpec
from engine_plugin.workers.parent.hangs import HangDetector
from engine_plugin.workers.parent.process import Child, Packet

MAX_CRASHES = 3
"""A worker that dies this many times in a row, with no job done in between, is given up on."""
HEALTHY_AFTER_S = 60.0
"""One that dies with no job begun, after it has been ready for this long, starts that count afresh."""

_WORKER_ENVIRONMENT = {
    # OpenMP threads that spin for long would take the game's core. Not spinning at all makes each of a
    # token's several hundred barriers a sleep and a wake-up, so GNU's runtime may spin for microseconds.
    "OMP_WAIT_POLICY": "PASSIVE",
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "0",
    "TOKENIZERS_PARALLELISM": "false",
}


class Observer(Protocol):
    """Called on a supervisor's thread."""

    unfinished: set[int]
    """The jobs of all supervisors."""
    vram: VramPlanner
    off_cards: bool
    """Whether the game has asked for its video memory back."""

    def on_progress(self, feature: str, text: str, fraction: float | None) -> None: ...

    def on_failure(self, error: Error) -> None: ...

    def on_pulse(self, supervisor: "WorkerRunner", pulse: WorkerLoad) -> None: ...


class WorkerRunner:
    """Its thread starts the worker and reads from it. The methods may be called on any thread."""

    def __init__(self, spec: WorkerSpec, observer: Observer) -> None:
        self.spec = spec
        self.model = spec.model
        self.ready = False
        self.error: Error | None = None
        """Why there is no worker."""
        self.pulse = WorkerLoad()
        self.jobs: dict[int, Job] = {}
        self.on_restart: Callable[[], None] | None = None
        self.closed = False
        self.placement: Placement | None = None
        self.plan = PlacementPlan()
        self._device = ""
        """What the current worker was told to use."""
        self._retreat = ""
        """Why "auto" has given up on the cards."""
        self._replaced = False
        self._load_error: Error | None = None
        self._last_refusal = ""
        self._observer = observer
        self._child: Child | None = None
        self._sentry: HangDetector | None = None
        self._ready_at = 0.0
        self._unstarted: dict[int, list[Packet]] = {}
        """The packets of jobs that no worker has begun. A new worker gets them again."""
        self._crashes = 0
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._supervise, name=f"engine-plugin {spec.feature}", daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int | None:
        child = self._child
        return child.pid if child else None

    def submit(self, job: Job, inputs: Values, options: object, priority: int, streaming: bool) -> None:
        with self._changed:
            if self.closed:
                raise ClosedError(f"This {self.spec.feature} instance is closed. Make another with create().")
            if self._crashes >= MAX_CRASHES:
                job._arrive(Result(State.FAILED, error=WorkerError(str(self.error))))
                return
            limits.QUEUED_JOBS.check(f"The {self.spec.feature} instance", len(self.jobs) + 1)
            self.jobs[job._id] = job
            self._observer.unfinished.add(job._id)
            self._unstarted[job._id] = []
            self.send(job, "submit", inputs, options, priority, streaming)
            if self._sentry:
                self._sentry.rouse()
            if self.error:  # The model did not load. Its file or the network may be back by now.
                self.error = None
                self._changed.notify()

    def send(self, job: Job, kind: str, *arguments: object) -> None:
        with self._changed:
            if job._id in self._unstarted:
                self._unstarted[job._id].append((kind, job._id, *arguments))
            if job._id in self.jobs and self._child:
                self._child.send(kind, job._id, *arguments)

    def cancel(self, job: Job) -> None:
        with self._changed:
            self.send(job, "cancel")
            self._deliver(job._id, Result(State.CANCELLED))

    def move(self, device: str) -> None:
        """Load the model again on `device`. Jobs that have begun are cancelled, and the others wait."""
        with self._changed:
            if self.closed:
                raise ClosedError(f"This {self.spec.feature} instance is closed. Make another with create().")
            self.spec = dataclasses.replace(self.spec, device=device)
            self._retreat, self._crashes = "", 0
            stays = self._wanted() == "cpu" and (self._device == "cpu" or (self.ready and not self.plan.shares))
            if self.error or not stays:
                self._replace()

    def follow_unloading(self) -> None:
        """A model that never left the CPU has nothing to bring back."""
        with self._changed:
            if self.spec.device == "cloud":
                return
            if self._observer.off_cards or self._device == "cpu" != self.spec.device:
                self.move(self.spec.device)

    def close(self) -> None:
        """Kill the worker. It holds nothing that needs saving, and could take seconds to stop by itself."""
        with self._changed:
            self.closed, self.ready, self.placement = True, False, None
            for job in list(self.jobs):
                self._deliver(job, Result(State.CANCELLED))
            if self._child:
                self._child.kill()
            self._changed.notify()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _wanted(self) -> str:
        unloaded = self._observer.off_cards and self.spec.feature in CARD_FEATURES and self.spec.device != "cloud"
        return "cpu" if self._retreat or unloaded else self.spec.device

    def _replace(self) -> None:
        """Only the end of its process gives back all of a worker's video memory."""
        self.ready, self.error, self.placement, self._replaced = False, None, None, True
        if self._child:
            self._child.kill()
        self._changed.notify()

    def _deliver(self, job_id: int, result: Result) -> None:
        if job := self.jobs.get(job_id):
            if result.state.terminal:
                del self.jobs[job_id]
                self._observer.unfinished.discard(job_id)
                self._unstarted.pop(job_id, None)
            job._arrive(result)

    def _supervise(self) -> None:
        error: Error | None
        while not self.closed:
            try:
                error, lasting = self._serve()
            except WorkerError as refusal:
                error, lasting = refusal, True
            except OSError as fault:  # No file handle or temporary space is left.
                error, lasting = WorkerError(f"The {self.spec.feature} worker could not be started: {fault}."), True
            self._on_pulse(WorkerLoad())
            with self._changed:
                if self.closed:
                    return
                if self._replaced:
                    error, lasting = None, False
                if error:
                    self._observer.on_failure(error)
                for job in [job for job in self.jobs if lasting or job not in self._unstarted]:
                    self._deliver(job, Result(State.FAILED, error=error) if error else Result(State.CANCELLED))
                if lasting:
                    self.error = error
                    self._changed.wait_for(lambda: self.closed or not self.error)
                elif self.on_restart:
                    self.on_restart()

    def _serve(self) -> tuple[Error | None, bool]:
        """Run one worker to its end. Returns any fault that ended it, and whether another would end the same way."""
        child = Child(
            "engine_plugin.workers.child.model_worker", [self.spec.window, self.spec.sound], _WORKER_ENVIRONMENT
        )
        logger.debug("Started the %s worker for %s as process %d.", self.spec.feature, self.model, child.pid)
        sentry = HangDetector(child.pid, lambda: bool(self.jobs) or not self.ready, child.kill)
        with self._changed:
            self._child, self._sentry = child, sentry
            self._device, self._load_error, self._replaced = self._wanted(), None, False
            child.send(dataclasses.replace(self.spec, device=self._device, screen=self._observer.vram.screen))
            for packets in self._unstarted.values():
                for packet in packets:
                    child.send(*packet)
            if self.closed:
                child.kill()
        surveyed, fault = self._listen(child, sentry)
        with self._changed:
            loaded, plan = self.ready, self.plan
            self._child, self.ready, self.placement, self.plan = None, False, None, PlacementPlan()
            idle = loaded and len(self._unstarted) == len(self.jobs)
            if idle and time.monotonic() > self._ready_at + HEALTHY_AFTER_S:
                self._crashes = 0
        ending = f"{fault}, and {child.reap()}" if fault else child.reap()
        logger.debug("The %s worker for %s %s", self.spec.feature, self.model, ending)
        self._observer.vram.release(self)
        with self._changed:
            if self._replaced:
                return None, False
            if self._device == "auto" and self.spec.feature in CARD_FEATURES:
                death = cpu_fallback.WorkerExit(ending, plan, loaded, self._load_error, surveyed)
                if decision := cpu_fallback.decide(death, tries_left=MAX_CRASHES - self._crashes - 1):
                    self._retreat = decision.reason
                    if decision.quiet:
                        return None, False
            if self._load_error:
                return self._load_error, True
            self._crashes += 1
            lasting = self._crashes >= MAX_CRASHES
            next_step = f"keeps dying ({MAX_CRASHES} times), so try another model" if lasting else "is restarting"
            error = WorkerError(f"The {self.spec.feature} worker for {self.model} {next_step}. It {ending}")
            if lasting:
                self.error = error
        return error, lasting

    def _listen(self, child: Child, sentry: HangDetector) -> tuple[bool, str | None]:
        """Until the worker ends. Returns whether it got past looking at the cards, and why it was killed, if it was."""
        surveyed = False
        try:
            for kind, *rest in child.packets():
                if kind != "pulse":  # Pulses go on while the main thread is stuck.
                    sentry.heard()
                if kind != "alive":
                    surveyed = surveyed or kind != "pulse"  # Both come from another thread, from the start.
                    getattr(self, f"_on_{kind}")(*rest)
        except Exception as error:  # If this thread ended, every job would wait for ever.
            child.kill()
            return surveyed, f"sent something that the game could not read ({error!r})"
        finally:
            sentry.stop()
        return surveyed, sentry.verdict and f"hung: it {sentry.verdict}"

    def _on_progress(self, text: str, fraction: float | None) -> None:
        self._observer.on_progress(self.spec.feature, text, fraction)

    def _on_failed(self, error: Error) -> None:
        # Each job tries the load again, and one turn has several jobs. Until it works, the same words are no news.
        if isinstance(error, ModelError):
            error._reported, self._last_refusal = str(error) == self._last_refusal, str(error)
        self._load_error = error

    def _on_place(self, model: str, needs: VramNeeds, cards: tuple[GpuDevice, ...]) -> None:
        assert self._child
        feature, device = self.spec.feature, self._device
        self.plan = self._observer.vram.reserve(self, f"{feature} {model}", needs, cards, device)
        if self.plan.shares:
            self._child.send("placed", self.plan)
            return
        refusal = f"{model} does not fit on {device!r}: {self.plan.reason}. Choose a smaller model, or device='auto'."
        self._load_error = GpuError(self.plan.reason if device == "auto" else refusal)
        self._child.kill()  # Looking at the cards took some of their memory, so the CPU gets a new worker.

    def _on_ready(self, model: str, reason: str, no_card: str, measured_mb: dict[tuple[str, str], float]) -> None:
        feature, plan = self.spec.feature, self.plan
        vram_mb = self._observer.vram.settle(self, f"{feature} {model}", plan, measured_mb)
        unloaded = "it was unloaded from the graphics card" if self._device != self.spec.device else ""
        why = (plan.reason or self._retreat or unloaded or no_card).rstrip(".")
        device, why = ("cloud", "its endpoint was asked for") if self._device == "cloud" else (plan.device, why)
        self._on_progress(f"Using {model} for {feature}: {reason}. It runs on {device}: {why}.", 1.0)
        with self._changed:
            self.model, self._last_refusal = model, ""
            if self.spec.model == "auto":  # A restart must not change the model under a conversation.
                self.spec = dataclasses.replace(self.spec, model=model)
            if not self.closed and not self._replaced:
                self.placement = Placement(feature, model, device, plan.layers, plan.total_layers, vram_mb, why)
                self.ready, self._ready_at = True, time.monotonic()

    def _on_started(self, job: int) -> None:
        with self._changed:
            self._unstarted.pop(job, None)

    def _on_result(self, job: int, state: str, outputs: dict[str, object], error: Error | None) -> None:
        result = Result(State(state), outputs, error)
        with self._changed:
            if result.state is State.DONE:
                self._crashes = 0
            self._deliver(job, result)

    def _on_pulse(self, pulse: WorkerLoad) -> None:
        self.pulse = pulse
        self._observer.on_pulse(self, pulse)
