"""Games to measure in, and the loop that runs them."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

import engine_plugin as ep

Work = Callable[[], int]
"""Computes a frame, and returns how many steps of simulation that held."""

GAMES: dict[str, tuple[float, float | None]] = {
    "10ms": (60, 10),
    "4ms": (60, 4),
    "14ms": (60, 14),
    "144fps": (144, 4),
    "sample": (60, None),
    "10ms-fixed": (60, 10),
}
"""Frames per second, and milliseconds of work."""


class Simulation:
    """Python and array work, for either a set processor time or a set number of steps.

    Processor time stops while the thread is preempted or waits for the GIL, so those lengthen the frame.
    It hides a slowdown from shared caches, which shows in the steps done instead. A set number of steps
    shows everything in the frame's length, including a cloud machine's own changes of speed.
    """

    def __init__(self, *, work_ms: float = math.inf, steps: float = math.inf) -> None:
        self._seconds, self._steps = work_ms / 1000, steps
        self._bodies = [[index * 0.1, 0.0, 1.0, 0.5] for index in range(4096)]
        self._particles = np.ones((256, 4096), np.float32)

    def __call__(self) -> int:
        end, step = time.thread_time() + self._seconds, 0
        while step < self._steps and (step % 4 or time.thread_time() < end):
            for body in self._bodies[step % 64 * 64 :][:64]:
                body[0] = (body[0] + body[2] * 0.016) % 100
                body[1] = math.sin(body[0]) * body[3]
            np.negative(self._particles[step % 256], out=self._particles[step % 256])
            step += 1
        return step


def steps_in_10ms() -> float:
    frames = Frames()
    run(Simulation(work_ms=10), 60, lambda: len(frames.steps) < 300, frames)
    return statistics.median(frames.steps)


def make(game: str, subtitle: Callable[[], str] = str, fixed_steps: float = 0) -> Work:
    if game == "10ms-fixed":
        return Simulation(steps=fixed_steps)
    if (work_ms := GAMES[game][1]) is not None:
        return Simulation(work_ms=work_ms)
    return sample("low", subtitle)


def sample(quality_name: str, subtitle: Callable[[], str] = str, *, moving: bool = False) -> Work:
    """The sample's opening view, with all three characters in it, under a conversation's HUD."""
    from sample_game import cards, display, hud, quality, renderer, world

    screen, village = display.Display(headless=True), world.World()
    scene, labels = renderer.Renderer(screen.context, village, quality.QUALITIES[quality_name]), hud.Hud(screen.context)

    def draw() -> int:
        village.update(1 / 60)
        village.player.yaw += moving * 0.002 * math.cos(village.age_s)
        scene.draw()
        labels.draw(village.quest, ((subtitle() or "…", cards.GOLD),), "Hold Space to speak.", (), 0.0)
        screen.finish_drawing()
        return 0

    return draw


@dataclass
class Frames:
    began: list[float] = field(default_factory=list)
    work_ms: list[float] = field(default_factory=list)
    hooks_ms: list[float] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    missed: list[bool] = field(default_factory=list)


def run(work: Work, fps: float, update: Callable[[], bool], frames: Frames, ai: ep.Engine | None = None) -> None:
    """Until `update` returns False. A frame that ends after its deadline is missed, even if it only woke late."""
    deadline, going = perf_counter(), True
    while going:
        deadline += 1 / fps
        began = perf_counter()
        if ai:
            ai.begin_frame()
        inside = perf_counter()
        going = update()
        frames.steps.append(work())
        worked = perf_counter()
        if ai:
            ai.end_frame()
        ended = perf_counter()
        frames.began.append(began)
        frames.work_ms.append((ended - began) * 1000)
        frames.hooks_ms.append((inside - began + ended - worked) * 1000)
        frames.missed.append(ended > deadline)
        deadline = max(deadline, ended)
        time.sleep(max(0, deadline - perf_counter()))


def sample_costs() -> None:
    """Print what a frame of the sample costs at each quality, with no inference."""
    for name, moving in (("low", False), ("low", True), ("medium", True), ("high", True)):
        work = sample(name, lambda: "Brom: A sword costs forty gold, and not a coin less.", moving=moving)
        work()  # The first frame compiles the shaders.
        ends = [perf_counter()]
        while ends[-1] - ends[0] < 2:
            work()
            ends.append(perf_counter())
        median, p99 = np.quantile(np.diff(ends) * 1000, (0.5, 0.99))
        state = "turning" if moving else "still"
        print(f"{name}, {state}: median {median:.1f} ms, p99 {p99:.1f} ms, {len(ends) - 1} frames")


if __name__ == "__main__":
    sample_costs()
