"""The backend of a worker that holds users' stages and runs parts of graphs. All but `pack` runs in that worker."""

import pickle
import sys
from collections import OrderedDict
from time import perf_counter
from typing import Any

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.core.results import Result, State
from engine_plugin.frame import window
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.frame.policy import Grant
from engine_plugin.graph.execution.executor import SLICE_S, Block, Run, RunContext, Span, StageError, blame

_CACHED_PROGRAMS = 256
_IDLE_SLICE_S = 0.002
_YIELD_EVERY_S = 0.02
_SPANS_AT_ONCE = 2000


def pack(thing: object) -> bytes:
    import cloudpickle  # It copies what lives in the game's __main__, which a worker must not import.

    packed: bytes = cloudpickle.dumps(thing, pickle.HIGHEST_PROTOCOL)
    return packed


class StageLoader:
    def load(self, gate: FrameGate, threads: int) -> "StageBackend":
        return StageBackend(gate)


class StageBackend:
    def __init__(self, gate: FrameGate) -> None:
        self._gate = gate
        self._blocks: OrderedDict[int, Block] = OrderedDict()

    def run(self, task: Task) -> Steps:
        gate, kind = self._gate, SLICE_KINDS.index("node")
        results: list[Result] = []
        spans: list[Span] = []
        block, (arguments, options) = self._unpack(task.inputs)
        run = Run(block, arguments, RunContext(options=options), results.append, lambda _: None)
        need, yielded = SLICE_S, perf_counter()

        def background() -> bool:
            return task.background

        def give_up() -> bool:
            return task.cancelled or task.holds_up

        while True:
            need = max(need, SLICE_S if gate.frames_running else _IDLE_SLICE_S)
            if gate.wait(need, background, give_up) is not Grant.WAIT:
                run.trace = spans.append if gate.cells[window.TRACING] else None
                start = perf_counter()
                need = run.advance(need, need) or 0.0
                gate.charge(kind, start, perf_counter())
            for result in results:
                if result.state.terminal and result.state is not State.DONE:
                    yield Result(State.PENDING, {"spans": spans})
                    raise result.error or StageError("A stage cancelled its job.")
                outputs = {"packed": _pack_result(result), "spans": spans.copy()}
                spans.clear()
                if result.state is State.DONE:
                    return outputs
                yield Result(result.state, outputs)
            results.clear()
            if len(spans) > _SPANS_AT_ONCE or give_up() or perf_counter() - yielded > _YIELD_EVERY_S:
                yield Result(State.PENDING, {"spans": spans.copy()}) if spans else Pause.STEP
                spans.clear()
                yielded = perf_counter()

    def _unpack(self, inputs: dict[str, Any]) -> tuple[Block, Any]:
        """A block is kept, because it has learnt what its steps cost."""
        # The game's own folder comes last, where its files cannot shadow a library's.
        sys.path += [path for path in inputs["paths"] if path not in sys.path]
        try:
            block = self._blocks.pop(inputs["key"], None) or pickle.loads(inputs["program"])
            self._blocks[inputs["key"]] = block
            if len(self._blocks) > _CACHED_PROGRAMS:
                self._blocks.popitem(last=False)
            return block, pickle.loads(inputs["given"])
        except Exception as cause:
            raise blame("Importing a function or its input in the worker", cause) from None


def _pack_result(result: Result) -> bytes:
    try:
        return pack(result.outputs)
    except Exception as cause:
        raise StageError(f"A result cannot leave its worker ({cause}). Return plain data or arrays.") from None
