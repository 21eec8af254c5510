"""Mouth shapes for a recording, from its sound alone. Pure.

Loudness says when the mouth is open, and the balance of five bands says roughly how: the first formant
rises as the jaw drops, the second as the lips spread, and hiss is a sibilant. Each is judged against the
recording's own average, which cancels the voice and the microphone.
"""

import re

import numpy as np
import numpy.typing as npt
import soxr

from engine_plugin.audio.signal import visemes
from engine_plugin.core.audio import SPEECH_RATE, Audio
from engine_plugin.core.clip import MOUTH_RATE, Clip, Word

_HOP = SPEECH_RATE // MOUTH_RATE
_WINDOW = 3 * _HOP
_BANDS_HZ = ((80, 450), (550, 1000), (1000, 1700), (1700, 3200), (4000, 8000))
_SILENT_BELOW_DB, _CONSONANT_BELOW_DB = -35, -14
_FLOOR = 1e-4  # Below this power in a window, a recording is silent however quiet its loudest part is.
_SHORTEST_PAUSE = 10  # Windows. A shorter silence is a stop consonant.


def analyse(audio: Audio, text: str) -> Clip:
    names = _name_windows(_band_powers(audio))
    timed = visemes.merged((name, 1 / MOUTH_RATE) for name in names)
    return Clip(audio, _spread(text, names != "sil"), timed, visemes.mouth(timed))


def _band_powers(audio: Audio) -> npt.NDArray[np.float64]:
    samples = soxr.resample(audio.samples, audio.rate, SPEECH_RATE)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (_HOP, 2 * _HOP)), _WINDOW)[::_HOP]
    power = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW).astype(np.float32))) ** 2
    hertz = np.fft.rfftfreq(_WINDOW, 1 / SPEECH_RATE)
    return np.stack([power[:, (low <= hertz) & (hertz < high)].sum(1) + 1e-12 for low, high in _BANDS_HZ], 1)


def _name_windows(powers: npt.NDArray[np.float64]) -> npt.NDArray[np.str_]:
    total = powers.sum(1)
    level = 10 * np.log10(total / np.quantile(total, 0.95))
    silent = (level < _SILENT_BELOW_DB) | (total < _FLOOR)
    hiss = powers[:, 4] > 0.3 * total
    vowel = ~silent & ~hiss & (level > _CONSONANT_BELOW_DB)
    bands = 10 * np.log10(powers)
    low, first, middle, second, _ = (bands - (np.median(bands[vowel], 0) if vowel.any() else 0)).T
    jaw, spread = (first + middle) / 2 - low, second - np.maximum(first, middle)
    pause = np.convolve(silent, np.ones(_SHORTEST_PAUSE), "full")[: len(silent)] >= _SHORTEST_PAUSE
    pause = np.convolve(pause[::-1], np.ones(_SHORTEST_PAUSE), "full")[: len(silent)][::-1] > 0
    rules = {
        "sil": pause | silent.all(),
        "PP": silent,
        "SS": hiss,
        "DD": ~vowel,
        "oh": (spread < -9) & (jaw > -3),
        "ou": spread < -9,
        "aa": jaw > 3,
        "E": jaw > -4,
        "ih": spread > 4,
    }
    return np.select(list(rules.values()), list(rules), "nn")


def _spread(text: str, sounding: npt.NDArray[np.bool_]) -> list[Word]:
    """Share the time in which there is sound among the words, by their length."""
    times = np.flatnonzero(sounding) / MOUTH_RATE if sounding.any() else np.zeros(1)
    return [
        Word(word[0], float(times[len(times) * word.start() // len(text)])) for word in re.finditer(r"\s*\S+", text)
    ]
