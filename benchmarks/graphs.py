"""What graphs cost: a node, a fused loop against the same loop written by hand, and a long loop's memory.

It exits with 1 if a target is missed. Run it with nothing else running: `python -m benchmarks.graphs`.
"""

import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper, numpy_helper

import engine_plugin as ep
from engine_plugin import graph as g

NODE_US, LOOP_RATIO, GROWTH_MB = 50, 1.1, 2
SITES = "thread", "game", "worker"
REPEATS = 15
FPS = 60

Row = tuple[str, bool]


def add_one(x: int) -> int:
    return x + 1


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def nodes(ai: ep.Engine) -> Iterator[Row]:
    """The whole job's time, shared out among its function calls. The loops' own steps are charged to those."""
    count = 2000
    for where in SITES:
        x = g.input("x")
        shapes = {
            "chain": functools.reduce(lambda value, _: g.apply(add_one, value), range(count), x),
            "fold": g.fold(lambda value, _: g.apply(add_one, value), range(count), x),
            "map": g.map(lambda item: g.apply(add_one, item), g.apply(range, x, count)),
        }
        costs = {}
        for name, value in shapes.items():
            job = functools.partial(ai.graph(y=value, where=where).evaluate, x=0)
            costs[name] = statistics.median(seconds(job) for _ in range(REPEATS)) / count * 1e6
        figures = ", ".join(f"{name} {cost:.1f}" for name, cost in costs.items())
        yield f"A node on {where}, µs: {figures}", max(costs.values()) < NODE_US


def save_network(path: Path, width: int, layers: int) -> Path:
    random = np.random.default_rng(0)
    weights = [(random.standard_normal((width, width)) / width**0.5).astype(np.float32) for _ in range(layers)]
    steps = []
    for at in range(layers):
        steps.append(helper.make_node("MatMul", [f"h{at}", f"w{at}"], [f"m{at}"]))
        steps.append(helper.make_node("Tanh", [f"m{at}"], ["noise" if at == layers - 1 else f"h{at + 1}"]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [16, width])] for name in ("h0", "noise")]
    named = [numpy_helper.from_array(one, f"w{at}") for at, one in enumerate(weights)]
    graph = helper.make_graph(steps, "network", ends[0], ends[1], named)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def schedule(latent: Any, noise: Any, step: int) -> Any:
    return latent * 0.99 - noise * (0.1 / (1 + step))


class ByHand:
    """The loop as one would write it without graphs. It is timed in the worker, so both get the same core."""

    def __init__(self, path: Path) -> None:
        from engine_plugin.backends.onnx import session

        self._session = session(str(path), 1, path)

    def __call__(self, latent: Any, passes: int) -> dict[str, Any]:
        start = time.perf_counter()
        for step in range(passes):
            latent = schedule(latent, self._session.run(None, {"h0": latent})[0], step)
        return {"latent": latent, "seconds": time.perf_counter() - start}


def in_frames(ai: ep.Engine, instance: ep.Instance, inputs: dict[str, Any]) -> tuple[float, int]:
    """The time until the last pass, and the frames that went by."""
    results: list[ep.Result] = []
    start, frames = time.perf_counter(), 0
    instance.submit(results.append, inputs)
    while not results:
        ai.begin_frame()
        ai.end_frame()
        time.sleep(1 / FPS)
        frames += 1
    return time.perf_counter() - start, frames


def fused(ai: ep.Engine, folder: Path, width: int, layers: int, *, target: bool) -> Iterator[Row]:
    path = save_network(folder / f"network{width}.onnx", width, layers)
    with ai.onnx(path, threads=1) as network, ai.stage(ByHand, path) as by_hand:
        steps = g.apply(range, g.input("passes"))
        loop = g.fold(lambda x, step: g.apply(schedule, x, network(h0=x)["noise"], step), steps, g.input("latent"))
        graph, inputs = (
            ai.graph(latent=loop, where="worker"),
            {"latent": np.ones((16, width), np.float32), "passes": 50},
        )
        np.testing.assert_array_equal(graph.evaluate(inputs)["latent"], by_hand.evaluate(inputs)["latent"])
        pass_s = by_hand.evaluate(inputs)["seconds"] / 50
        inputs["passes"] = passes = round(0.25 / pass_s)
        pairs = [(seconds(lambda: graph.evaluate(inputs)), by_hand.evaluate(inputs)["seconds"]) for _ in range(REPEATS)]
        ratio, pass_s = (statistics.median(one) for one in zip(*((a / b, b / passes) for a, b in pairs), strict=True))
        line = f"A fused loop of {pass_s * 1000:.2f} ms a pass: {ratio:.3f} x the hand-written loop"
        yield line + ("" if target else " (no target: it shows the fixed cost)"), ratio <= LOOP_RATIO or not target
        inputs["passes"] = passes = 8 * passes
        took, frames = in_frames(ai, graph, inputs)
        yield f"  at {FPS} fps: {took / passes / pass_s:.3f} x, and {passes / frames:.0f} passes a frame", True


def memory(ai: ep.Engine) -> Iterator[Row]:
    """Each pass makes 8 kB and emits it, so keeping them would take 800 MB."""

    def body(state: Any) -> Any:
        return {"n": state["n"] + 1, "data": state["data"] * 1.0, "sizes": g.apply(sample, state["n"], state["sizes"])}

    def sample(n: int, sizes: list[float]) -> list[float]:
        return [*sizes, psutil.Process().memory_info().rss / 2**20] if n % 10_000 == 9_999 else sizes

    for where in ("thread", "worker"):
        start = {"n": 0, "data": np.zeros(1024), "sizes": []}
        end = g.while_(lambda state: state["n"] < 100_000, body, start, where=where, partial=True)
        sizes = ai.graph(sizes=end["sizes"]).evaluate()["sizes"]
        growth = max(sizes) - sizes[0]
        yield f"From pass 10,000 to 100,000 on {where}: {growth:+.2f} MB, of {sizes[0]:.0f} MB", growth < GROWTH_MB


def main() -> None:
    missed = False
    with ep.Engine(fps=FPS) as ai, tempfile.TemporaryDirectory() as folder:
        loops = [fused(ai, Path(folder), *size, target=target) for *size, target in ((512, 8, True), (128, 4, False))]
        for part in (nodes(ai), *loops, memory(ai)):
            for line, met in part:
                print(line + ("" if met else "  MISSED"), flush=True)
                missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
