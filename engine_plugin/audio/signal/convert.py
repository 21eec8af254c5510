"""Files and chunks of any rate to the 16 kHz mono that speech models take. Never runs in the game.

A recording's offset and its wrong volume are undone too, as either hides speech from the detector.
"""

import heapq
from collections.abc import Generator, Iterator

import numpy as np
import soxr

from engine_plugin.audio.signal import decode
from engine_plugin.audio.signal.phrases import FRAME_S
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile, Samples

_NOTHING = np.zeros(0, np.float32)
_LOUD_FRAMES = 5  # A click or a bump of the microphone fills fewer than these.
_QUIET, _USUAL, _OVER_FULL_SCALE = 0.03, 0.1, 2.0  # As the RMS of those frames.
_MOST_GAIN = 1000.0


class SpeechResampler:
    """Carries the resampler's state from chunk to chunk, so that their joins do not click."""

    def __init__(self, *, streaming: bool = True) -> None:
        self._streaming = streaming
        self._rate = SPEECH_RATE
        self._resampler: soxr.ResampleStream | None = None
        self._offset = _DcOffset()

    def blocks(self, chunk: Audio | AudioFile) -> Iterator[Samples]:
        """About a second at a time. Some blocks are empty, as chances to cancel."""
        # A stream's volume is left alone: until the player speaks, all there is to turn up is the room.
        gain = 1.0 if self._streaming else (yield from _survey(chunk))
        for block in decode.blocks(chunk):
            if block.rate != self._rate:
                yield self.flush()
                self._rate = rate = block.rate
                self._resampler = None if rate == SPEECH_RATE else soxr.ResampleStream(rate, SPEECH_RATE, 1)
            samples = self._offset.remove(block.samples, block.rate) * np.float32(gain)
            yield self._resampler.resample_chunk(samples) if self._resampler else samples

    def flush(self) -> Samples:
        resampler, self._resampler, self._rate = self._resampler, None, SPEECH_RATE
        return resampler.resample_chunk(_NOTHING, last=True) if resampler else _NOTHING


def _survey(recording: Audio | AudioFile) -> Generator[Samples, None, float]:
    """Read it all for its gain. A fault at its end then shows before the model has spent any time on it.

    The gain is 1 for an ordinary recording. Floats that were never scaled down from 16 bits get less.
    """
    loudest, length = list[float](), 0
    for block in decode.blocks(recording):
        size = round(FRAME_S * block.rate)
        frames = block.samples[: len(block.samples) // size * size].reshape(-1, size)
        loudest = heapq.nlargest(_LOUD_FRAMES, loudest + frames.std(axis=1, dtype=np.float64).tolist())
        length += len(block.samples)
        yield _NOTHING
    decode.check_not_empty(length)
    level = min(loudest, default=0.0)
    return min(_MOST_GAIN, _USUAL / level) if level and not _QUIET <= level <= _OVER_FULL_SCALE else 1.0


class _DcOffset:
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
