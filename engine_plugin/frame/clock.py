"""The game's side of the frame window. It runs every frame, so it only records: workers do the learning."""

import time
from time import perf_counter

from engine_plugin.core import checks
from engine_plugin.frame import window
from engine_plugin.frame.policy import LATE, MODES, PACED_FRAMES, PACED_JITTER, PACED_WITHIN, STALL_S
from engine_plugin.frame.window import BEGIN, END, RING, RING_FRAMES
from engine_plugin.system.memory import SharedMemory

_MODE_NAMES = [mode.name for mode in MODES]
_MAX_SLEEP_S = 0.05


class FrameClock:
    def __init__(self, fps: float, mode: str, budget_ms: float | None) -> None:
        self.memory = SharedMemory(window.SIZE)
        self.cells = window.cells(self.memory.buffer)
        self.frames = 0
        self.missed = 0
        self.give_up = 0.0
        """The share of its time that the game's thread sleeps, so that starved workers reach their floor."""
        self.given_up_s = 0.0
        self.began = 0.0
        self._ended = 0.0
        try:
            self.fps, self.mode, self.budget_ms = fps, mode, budget_ms
        except Exception:
            self.memory.close()
            raise

    def begin(self) -> None:
        before = self.began
        self.began = self.cells[BEGIN] = now = perf_counter()
        if self._late < now - before < STALL_S and self._ended - before <= self._period:
            self.missed += 1

    def end(self) -> None:
        cells, began = self.cells, self.began
        if self._ended > began or not began:
            return
        self._ended = cells[END] = now = perf_counter()
        index = RING + 2 * (self.frames % RING_FRAMES)
        cells[index + 1] = now
        cells[index] = began
        self.frames += 1
        if now - began > self._period and not self._waited_for_vsync(now):
            self.missed += 1
        if share := self.give_up:
            time.sleep(min(_MAX_SLEEP_S, (now - began) * share / (1 - share)))
            self.given_up_s += perf_counter() - now

    def _waited_for_vsync(self, now: float) -> bool:
        if self.frames <= PACED_FRAMES or now - self.began > self._late:
            return False
        earlier = self.cells[RING + 2 * ((self.frames - 1 - PACED_FRAMES) % RING_FRAMES) + 1]
        return now - earlier <= (PACED_FRAMES * PACED_WITHIN + PACED_JITTER) * self._period

    @property
    def fps(self) -> float:
        return self._fps

    @fps.setter
    def fps(self, value: float) -> None:
        self._fps = checks.number("fps", value, 1, 10_000)
        self._period = 1 / self._fps
        self._late = LATE * self._period
        if self.cells[window.TARGET] != self._period:
            self.cells[window.TARGET], self.cells[window.TARGET_SINCE] = self._period, perf_counter()

    @property
    def mode(self) -> str:
        return _MODE_NAMES[int(self.cells[window.MODE])]

    @mode.setter
    def mode(self, value: str) -> None:
        self.cells[window.MODE] = float(_MODE_NAMES.index(checks.choice("mode", value, _MODE_NAMES)))

    @property
    def budget_ms(self) -> float | None:
        return self._budget_ms

    @budget_ms.setter
    def budget_ms(self, value: float | None) -> None:
        self._budget_ms = None if value is None else checks.number("budget_ms (or None)", value, 0.1)
        self.cells[window.BUDGET] = (self._budget_ms or 0.0) / 1000
