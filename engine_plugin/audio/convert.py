"""Files and chunks of any rate to the 16 kHz mono that speech models take. Never runs in the game."""

import io
from collections.abc import Iterator

import numpy as np
import soundfile
import soxr

from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile, Samples
from engine_plugin.core.errors import InputError

MAX_LINE_S = 300

_NOTHING = np.zeros(0, np.float32)


class Converter:
    """Carries the resampler's state from chunk to chunk, so that their joins do not click."""

    def __init__(self) -> None:
        self._rate = SPEECH_RATE
        self._resampler: soxr.ResampleStream | None = None

    def blocks(self, chunk: Audio | AudioFile) -> Iterator[Samples]:
        """About a second at a time, so that a long file takes little memory and can be cancelled."""
        for samples, rate in _blocks(chunk):
            if rate != self._rate:
                yield self.flush()
                self._rate = rate
                self._resampler = None if rate == SPEECH_RATE else soxr.ResampleStream(rate, SPEECH_RATE, 1)
            yield self._resampler.resample_chunk(samples) if self._resampler else samples

    def flush(self) -> Samples:
        resampler, self._resampler, self._rate = self._resampler, None, SPEECH_RATE
        return resampler.resample_chunk(_NOTHING, last=True) if resampler else _NOTHING


def whole(recording: Audio | AudioFile) -> Audio:
    """All of a recorded line, at its own rate."""
    parts, rate, length = [], SPEECH_RATE, 0
    for samples, rate in _blocks(recording):
        parts.append(samples)
        length += len(samples)
        if length > MAX_LINE_S * rate:
            raise InputError(f"The recording is longer than {MAX_LINE_S} s. Split it into lines.")
    if not length:
        raise InputError("The recording holds no samples. Record it again.")
    return Audio(np.concatenate(parts), rate)


def _blocks(chunk: Audio | AudioFile) -> Iterator[tuple[Samples, int]]:
    if isinstance(chunk, Audio):
        for start in range(0, len(chunk.samples), chunk.rate):
            yield chunk.samples[start : start + chunk.rate], chunk.rate
        return
    if not chunk.data:
        raise InputError(f"The audio file {chunk.path} is empty. Record it again.")
    try:
        with soundfile.SoundFile(io.BytesIO(chunk.data)) as file:
            while len(block := file.read(file.samplerate, dtype="float32")):
                yield Audio(block, file.samplerate).samples, file.samplerate
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"The audio file {chunk.path} cannot be decoded ({error.error_string.strip()}) "
            "Give a whole WAV, FLAC, Ogg or MP3 file."
        ) from None
    except InputError as error:
        raise InputError(f"{chunk.path}: {error}") from None
