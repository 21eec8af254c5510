"""Chooses where each half of a Whisper pass runs, when the model is on a graphics card.

Neither the encoder nor the decoder can be cut. One that fits between two frames waits for a gap. One that
would cost a frame runs on the CPU instead, unless the card was asked for by name.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

import numpy as np

from engine_plugin.backends.base import Task
from engine_plugin.backends.whisper.recogniser import Recogniser
from engine_plugin.core.errors import GpuError
from engine_plugin.core.options import AsrOptions
from engine_plugin.frame import gpu_window, window
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.frame.policy import COMPUTE
from engine_plugin.gpu.placement import PlacementPlan

_TYPICAL_S = 5.0  # A spoken line with its padding.
_FIXED_S = {"encode": 5.0, "decode": 1.0}  # The cost that does not grow with the audio, as seconds of audio.
_TRIALS = 3


class DeviceRouter:
    def __init__(self, gate: FrameGate, plan: PlacementPlan, on_card: Recogniser) -> None:
        self.on_card = on_card
        self._gate, self._with_game, self._insist = gate, plan.with_game, plan.insist
        self.rates = {
            "encode": _best(lambda: on_card.encode(np.zeros(0, np.float32), _TYPICAL_S)) / _work("encode", _TYPICAL_S),
            "decode": _best(lambda: on_card.decode(on_card.silence, 0, AsrOptions())) / _work("decode", 0),
        }
        """Seconds on the card for each second of audio."""
        encode_s = self._cost("encode", _TYPICAL_S)
        if self.needs_cpu and encode_s > gate.cells[window.TARGET] / 2:
            raise GpuError(
                f"Whisper's encoder takes {encode_s * 1000:.0f} ms on the game's card, which would cost a frame"
            )

    @property
    def needs_cpu(self) -> bool:
        return self._with_game and not self._insist

    def takes(self, kind: str, seconds: float) -> bool:
        return not self.needs_cpu or self._gate.mode is COMPUTE or self._gate.card_has_room(self._cost(kind, seconds))

    @contextmanager
    def run(self, kind: str, seconds: float, task: Task) -> Iterator[None]:
        # The wait is inside, so that background slices of other models leave the gap to this.
        with self._gate.urgent(not task.background):
            cost = self._cost(kind, seconds)
            self._gate.wait_for_card(cost, self._with_game, lambda: task.background, lambda: False)
            start = perf_counter()
            yield
            end = perf_counter()
        self._gate.charge(SLICE_KINDS.index(kind), start, end)
        self.rates[kind] = gpu_window.smoothed(self.rates[kind], (end - start) / _work(kind, seconds))

    def _cost(self, kind: str, seconds: float) -> float:
        return self.rates[kind] * _work(kind, seconds)


def _work(kind: str, seconds: float) -> float:
    return seconds + _FIXED_S[kind]


def _best(run: Callable[[], object]) -> float:
    """The first run sets up buffers, and any may share the card with a frame."""
    times = []
    for _ in range(_TRIALS):
        start = perf_counter()
        run()
        times.append(perf_counter() - start)
    return min(times)
