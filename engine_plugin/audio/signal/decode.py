"""A recording's samples, with a clear message for each way in which a file can be wrong. Never runs in the game."""

import io
from collections.abc import Iterator

import numpy as np
import soundfile

from engine_plugin.audio.signal import headers
from engine_plugin.core import limits
from engine_plugin.core.audio import MAX_CHANNELS, Audio, AudioFile, check_rate
from engine_plugin.core.errors import InputError

_UNKNOWN_FRAMES = 1 << 62
_CUT_OFF = "It is cut off: it ends before its header says that it does. Copy or record it again."


class _File(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile would seek after each read, which makes MP3 click, and fails in FLAC of unknown length."""
        return False


def blocks(recording: Audio | AudioFile) -> Iterator[Audio]:
    """A second at a time, so that a long file takes little memory and can be cancelled."""
    if isinstance(recording, Audio):
        for start in range(0, len(recording.samples), recording.rate):
            yield Audio(recording.samples[start : start + recording.rate], recording.rate)
        return
    if not recording.data:
        raise InputError(f"The audio file {recording.path} is empty. Record it again.")
    try:
        yield from _decode(recording.data)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"The audio file {recording.path} cannot be decoded ({error.error_string.strip().rstrip('.')}). "
            "It is cut off, damaged or in another format. Give a whole WAV, FLAC, Ogg or MP3 file."
        ) from None
    except InputError as error:
        raise type(error)(f"The audio file {recording.path} cannot be used. {error}") from None


def whole(recording: Audio | AudioFile) -> Audio:
    """All of a recorded line, at its own rate."""
    parts, length = [], 0
    for block in blocks(recording):
        parts.append(block.samples)
        length += len(block.samples)
        limits.PLAYED_LINE_S.check("The recording", length / block.rate)
    check_not_empty(length)
    return Audio(np.concatenate(parts), block.rate)


def check_not_empty(length: int) -> None:
    if not length:
        raise InputError("The recording is empty: it holds no samples. Record it again.")


def _decode(data: bytes) -> Iterator[Audio]:
    if headers.cut_off(data):
        raise InputError(_CUT_OFF)
    with _File(io.BytesIO(headers.with_length(data))) as file:
        rate, length = check_rate(file.samplerate), 0
        if file.channels > MAX_CHANNELS:
            raise InputError(f"It has {file.channels} channels. Mix it down to {MAX_CHANNELS} or fewer.")
        known = file.frames < _UNKNOWN_FRAMES and (file.format != "MP3" or headers.mp3_knows_its_length(data))
        promised = file.frames if known else 0
        while len(block := file.read(rate, dtype="float32")):
            length += len(block)
            limits.RECORDING_S.check("Its length", max(promised, length) / rate)
            yield Audio(block, rate)
    if length < promised - rate // 10:  # Encoders differ in how they count their padding.
        raise InputError(_CUT_OFF)
    check_not_empty(length)
