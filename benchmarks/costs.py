"""What the plugin costs the game, and how well it keeps to a budget."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter, sleep
from typing import cast

import numpy as np

import engine_plugin as ep
from benchmarks import contenders, games
from engine_plugin.frame.stats import quantile
from engine_plugin.profiler import analysis, recording

_QUESTIONS = ("Tell me a long story about a river.", "Describe at length how a sword is made.", "Explain the tides.")
_FIRST_ENGINE = """
import time, engine_plugin as ep
start = time.perf_counter()
ep.Engine()
print((time.perf_counter() - start) * 1000)
"""


class _Empty:
    """A frame leaves the caches cold, and this shows what any two Python calls then cost."""

    fps = 60

    def begin_frame(self) -> None: ...

    def end_frame(self) -> None: ...


def overhead() -> Iterator[str]:
    starts = [float(subprocess.check_output([sys.executable, "-c", _FIRST_ENGINE])) for _ in range(5)]
    yield f"Engine(), first in a process: median {statistics.median(starts):.1f} ms, worst {max(starts):.1f} ms"
    with ep.Engine(asr=contenders.ASR, gpt=contenders.GPT) as ai, tempfile.TemporaryDirectory() as scratch:
        ai.npc(*contenders.CHARACTER)
        ai.wait_ready()
        start = perf_counter()
        for _ in range(100_000):
            ai.begin_frame()
            ai.end_frame()
        yield f"begin_frame + end_frame when idle, back to back: {(perf_counter() - start) * 10:.1f} µs"
        empty = _for_seconds(cast(ep.Engine, _Empty()), games.make("10ms"), 4).hooks_ms
        yield f"10ms: two empty methods in their place: p50 {1000 * statistics.median(empty):.1f} µs"
        for game in ("10ms", "sample"):
            work = games.make(game)
            _for_seconds(ai, work, 0.5)
            plain, recorded = [], []
            for _ in range(3):
                plain += _for_seconds(ai, work, 2).hooks_ms
                with ai.profile(Path(scratch, "profile.json")):
                    recorded += _for_seconds(ai, work, 2).hooks_ms
            p50, p99 = (1000 * quantile(sorted(plain), share) for share in (0.5, 0.99))
            extra = statistics.mean(recorded) - statistics.mean(plain)
            yield f"{game}: begin_frame + end_frame when idle: p50 {p50:.1f} µs, p99 {p99:.1f} µs"
            yield f"{game}: recording adds {extra * 1000:.0f} µs on average, {extra * 60 / 1000:.2%} of a frame"


def budget() -> Iterator[str]:
    """Prompts and replies run without a gap, so every frame has all the GPT work it may take."""
    work = games.make("10ms")
    with ep.Engine() as ai, tempfile.TemporaryDirectory() as scratch:
        gpt, path = ai.create("gpt", contenders.GPT), Path(scratch, "profile.json")
        ai.wait_ready()
        for ai.budget_ms in (2, 4, 8):
            jobs = [
                gpt.submit(lambda _: None, text=text, options=ep.GptOptions(max_tokens=24)) for text in _QUESTIONS * 4
            ]
            _for_seconds(ai, work, 1)
            with ai.profile(path):
                _for_seconds(ai, work, 25)
            for job in jobs:
                job.cancel()
            # The last slices were still on their way from the worker when the recording ended.
            used = analysis.frame_table(recording.load(path))["inference_ms"][:-30]
            mean, p95 = used.mean(), np.quantile(used, 0.95)
            yield f"budget_ms={ai.budget_ms:g}: GPT time per frame mean {mean:.2f} ms, p95 {p95:.2f} ms"


def throughput() -> Iterator[str]:
    """Tokens per second with no game."""
    llama = contenders.bare_llama(contenders.CORES)
    with ep.Engine() as ai:
        gpt = ai.create("gpt", contenders.GPT)

        def bare(text: str, count: int) -> int:
            request = {"messages": [{"role": "user", "content": text}], "max_tokens": count, "temperature": 0}
            return int(llama.create_chat_completion(**request)["usage"]["completion_tokens"])

        def plugin(text: str, count: int) -> int:
            return int(gpt.evaluate(text=text, options=ep.GptOptions(max_tokens=count, temperature=0))["tokens"])

        rates: dict[str, list[float]] = {"bare": [], "plugin": []}
        for text in _QUESTIONS * 3:
            for way in (bare, plugin):
                way(text, 1)
                start = perf_counter()
                rates[way.__name__].append(way(text, 40) / (perf_counter() - start))
                sleep(0.1)
    ratios = sorted(ours / theirs for ours, theirs in zip(rates["plugin"], rates["bare"], strict=True))
    yield (
        f"Tokens/s with no game: plugin {statistics.median(rates['plugin']):.1f}, llama-cpp-python "
        f"{statistics.median(rates['bare']):.1f}; ratio {statistics.median(ratios):.2f} "
        f"({ratios[0]:.2f}-{ratios[-1]:.2f})"
    )


def _for_seconds(ai: ep.Engine, work: games.Work, seconds: float) -> games.Frames:
    frames, end = games.Frames(), perf_counter() + seconds
    games.run(work, ai.fps, lambda: perf_counter() < end, frames, ai)
    return frames
