"""What an engine's instances share."""

import threading
from typing import TYPE_CHECKING, TypeVar

from engine_plugin.audio import ring
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import ENGINE_CLOSED, ClosedError
from engine_plugin.core.events import EventBus
from engine_plugin.frame.clock import FrameClock
from engine_plugin.inference.job_table import JobTable
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.vram import VramPlanner
from engine_plugin.models.repository import Repository
from engine_plugin.system.memory import SharedMemory

if TYPE_CHECKING:
    from engine_plugin.inference.worker_runner import WorkerRunner

CLOSE_WAIT_S = 0.5

R = TypeVar("R", bound=Runner)


class Runtime:
    """Besides the events that a game can handle, the plugin's own parts publish these on `events`:

    "slices" (worker, packed rows), "nodes" (site, spans) and "turn" (name, heard, reply, start, timings, spans), for
    the profiler; "cache_lost" (runner), when a model has restarted or moved; "voice_loaded"; and "closed".
    """

    def __init__(self, frame_clock: FrameClock, repository: Repository, vram_mb: float | None) -> None:
        self.frame_clock, self.repository = frame_clock, repository
        self.callbacks = CallbackQueue(lambda error: self.events.report(error))
        self.events: EventBus = EventBus(self.callbacks)
        self.jobs = JobTable()
        self.vram = VramPlanner(vram_mb, self.events.publish)
        self.sound = SharedMemory(ring.SIZE)
        """The microphone's ring, which workers read for themselves."""
        self.closed = False
        self._lock = threading.Lock()
        # These three are replaced, never changed, so any thread may read them.
        self.runners: list[Runner] = []
        """Those that `Engine.ready` waits for."""
        self.workers: list[WorkerRunner] = []
        self.display_gpu_users: list[Runner] = []

    def add(self, runner: R) -> R:
        with self._lock:
            self.runners = with_runner(self.runners, runner)
        return runner

    def add_display_gpu_user(self, runner: Runner) -> None:
        with self._lock:
            self.display_gpu_users = with_runner(self.display_gpu_users, runner)

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError(ENGINE_CLOSED)

    def close(self) -> None:
        """Each runner goes before those that it uses."""
        self.closed = True
        runners = dict.fromkeys([*reversed(self.runners), *self.jobs.runners(), *self.workers])
        for runner in runners:
            runner.close()
        for runner in runners:
            runner.join(CLOSE_WAIT_S / len(runners))
        self.events.publish("closed")


def with_runner(runners: list[R], runner: R) -> list[R]:
    return [*(other for other in runners if not other.closed and other is not runner), runner]
