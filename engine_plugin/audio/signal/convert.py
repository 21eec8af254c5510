"""Files and chunks of any rate to the 16 kHz mono that speech models take. Never runs in the game."""

from collections.abc import Generator, Iterator

import numpy as np
import soxr

from engine_plugin.audio.signal import decode
from engine_plugin.audio.signal.levels import DcOffset, Loudness
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile, Samples

_NOTHING = np.zeros(0, np.float32)


class SpeechResampler:
    """Carries the resampler's state from chunk to chunk, so that their joins do not click."""

    def __init__(self, *, streaming: bool = True) -> None:
        self._streaming = streaming
        self._rate = SPEECH_RATE
        self._resampler: soxr.ResampleStream | None = None
        self._offset = DcOffset()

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
    """Read it all for its gain. A fault at its end then shows before the model has spent any time on it."""
    loudness, length = Loudness(), 0
    for block in decode.blocks(recording):
        loudness.add(block.samples, block.rate)
        length += len(block.samples)
        yield _NOTHING
    decode.check_not_empty(length)
    return loudness.gain
