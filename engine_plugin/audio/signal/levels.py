"""Undoes a recording's offset and its wrong volume, either of which hides speech from the detector. Pure."""

import heapq

import numpy as np

from engine_plugin.audio.signal.phrases import FRAME_S
from engine_plugin.core.audio import Samples

_LOUD_FRAMES = 5  # A click or a bump of the microphone fills fewer than these.
_QUIET, _USUAL, _OVER_FULL_SCALE = 0.03, 0.1, 2.0  # As the RMS of those frames.
_MOST_GAIN = 1000.0


class DcOffset:
    """Follows the mean of the last second or so, and takes it away."""

    def __init__(self) -> None:
        self._mean, self._seen = 0.0, 0

    def remove(self, samples: Samples, rate: int) -> Samples:
        if not (count := len(samples)):
            return samples
        mean = float(samples.mean(dtype=np.float64))
        before = self._mean if self._seen else mean
        self._seen = min(rate, self._seen + count)
        self._mean = before + (mean - before) * min(1.0, count / self._seen)
        return samples - np.linspace(before, self._mean, count, dtype=np.float32)  # A step would click.


class Loudness:
    def __init__(self) -> None:
        self._loudest: list[float] = []

    def add(self, samples: Samples, rate: int) -> None:
        size = round(FRAME_S * rate)
        frames = samples[: len(samples) // size * size].reshape(-1, size)
        levels = frames.std(axis=1, dtype=np.float64).tolist()
        self._loudest = heapq.nlargest(_LOUD_FRAMES, self._loudest + levels)

    @property
    def gain(self) -> float:
        """1 for an ordinary recording. Floats that were never scaled down from 16 bits get less."""
        level = min(self._loudest, default=0.0)
        return min(_MOST_GAIN, _USUAL / level) if level and not _QUIET <= level <= _OVER_FULL_SCALE else 1.0
