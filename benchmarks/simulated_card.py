"""A simulated graphics card that a game and a model take turns on, driven by the plugin's real policy.

Its figures show what the policy does under these assumptions, and say nothing of any real card.
"""

import random
import statistics
from collections import deque
from dataclasses import dataclass, field

from engine_plugin.frame import gpu_window, policy
from engine_plugin.frame.stats import quantile

_TICK_S = 0.00002
_POLL_S = 0.0003
_FIRST_FRAMES = 20  # Not measured: the policy is still learning.


@dataclass(frozen=True)
class Scenario:
    fps: float = 60
    scene_share: float = 0.6
    """Of the period, that a frame's GL work takes on an idle card."""
    cpu_s: float = 0.001
    """From `begin_frame` until the GL work is submitted."""
    jitter: float = 0.03
    layers: int = 28
    layer_s: float = 0.00018
    launch_s: float = 0.00004
    """The card idles this long at each cut."""
    quantum_s: float = 0.002
    """When both have work, each gets the card for this long."""
    switch_s: float = 0.00005
    fences: bool = True
    mode: policy.Mode = policy.BALANCE
    budget_s: float = 0.0
    frames: int = 600


@dataclass
class Outcome:
    frame_s: list[float] = field(default_factory=list)
    """From each `begin_frame` until the card has drawn that frame."""
    seconds: float = 0.0
    inference_s: float = 0.0
    tokens: float = 0.0
    missed: int = 0

    @property
    def p99_ms(self) -> float:
        return 1000 * quantile(sorted(self.frame_s), 0.99)

    @property
    def missed_percent(self) -> float:
        return 100 * self.missed / len(self.frame_s)


def simulate(scenario: Scenario, inference: str) -> Outcome:
    """`inference` is "none", "budgeted" or "unbudgeted"."""
    return _Simulation(scenario, inference).run()


class _Simulation:
    def __init__(self, scenario: Scenario, inference: str) -> None:
        self._is, self._inference = scenario, inference
        self._period = 1 / scenario.fps
        self._random = random.Random(1)
        self._outcome = Outcome()
        self._now = self._begin = self._next_begin = 1.0
        self._count = 0
        self._drawing: deque[list[float]] = deque()  # Began, submitted, work left, started.
        self._spans: deque[gpu_window.GpuSpan] = deque(maxlen=32)
        self._span = gpu_window.GpuSpan()
        self._opens = self._frame = self._seen = self._spent = 0.0
        self._gaps: deque[float] = deque(maxlen=9)
        self._slice_left = self._slice_start = self._ask_at = self._asked = 0.0
        self._layer_s: float | None = None
        self._step = 1
        self._owner, self._owned_since, self._busy_until = "", 0.0, 0.0

    def run(self) -> Outcome:
        while len(self._outcome.frame_s) < self._is.frames:
            if self._now >= self._next_begin and len(self._drawing) < 2:  # A driver queues only so many frames.
                self._begin_frame()
            if self._inference != "none" and self._slice_left <= 0 and self._now >= self._ask_at:
                self._ask()
            self._share_card()
            self._now += _TICK_S
            self._outcome.seconds += _TICK_S * (self._count >= _FIRST_FRAMES)
        return self._outcome

    def _begin_frame(self) -> None:
        scenario, now = self._is, self._now
        self._spent = policy.carried(self._spent, now - self._begin, policy.Rhythm(self._period, 0), scenario.budget_s)
        self._begin, self._next_begin = now, max(self._next_begin + self._period, now)
        work = scenario.scene_share * self._period * self._random.gauss(1, scenario.jitter)
        self._drawing.append([now, now + scenario.cpu_s, work, 0.0])
        if not scenario.fences:
            self._opens, self._frame = now + max(scenario.cpu_s, self._span.tail), now

    def _ask(self) -> None:
        scenario, now = self._is, self._now
        layer_s = self._layer_s or 0.001
        if self._inference == "unbudgeted":
            self._step = scenario.layers
        else:
            self._step = gpu_window.layers_per_slice(
                layer_s, gpu_window.slice_s(self._period, scenario.budget_s), self._step
            )
            gap = gpu_window.window(
                now=now,
                opens=self._opens,
                frame=self._frame,
                latest=self._begin,
                lead=self._span.lead,
                period=self._period,
            )
            if self._frame != self._seen:
                self._seen = self._frame
                self._gaps.append(gap.length)
            if not gpu_window.grant(
                now=now,
                gap=gap,
                slack=statistics.median(self._gaps) if self._gaps else self._period,
                period=self._period,
                cost=self._step * layer_s,
                spent=self._spent,
                waited=now - (self._asked or now),
                mode=scenario.mode,
                budget=scenario.budget_s,
            ):
                self._ask_at, self._asked = now + _POLL_S, self._asked or now
                return
        self._slice_left, self._slice_start, self._asked = self._step * scenario.layer_s, now, 0.0

    def _share_card(self) -> None:
        now = self._now
        wanting = ["gl"] * bool(self._drawing and self._drawing[0][1] <= now) + ["cuda"] * (self._slice_left > 0)
        others = [one for one in wanting if one != self._owner]
        if others and (self._owner not in wanting or now - self._owned_since > self._is.quantum_s):
            self._owner, self._owned_since, self._busy_until = others[0], now, now + self._is.switch_s
        if now >= self._busy_until and self._owner in wanting:
            self._draw() if self._owner == "gl" else self._infer()

    def _draw(self) -> None:
        frame, now = self._drawing[0], self._now
        frame[2], frame[3] = frame[2] - _TICK_S, frame[3] or now
        if frame[2] > 0:
            return
        began, submitted, _, started = self._drawing.popleft()
        self._spans.append(gpu_window.GpuSpan(started - began, now - began))
        self._span = gpu_window.learn(self._spans)
        if self._is.fences:
            self._opens, self._frame = now, began
        self._count += 1
        if self._count > _FIRST_FRAMES:
            self._outcome.frame_s.append(now - began)
            self._outcome.missed += now - submitted > self._period

    def _infer(self) -> None:
        self._slice_left -= _TICK_S
        if self._count >= _FIRST_FRAMES:
            self._outcome.inference_s += _TICK_S
            self._outcome.tokens += _TICK_S / (self._is.layers * self._is.layer_s)
        if self._slice_left <= 0:
            took = self._now - self._slice_start
            self._layer_s = gpu_window.smoothed(self._layer_s, took / self._step)
            self._spent += took
            self._ask_at = self._now + self._is.launch_s
