"""A worker that holds users' stages and runs parts of graphs: both ends.

Whatever is the user's crosses as bytes, so what cannot be pickled or rebuilt fails its own job and no other.
"""

import pickle
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.core.errors import ClosedError, Error
from engine_plugin.core.results import Result, State
from engine_plugin.frame import window
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.frame.policy import Grant
from engine_plugin.graph.execution.calling import Deliver, Program, Relay
from engine_plugin.graph.execution.executor import SLICE_S, Block, Run, RunContext, Span, StageError, blame
from engine_plugin.graph.execution.invoking import StageCache, refuse_unpicklable
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.worker_runner import WorkerRunner

_CACHED_PROGRAMS = 256
_IDLE_SLICE_S = 0.002
_YIELD_EVERY_S = 0.02
_SPANS_AT_ONCE = 2000


def _pack(thing: object) -> bytes:
    import cloudpickle  # It copies what lives in the game's __main__, which a worker must not import.

    packed: bytes = cloudpickle.dumps(thing, pickle.HIGHEST_PROTOCOL)
    return packed


class WorkerSite:
    """Its process starts with the first job, and ends when the last stage or graph that uses it is closed."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name, self._runtime = name, runtime
        self.supervisor: WorkerRunner | None = None
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._closed = False

    def prepare(self, program: Program) -> None:
        try:
            program.packed = _pack(program.block)
        except Exception as cause:
            raise refuse_unpicklable(f"{program.name}, or something that it refers to,", cause) from None

    def start(self, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver) -> Relay:
        try:
            given = _pack((arguments, dict(context.options)))
        except Exception as cause:
            raise refuse_unpicklable(f"An input of {program.name}", cause) from None

        def receive(result: Result) -> None:
            if (spans := result.outputs.get("spans")) and (record := self._runtime.on_nodes):
                record(self.name, spans)
            if "packed" in result.outputs:
                try:
                    result = Result(result.state, pickle.loads(result.outputs["packed"]))
                except Exception as cause:
                    deliver(Result(State.FAILED, error=blame(f"Reading the result of {program.name}", cause)))
                    return
            elif not result.state.terminal:
                return
            deliver(result)

        supervisor = self.running()
        job = Relay(supervisor, context, receive)
        inputs = {"key": program.key, "program": program.packed, "given": given, "paths": list(sys.path)}
        supervisor.submit(job, inputs, None, context.priority, False)
        return job

    def running(self) -> WorkerRunner:
        """One stage that keeps crashing must not put the others out of use, so a worker that is down is replaced."""
        with self._lock:
            if self._closed:
                raise ClosedError("The engine is closed. Make a new Engine().")
            if not self.supervisor or self.supervisor.error:
                self._stop()
                self.supervisor = self._runtime.start_worker("stages", self.name, device="cpu", recipe=_Recipe())
            return self.supervisor

    def leave(self, user: object) -> None:
        with self._lock:
            self.users.discard(user)
            if not self.users:
                self._stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _stop(self) -> None:
        supervisor, self.supervisor = self.supervisor, None
        if supervisor:
            supervisor.close()


class _Recipe:
    def load(self, gate: FrameGate, threads: int) -> "_Backend":
        return _Backend(gate)


class _Backend:
    def __init__(self, gate: FrameGate) -> None:
        self._gate, self._shelf = gate, StageCache()
        self._blocks: OrderedDict[int, Block] = OrderedDict()

    def run(self, task: Task) -> Steps:
        gate, kind = self._gate, SLICE_KINDS.index("node")
        results: list[Result] = []
        spans: list[Span] = []
        block, (arguments, options) = self._unpack(task.inputs)
        run = Run(block, arguments, RunContext(options=options), results.append, lambda _: None, self._shelf)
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
        return _pack(result.outputs)
    except Exception as cause:
        error: Error = StageError(f"A result cannot leave its worker ({cause}). Return plain data or arrays.")
        raise error from None
