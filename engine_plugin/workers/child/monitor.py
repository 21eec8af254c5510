"""A worker's thread that reports how it is faring, keeps it off the game's core, and acts when it is starved."""

import threading
import time

from engine_plugin.frame import window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.frame.policy import Floor
from engine_plugin.system import priority
from engine_plugin.system.cores import CoreAffinity
from engine_plugin.system.machine import idle_seconds
from engine_plugin.workers.messages import WorkerLoad
from engine_plugin.workers.pipe import ParentPipe

_INTERVAL_S = 0.25
_LOOKS = 8  # At the game's core, in each interval. A step can last seconds.
_CROWDED = 0.25  # The share of the time it wanted, below which a worker is crowded out.
_ROAM_S = 3.0


class LoadMonitor(threading.Thread):
    def __init__(self, gate: FrameGate, parent: ParentPipe) -> None:
        super().__init__(daemon=True)
        self._gate, self._parent = gate, parent
        self._resting_until: threading.Event | None = None
        self._rests = 0
        self._jobless = False
        self._roused = threading.Event()
        self._load = WorkerLoad()
        self._lock = threading.Lock()
        self._affinity: CoreAffinity | None = None
        self._roam_until = 0.0

    def steer_with(self, affinity: CoreAffinity) -> None:
        self._affinity = affinity
        self.steer()

    def steer(self) -> None:
        """Follow the game's thread, if it has moved to another core."""
        if self._affinity:
            steered = self._gate.frames_running and time.perf_counter() > self._roam_until
            self._affinity.avoid(window.game_core(self._gate.cells) if steered else None)

    def rouse(self) -> None:
        """Work may have come. Call it after setting the main thread's `wake`."""
        self._roused.set()

    def rest(self, wake: threading.Event, *, jobless: bool) -> None:
        """Called by the main thread when it has no job, or only streams that wait for input. Waits for `wake`."""
        self._rests += 1
        self._jobless = jobless
        self._resting_until = wake
        wake.wait()
        self._resting_until = None

    def send_slices(self) -> None:
        """Those recorded so far, while a profile is being made."""
        with self._lock:
            if trace := self._gate.take_trace():
                self._parent.send("on_slices", trace)

    def run(self) -> None:
        priority.stay_responsive()
        floor = Floor()
        before = self._sample()
        while True:
            if self._resting and self._jobless and self._load == WorkerLoad():
                # Nothing to report, and each look at the machine could take half a millisecond from a frame.
                self._roused.wait()
                before = self._sample()
            self._roused.clear()
            rests, was_resting = self._rests, self._resting
            for _ in range(_LOOKS):
                time.sleep(_INTERVAL_S / _LOOKS)
                if not self._resting:
                    self.steer()
            now = self._sample()
            seconds, used, idle, waited = (after - earlier for after, earlier in zip(now, before, strict=True))
            before = now
            held = min(1.0, waited / seconds)
            competed = floor.compete
            if self._resting:
                floor = Floor()
            elif rests == self._rests and not was_resting:
                wanted = self._gate.mode.floor if held < 0.5 else 0.0  # Standing aside by choice is no hardship.
                floor.update(got=used / seconds, floor=wanted, idle=idle / seconds)
                if used < _CROWDED * (seconds - waited) and held < 0.5:
                    # The other cores are taken, so try the game's too.
                    self._roam_until = time.perf_counter() + _ROAM_S
            self.steer()
            if floor.compete != competed:
                priority.claim(self._gate.mode.floor if floor.compete else 0)
            limited_by = None
            if floor.give_up or floor.compete:
                limited_by = "game"
            elif held > 0.25:
                limited_by = "budget" if self._gate.budget_s else "game"
            self.send_slices()
            if (load := WorkerLoad(round(used / seconds, 2), floor.give_up, limited_by)) != self._load:
                self._load = load
                self._parent.send("on_load", load)

    @property
    def _resting(self) -> bool:
        # A starved main thread may be long in waking up, and that counts as wanting to run.
        wake = self._resting_until
        return wake is not None and not wake.is_set()

    def _sample(self) -> tuple[float, float, float, float]:
        return time.perf_counter(), time.process_time(), idle_seconds(), self._gate.waited_s
