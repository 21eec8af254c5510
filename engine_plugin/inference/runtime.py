"""An engine's instances, and what their workers report."""

from collections.abc import Callable

from engine_plugin.audio import ring
from engine_plugin.backends.base import BackendLoader
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import Error
from engine_plugin.core.events import Event, Handlers
from engine_plugin.core.features import Feature
from engine_plugin.core.log import logger
from engine_plugin.core.options import GptSettings
from engine_plugin.frame.clock import FrameClock
from engine_plugin.gpu.placement import CARD_FEATURES
from engine_plugin.inference.instance import CLOSE_WAIT_S, Instance
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.vram import VramPlanner
from engine_plugin.inference.worker_runner import Observer, WorkerRunner
from engine_plugin.models.repository import Repository
from engine_plugin.system.memory import SharedMemory
from engine_plugin.workers.messages import WorkerLoad, WorkerSpec


class Runtime:
    def __init__(self, frame_clock: FrameClock, repository: Repository, vram_mb: float | None) -> None:
        self.callbacks = CallbackQueue(self.report)
        self.handlers = Handlers(self.callbacks, ("progress", "error", "placement"))
        self.supervisors: list[WorkerRunner] = []
        self.runners: list[Runner] = []
        self.on_trace: Callable[[str, bytes], None] | None = None
        self.on_nodes: Callable[[str, list[tuple[str, float, float]]], None] | None = None
        """While a profile is recorded. Takes a site, and the name, start and end of graph nodes that ran there."""
        self.unfinished: set[int] = set()
        self.sound = SharedMemory(ring.SIZE)
        """The microphone's ring, which workers read for themselves."""
        self.repository = repository
        self.vram = VramPlanner(vram_mb)
        self.off_cards = False
        self._frame_clock, self._vram_mb = frame_clock, vram_mb

    def add(self, runner: Runner) -> Runner:
        """From now on the engine's readiness waits for `runner`, and closing the engine closes it."""
        self.runners = [*(other for other in self.runners if not other.closed), runner]
        return runner

    def instance(self, feature: Feature, runner: Runner) -> Instance:
        return Instance(feature, self.add(runner), self.callbacks)

    def start_worker(
        self,
        feature: str,
        model: str,
        threads: int | None = None,
        device: str = "auto",
        recipe: BackendLoader | None = None,
        settings: GptSettings | None = None,
        observer: Observer | None = None,
    ) -> WorkerRunner:
        self.vram.look()
        memory = self._frame_clock.memory.key, self.sound.key
        spec = WorkerSpec(feature, model, self.repository, self._vram_mb, threads, *memory, device, recipe, settings)
        supervisor = WorkerRunner(spec, observer or self)
        self.supervisors = [*(other for other in self.supervisors if not other.closed), supervisor]
        return supervisor

    def keep_off_cards(self, off: bool) -> None:
        if off != self.off_cards:
            self.off_cards = off
            self.vram.look()
            for supervisor in self.supervisors:
                if not supervisor.closed and supervisor.spec.feature in CARD_FEATURES:
                    supervisor.follow_unloading()

    def close(self) -> None:
        runners = dict.fromkeys([*reversed(self.runners), *self.supervisors])  # Each goes before those that it uses.
        for runner in runners:
            runner.close()
        for runner in runners:
            runner.join(CLOSE_WAIT_S / len(runners))

    def report(self, error: Error) -> None:
        """On the game's thread. One error can fail many turns, and is told once."""
        if not error._reported:
            error._reported = True
            if not self.handlers.emit(Event("error", str(error), error=error)):
                logger.error("%s", error)

    def on_progress(self, feature: str, text: str, fraction: float | None) -> None:
        logger.debug("%s", text)
        self.callbacks.post(self.handlers.emit, Event("progress", text, fraction=fraction, feature=feature))

    def on_failure(self, error: Error) -> None:
        self.callbacks.post(self.report, error)

    def on_pulse(self, supervisor: WorkerRunner, pulse: WorkerLoad) -> None:
        self._frame_clock.give_up = max((other.pulse.give_up for other in self.supervisors), default=0.0)
        if pulse.trace:
            self.trace(supervisor.spec.feature, pulse.trace)

    def trace(self, worker: str, slices: bytes) -> None:
        if on_trace := self.on_trace:
            on_trace(worker, slices)
