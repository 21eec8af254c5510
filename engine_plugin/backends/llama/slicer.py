"""Cuts llama.cpp's work on a batch into slices that fit the frame window.

llama.cpp offers each node of its graph to a callback. Answering "yes" ends a run of nodes there: the run
is computed, and the callback is called once more. That second call is where a slice waits for the window.
"""

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import llama_cpp as lib

from engine_plugin.backends.base import Task
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.frame.policy import Grant
from engine_plugin.system.openmp import OpenMpTeam

_SLICE_S = 0.0005
_FREE_RUNNING_SLICE_S = 0.005  # With no frames, slices only bound the time that a cancel takes.
_UNKNOWN_COST_S = 0.001
_SMOOTHING = 0.3

_ALWAYS_ABORT = lib.ggml_abort_callback(lambda _: True)
_NEVER_ABORT = lib.ggml_abort_callback()


class Slicer:
    def __init__(self, gate: FrameGate, team: OpenMpTeam) -> None:
        self._gate, self._team = gate, team
        self.context: Any = None
        self._seconds_per_node: dict[int, float] = {}
        """By batch size."""
        self._costs: dict[tuple[int, int], dict[int, float]] = {}
        """By batch size and stride, then by slice, as on the spare cores. Slices differ tenfold, but repeat."""
        self._task: Task | None = None
        self._stride = self._left = 1
        # Python runs for every node, over a thousand times a token. Declaring none of the callback's
        # arguments saves converting them; the order of the calls tells which is which.
        self._callback: Any = ctypes.CFUNCTYPE(ctypes.c_bool)(self._on_call)
        self.callback = ctypes.cast(self._callback, lib.ggml_backend_sched_eval_callback)

    @contextmanager
    def batch(self, task: Task, size: int, kind: str) -> Iterator[None]:
        """Wrap one call to llama.cpp. If the task is cancelled, that call is aborted within a slice."""
        wanted_s = _SLICE_S if self._gate.frames_running else _FREE_RUNNING_SLICE_S
        wanted_s = min(wanted_s, self._gate.budget_s / 8 or wanted_s)
        nodes = wanted_s / self._seconds_per_node.get(size, wanted_s / 4)
        # Powers of two keep the cut points, and so the learnt costs, stable.
        self._stride = self._left = 1 << max(0, int(nodes).bit_length() - 1)
        self._slices = self._costs.setdefault((size, self._stride), {})
        self._task, self._kind, self._index, self._total = task, SLICE_KINDS.index(kind), 0, 0.0
        self._admit(task)
        try:
            yield
        finally:
            self._finish_slice()
            self._task = None
            lib.llama_set_abort_callback(self.context, _NEVER_ABORT, ctypes.c_void_p())
            if self._index and not task.cancelled:
                seen = self._total / (self._index * self._stride)
                self._seconds_per_node[size] = _smoothed(self._seconds_per_node.get(size, seen), seen)

    def relative_cost(self, size: int) -> float:
        """Of a batch on the CPU, in single tokens. It is 0 until both have been timed."""
        return self._seconds_per_node.get(size, 0.0) / (self._seconds_per_node.get(1) or math.inf)

    def _on_call(self) -> bool:
        left = self._left
        if left:
            self._left = left - 1
            return left == 1
        self._left = self._stride
        if task := self._task:
            self._finish_slice()
            self._admit(task)
        return True  # False would skip the rest of the graph and still report success.

    def _admit(self, task: Task) -> None:
        cost = self._slices.get(self._index, _UNKNOWN_COST_S)
        grant = self._gate.wait(cost, lambda: task.background, lambda: task.cancelled)
        if grant is Grant.WAIT:
            lib.llama_set_abort_callback(self.context, _ALWAYS_ABORT, ctypes.c_void_p())
        if task.priority > 0:
            self._gate.note_reply()
        self._team.widen(grant is Grant.ALL_CORES)
        self._started = perf_counter()

    def _finish_slice(self) -> None:
        now = perf_counter()
        took = (now - self._started) * self._team.speed
        self._gate.charge(self._kind, self._started, now)
        self._slices[self._index] = _smoothed(self._slices.get(self._index, took), took)
        self._index += 1
        self._total += took


def _smoothed(known: float, seen: float) -> float:
    """A slice that the game preempted says little about the next one, so growth is limited."""
    return known + _SMOOTHING * (min(seen, 2 * known) - known)
