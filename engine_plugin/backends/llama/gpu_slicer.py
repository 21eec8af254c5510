"""Cuts llama.cpp's work into slices when some or all of the layers are on a graphics card.

On the card, cuts fall only at the ends of layers. A cut elsewhere would break up kernels that llama.cpp
fuses, and one that moved would make it record its CUDA graphs again. llama.cpp waits for the card at
each cut, so the clock measures a slice. The first layers, if they are on the CPU, are cut as usual.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

import llama_cpp as lib

from engine_plugin.backends.base import Task
from engine_plugin.backends.llama import ggml
from engine_plugin.backends.llama.slicer import Slicer
from engine_plugin.frame import gpu_window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.frame.window import TARGET
from engine_plugin.gpu.placement import PlacementPlan
from engine_plugin.system.openmp import OpenMpTeam

_LAYER_END = b"l_out-"
_UNKNOWN_LAYER_S = 0.001
_FREE_RUNNING_SLICE_S = 0.02
_MAX_UNNAMED_NODES = 256  # Some graphs have no layers to find, such as the one that shifts the cache.


class GpuSlicer(Slicer):
    def __init__(self, gate: FrameGate, team: OpenMpTeam, plan: PlacementPlan) -> None:
        super().__init__(gate, team)
        self._with_game = plan.with_game
        self._first, self._output = plan.total_layers - plan.layers, plan.total_layers - 1
        self.layer_s: dict[int, float] = {}
        """By batch size."""
        self._output_s: float | None = None
        self._layers_per_slice: dict[int, int] = {}
        self._nodes_per_layer: dict[int, int] = {}
        self._on_card = self._running = False
        self._skip = 0
        self._name_of = ggml.function("ggml_get_name")
        self._callback = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_bool)(self._on_node)
        self.callback = ctypes.cast(self._callback, lib.ggml_backend_sched_eval_callback)

    @contextmanager
    def batch(self, task: Task, size: int, kind: str) -> Iterator[None]:
        """A card cannot abort, so a cancelled batch that has reached it runs to its end, still between frames."""
        self._size, self._layer, self._ended, self._since_end = size, self._first, -1, 0
        self._on_card, self._shortest = not self._first, 0
        self._choose_cuts()
        with super().batch(task, size, kind):
            yield
        if self._shortest:
            self._nodes_per_layer.setdefault(size, self._shortest)

    def _choose_cuts(self) -> None:
        paced = self._gate.frames_running and (self._with_game or self._gate.budget_s)
        wanted_s = gpu_window.slice_s(self._gate.cells[TARGET], self._gate.budget_s) if paced else _FREE_RUNNING_SLICE_S
        before = self._layers_per_slice.get(self._size, 1)
        self._layers_per_slice[self._size] = gpu_window.layers_per_slice(self._layer_cost(), wanted_s, before)

    def _layer_cost(self) -> float:
        """A size not yet seen costs at most what a larger one does."""
        larger = [size for size in self.layer_s if size >= self._size]
        return self.layer_s[min(larger)] if larger else _UNKNOWN_LAYER_S

    def _on_node(self, node: int, asking: bool) -> bool:
        if self._skip:  # Reading a name costs as much as the call itself, so nodes inside a slice are only counted.
            self._skip -= 1
            return False
        if not (task := self._task):
            return not asking
        if not asking:
            self._left = self._stride
            self._finish_slice()
            self._on_card = self._on_card or self._ended + 1 >= self._first
            self._admit(task)
            return True
        if not self._running:
            self._admit_on_card(task)
        self._since_end += 1
        if (name := self._name_of(node)).startswith(_LAYER_END) and name[len(_LAYER_END) :].isdigit():
            if self._ended >= 0:  # The first layer's count includes what comes before it.
                self._shortest = min(self._shortest or self._since_end, self._since_end)
            self._ended, self._since_end = int(name[len(_LAYER_END) :]), 0
            if self._ended + 1 >= (self._next_cut if self._on_card else self._first):
                return True
        if self._on_card:
            return self._since_end > 0 and self._since_end % _MAX_UNNAMED_NODES == 0
        self._left -= 1
        return not self._left

    def _admit(self, task: Task) -> None:
        if self._on_card:
            # Wait for the next node. Before the first, llama.cpp builds its graph, which needs no window.
            self._running = False
        else:
            super()._admit(task)
            self._running = True

    def _admit_on_card(self, task: Task) -> None:
        step = self._layers_per_slice[self._size]
        self._layer = max(self._layer, self._ended + 1)
        self._next_cut = min(self._output, self._layer + step) if self._layer < self._output else self._output + 1
        count = self._next_cut - self._layer
        if self._layer < self._output:
            cost = count * self._layer_cost()
            self._skip = max(0, count * self._nodes_per_layer.get(self._size, 0) - 2)
        else:
            cost = self._output_s or _UNKNOWN_LAYER_S
        self._gate.wait_for_card(cost, self._with_game, lambda: task.background and not task.cancelled, lambda: False)
        self._running, self._started = True, perf_counter()

    def _finish_slice(self) -> None:
        self._skip = 0
        if not self._on_card:
            super()._finish_slice()
        elif self._running:
            self._running, now = False, perf_counter()
            self._gate.charge(self._kind, self._started, now)
            took, count = now - self._started, self._ended + 1 - self._layer
            if count > 0:
                self.layer_s[self._size] = gpu_window.smoothed(self.layer_s.get(self._size), took / count)
            elif self._layer == self._output and self._size == 1:  # A prompt's batches mostly skip the output.
                self._output_s = gpu_window.smoothed(self._output_s, took)
