"""Sound as it crosses the API."""

import os
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from engine_plugin.core import checks, files, limits
from engine_plugin.core.errors import InputError

Samples = npt.NDArray[np.float32]

SPEECH_RATE = 16_000
MAX_CHANNELS = 8
_CANCELLED_BELOW = 1 / 8  # Of the strongest channel's power. With one of two channels dead, the mix has a quarter.


class Audio:
    """Sound that goes to or comes from a model. It holds a copy of the samples, as mono float32 from -1 to 1.

    `samples` is an array of floats or of 8, 16 or 32-bit integers, shaped (frames,) or (frames, channels).
    """

    __slots__ = ("rate", "samples")

    def __init__(self, samples: npt.ArrayLike, rate: int) -> None:
        self.rate: int = check_rate(rate)
        """Samples per second, from 4,000 to 384,000."""
        self.samples: Samples = _mono(samples, self.rate)
        """A numpy array of float32, with the channels mixed into one."""

    @property
    def seconds(self) -> float:
        """How long it takes to play."""
        return len(self.samples) / self.rate

    def __repr__(self) -> str:
        return f"Audio({self.seconds:.2f} s at {self.rate} Hz)"


@dataclass(frozen=True)
class AudioFile:
    """A file's bytes. The game only reads them; decoding is left to the worker."""

    path: str
    data: bytes

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "AudioFile":
        file = files.absolute(path)
        return cls(str(file), files.read_bytes("audio file", file, limits.AUDIO_FILE_MB, pipes=True))


def check_rate(rate: object) -> int:
    return checks.integer("The sample rate", rate, 4_000, 384_000)


def _mono(samples: npt.ArrayLike, rate: int) -> Samples:
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise InputError(f"Audio samples must form a regular array: {error}") from None
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    if kind not in "fiu" or (kind != "f" and bits > 32):
        raise InputError(
            f"Audio samples must be floats or 8, 16 or 32-bit integers, not {array.dtype}. "
            "For raw 16-bit bytes use numpy.frombuffer(data, numpy.int16)."
        )
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 1 <= array.shape[1] <= MAX_CHANNELS):
        raise InputError(
            f"Audio samples must be shaped (frames,) or (frames, channels), not {array.shape}. "
            "If channels come first, pass samples.T."
        )
    limits.RECORDING_S.check("The audio", len(array) / rate)
    with np.errstate(all="ignore"):  # What overflows is refused below.
        result = array.astype(np.float32)
        if kind != "f":
            result = result / np.float32(2 ** (bits - 1)) - np.float32(kind == "u")
        mixed = result if result.ndim == 1 else _mix(result)
    if kind == "f" and not np.isfinite(mixed).all():
        raise InputError("The audio holds NaN or infinite samples. Check the code that produced it.")
    return mixed


def _mix(channels: Samples) -> Samples:
    """A balanced microphone in a stereo socket gives opposite channels, whose mean is silence."""
    mean: Samples = channels.mean(axis=1, dtype=np.float32)
    step = len(mean) // 4096 + 1
    if len(mean) and mean[::step].var() < _CANCELLED_BELOW * (powers := channels[::step].var(axis=0)).max():
        return channels[:, powers.argmax()].copy()
    return mean
