"""Frames and tokens on a shared graphics card, and shared buffers against the host path.

python -m benchmarks.gpu              on a card, under EGL; needs no network and no weights
python -m benchmarks.gpu --simulate   the same table from a simulated card
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import moderngl
import numpy as np

import engine_plugin as ep
from benchmarks import random_gguf
from benchmarks.simulated_card import Outcome, Scenario, simulate
from engine_plugin.frame import policy
from engine_plugin.profiler.text import table
from engine_plugin.system.opengl import current_context
from sample_game.display import Display

P99_RATIO, MISSED_POINTS, TOKEN_SHARE = 1.10, 0.2, 0.8

_SCENE_SHARE = 0.6
_VERTEX = """#version 330 core
void main() { gl_Position = vec4(vec2(gl_VertexID >> 1, gl_VertexID & 1) * 2.0 - 1.0, 0.0, 1.0); }"""
_FRAGMENT = """#version 330 core
uniform int steps;
out vec4 colour;
void main() {
    vec2 z = gl_FragCoord.xy * 0.01;
    for (int i = 0; i < steps; ++i) z = sin(z.yx * 1.7 + z);
    colour = vec4(z, 0.0, 1.0);
}"""
_DOUBLE = """extern "C" __global__ void twice(float* values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= 2.0f;
}"""


def report(runs: dict[str, Outcome], idle_rate: float, free_share: float) -> bool:
    """Print the table. True if the budgeted run meets every target."""
    none, ours, ideal = runs["none"], runs["budgeted"], idle_rate * free_share
    rows = [["inference", "p99 frame, ms", "x none", "missed, %", "tokens/s", "x ideal"]]
    for name, run in runs.items():
        rate = run.tokens / run.seconds
        figures = run.p99_ms, run.p99_ms / none.p99_ms, run.missed_percent, rate, rate / ideal
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    targets = {
        f"p99 at most {P99_RATIO:.2f} x none": ours.p99_ms <= P99_RATIO * none.p99_ms,
        f"missed within {MISSED_POINTS} points": ours.missed_percent <= none.missed_percent + MISSED_POINTS,
        f"tokens/s at least {TOKEN_SHARE} x ideal": ours.tokens / ours.seconds >= TOKEN_SHARE * ideal > 0,
    }
    print(
        *table(rows), f"Ideal: {idle_rate:.1f} tokens/s on the idle card x {free_share:.2f} of the frame free", sep="\n"
    )
    print("; ".join(f"{name}: {'met' if met else 'MISSED'}" for name, met in targets.items()), end="\n\n")
    return all(targets.values())


def simulated() -> None:
    for name, scenario in {
        "fences": Scenario(),
        "prediction from timer queries": Scenario(fences=False),
        "fences, 10 ms of Python before the GL work": Scenario(cpu_s=0.010),
        "fences, 144 fps": Scenario(fps=144),
        "fences, 165 fps": Scenario(fps=165),
        "fences, compute mode": Scenario(mode=policy.COMPUTE),
    }.items():
        print(f"SIMULATED, not measured: {name}")
        runs = {kind: simulate(scenario, kind) for kind in ("none", "budgeted", "unbudgeted")}
        report(runs, 1 / (scenario.layers * scenario.layer_s + scenario.launch_s), 1 - scenario.scene_share)


class Scene:
    """A full-screen shader, lengthened until it takes a set time on this card."""

    def __init__(self, context: moderngl.Context, seconds: float) -> None:
        current = current_context()
        assert current
        # It stands for the flip, which lets other threads run. moderngl's own would keep the GIL.
        self._finish = current.function("glFinish", None, blocks=True)
        self._program: Any = context.program(_VERTEX, _FRAGMENT)
        self._quad = context.vertex_array(self._program, [])
        steps = 1
        for _ in range(8):
            self._program["steps"] = steps
            steps = max(1, round(steps * min(8, seconds / _median_s(self._draw_and_wait, 5))))

    def play(self, ai: ep.Engine | None, period: float, seconds: float, outcome: Outcome) -> None:
        """A frame's time runs until the card has drawn it. Without `ai`, the engine hears of no frames."""
        start = due = perf_counter()
        while (began := perf_counter()) < start + seconds:
            if ai:
                ai.begin_frame()
            self.draw()
            if ai:
                ai.end_frame()
            self._finish()
            outcome.frame_s.append(perf_counter() - began)
            outcome.missed += outcome.frame_s[-1] > period
            due = max(due + period, perf_counter())
            time.sleep(max(0.0, due - perf_counter()))
        outcome.seconds += perf_counter() - start

    def draw(self) -> None:
        self._quad.render(moderngl.TRIANGLE_STRIP, vertices=4)

    def _draw_and_wait(self) -> None:
        self.draw()
        self._finish()


def frames(
    model: Path, device: str, fps: float, seconds: float, context: moderngl.Context, rounds: int = 4, tokens: int = 128
) -> bool:
    period, scene = 1 / fps, Scene(context, _SCENE_SHARE / fps)
    options = ep.GptOptions(max_tokens=tokens, temperature=0)
    runs = {name: Outcome() for name in ("none", "budgeted", "unbudgeted")}
    with ep.Engine(fps=fps) as ai:
        gpt = ai.create("gpt", model, device=device)
        gpt.evaluate(text="Hello", options=options)
        print(gpt.placement)
        start = perf_counter()
        idle_rate = gpt.evaluate(text="Hello", options=options)["tokens"] / (perf_counter() - start)

        def count(outcome: Outcome) -> Callable[[ep.Result], None]:
            def on_result(result: ep.Result) -> None:
                outcome.tokens += result.state is ep.State.PENDING  # Each of this model's tokens is a word.

            return on_result

        # The kinds take turns, so that a card which warms up or is disturbed treats them alike.
        for name, outcome in [*runs.items()] * rounds:
            paced = None if name == "unbudgeted" else ai
            if not paced:
                time.sleep(2 * policy.STALL_S)
            scene.play(paced, period, 10 * period, Outcome())
            replies = 0 if name == "none" else 2 + int(idle_rate * seconds / options.max_tokens)
            jobs = [gpt.submit(count(outcome), text="Hello", options=options) for _ in range(replies)]
            while True:
                scene.play(paced, period, seconds / rounds, outcome)
                # Tokens that no frame has collected. A frame would put the budget back on.
                while ai._callbacks.queue:
                    ai._callbacks.run()
                if outcome.tokens or all(job.done for job in jobs):  # A rate needs at least one token.
                    break
            for job in jobs:
                job.cancel()
            while not all(job.done for job in jobs):
                ai.begin_frame()
    return report(runs, idle_rate, 1 - statistics.median(runs["none"].frame_s) / period)


def sharing(context: moderngl.Context, sizes_mb: Sequence[int] = (1, 16, 64)) -> bool:
    """Double a GL buffer's floats with one kernel: in place, and with a round trip through the host."""
    rows, same = [["buffer, MB", "shared, ms", "host, ms", "equal"]], True
    with ep.Engine() as ai:
        twice = ai.gpu.kernel(_DOUBLE, "twice")
        for mb in sizes_mb:
            shared_s, host_s, equal = _both_paths(ai, context, twice, mb << 18)
            rows.append([str(mb), f"{shared_s * 1000:.3f}", f"{host_s * 1000:.3f}", str(equal)])
            same = same and equal
    print(*table(rows), sep="\n")
    return same


def _both_paths(ai: ep.Engine, context: moderngl.Context, twice: Any, count: int) -> tuple[float, float, bool]:
    values = np.random.default_rng(0).random(count, np.float32)
    ours, theirs = context.buffer(values), context.buffer(values)
    shared, staging = ai.gpu.share_buffer(ours, np.float32), ai.gpu.array(count)
    if not shared.zero_copy:
        raise ep.GpuError(f"The buffer is not shared on the card: {shared.reason}")

    def in_place() -> None:
        with shared.map() as array:
            twice.launch(count // 256, 256, array, count)
        ours.read(4)  # Waits until GL could draw from it.

    def through_host() -> None:
        staging.write(np.frombuffer(theirs.read(), np.float32))
        twice.launch(count // 256, 256, staging, count)
        theirs.write(staging.read())
        theirs.read(4)

    result = _median_s(in_place, 21), _median_s(through_host, 21), ours.read() == theirs.read() != values.tobytes()
    for resource in (shared, staging, ours, theirs):
        resource.release()
    return result


def _median_s(run: Callable[[], None], times: int) -> float:
    taken = []
    for _ in range(times):
        start = perf_counter()
        run()
        taken.append(perf_counter() - start)
    return statistics.median(taken)


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--device", default="cuda", help="for the model; sharing is timed only with cuda")
    parser.add_argument("--fps", type=float, default=60)
    parser.add_argument("--seconds", type=float, default=60, help="for each kind of inference")
    parser.add_argument("--tiny", action="store_true", help="a toy model, to check the benchmark itself")
    arguments = parser.parse_args()
    if arguments.simulate:
        simulated()
        return 0
    context = Display(headless=True).context
    print(context.info["GL_RENDERER"])
    try:
        equal = not arguments.device.startswith("cuda") or sharing(context)
        with tempfile.TemporaryDirectory() as folder:
            shape = random_gguf.TINY if arguments.tiny else random_gguf.REALISTIC
            model = random_gguf.write(Path(folder, "random.gguf"), shape)
            return int(not (frames(model, arguments.device, arguments.fps, arguments.seconds, context) and equal))
    except ep.Error as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
