"""Frames and tokens on a shared graphics card: with no inference, with a plain thread, and with the plugin.

python -m benchmarks.gpu              on a card; needs no network and no weights
python -m benchmarks.gpu --simulate   the same table from a simulated card
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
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

P99_RATIO, TOKEN_SHARE = 1.10, 0.7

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


def report(runs: dict[str, Outcome]) -> bool:
    """Print the table. True if the plugin meets both targets."""
    none, thread, ours = runs["none"], runs["thread"], runs["plugin"]
    unthrottled = thread.tokens / thread.seconds
    rows = [["inference", "p99 frame, ms", "x none", "missed, %", "tokens/s", "x thread"]]
    for name, run in runs.items():
        rate = run.tokens / run.seconds
        figures = run.p99_ms, run.p99_ms / none.p99_ms, run.missed_percent, rate, rate / unthrottled
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    targets = {
        f"p99 at most {P99_RATIO:.2f} x none": ours.p99_ms <= P99_RATIO * none.p99_ms,
        f"tokens/s at least {TOKEN_SHARE} x thread": ours.tokens / ours.seconds >= TOKEN_SHARE * unthrottled,
    }
    print(*table(rows), sep="\n")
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
        kinds = {"none": "none", "thread": "unbudgeted", "plugin": "budgeted"}
        report({name: simulate(scenario, kind) for name, kind in kinds.items()})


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


class PlainThread:
    """The usual way: llama-cpp-python on a thread of the game's, with every layer on the card and nothing held back."""

    def __init__(self, model: Path, tokens: int) -> None:
        from llama_cpp import Llama

        self._llama, self._tokens = Llama(str(model), n_gpu_layers=-1, n_ctx=4096, verbose=False), tokens
        self._llama("Hello", max_tokens=2)

    @contextlib.contextmanager
    def writing(self, outcome: Outcome) -> Iterator[None]:
        stop = threading.Event()

        def write() -> None:
            while not stop.is_set():
                for _ in self._llama("Hello", max_tokens=self._tokens, temperature=0, stream=True):
                    if stop.is_set():
                        break
                    outcome.tokens += 1

        (thread := threading.Thread(target=write)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextlib.contextmanager
def _plugin_writing(ai: ep.Engine, gpt: ep.Instance, tokens: int, outcome: Outcome) -> Iterator[None]:
    """Two jobs at a time, so that the model never waits for the next."""
    options, jobs, running = ep.GptOptions(max_tokens=tokens, temperature=0), [], True

    def on_result(result: ep.Result) -> None:
        if result.error:
            sys.exit(str(result.error))
        if running:
            outcome.tokens += result.state is ep.State.PENDING  # Each of this model's tokens is a word.
            if result.state is ep.State.DONE:
                submit()

    def submit() -> None:
        jobs.append(gpt.submit(on_result, text="Hello", options=options))

    submit()
    submit()
    yield
    running = False
    for job in jobs:
        job.cancel()
    gpt.evaluate(text="Hello", options=ep.GptOptions(max_tokens=1))  # Once this is done, the card is idle.
    while not all(job.done for job in jobs):
        ai.begin_frame()


def frames(
    model: Path, device: str, fps: float, seconds: float, context: moderngl.Context, rounds: int = 4, tokens: int = 128
) -> bool:
    period, scene = 1 / fps, Scene(context, _SCENE_SHARE / fps)
    runs = {name: Outcome() for name in ("none", "thread", "plugin")}
    thread = PlainThread(model, tokens)
    with ep.Engine(fps=fps) as ai:
        gpt = ai.create("gpt", model, device=device)
        gpt.evaluate(text="Hello", options=ep.GptOptions(max_tokens=tokens, temperature=0))
        print(gpt.placement)
        # The kinds take turns, so that a card which warms up or is disturbed treats them alike.
        for name, outcome in [*runs.items()] * rounds:
            hooked = ai if name == "plugin" else None
            scene.play(hooked, period, 10 * period, Outcome())
            ways = {"thread": thread.writing(outcome), "plugin": _plugin_writing(ai, gpt, tokens, outcome)}
            with ways.get(name, contextlib.nullcontext()):
                scene.play(hooked, period, seconds / rounds, outcome)
                while name in ways and not outcome.tokens:  # A rate needs at least one token.
                    scene.play(hooked, period, period, outcome)
    return report(runs)


def sharing(context: moderngl.Context, sizes_mb: Sequence[int] = (1, 16, 64)) -> bool:
    """Double a GL buffer's floats with one kernel: in place, and with a round trip through the host."""
    rows, same = [["buffer, MB", "shared, ms", "host, ms", "equal"]], True
    with ep.Engine() as ai:
        if not ai.gpu.available:
            print(f"Sharing is not timed: {ai.gpu.reason}")
            return True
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
        print(f"The buffer is copied through the host: {shared.reason}")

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
    parser.add_argument("--device", default="gpu", help="for the plugin's model")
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
        equal = sharing(context)
        with tempfile.TemporaryDirectory() as folder:
            shape = random_gguf.TINY if arguments.tiny else random_gguf.REALISTIC
            model = random_gguf.write(Path(folder, "random.gguf"), shape)
            return int(not (frames(model, arguments.device, arguments.fps, arguments.seconds, context) and equal))
    except ep.Error as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
