"""Knows a sound that is too loud to be echo, by learning how loud the echo gets. Pure.

The echo canceller alone mutes the player for seconds when there is no echo to lock on to, as with headphones.
"""

from collections import deque

import numpy as np

from engine_plugin.core.audio import Samples

# In blocks of 30 ms.
_ECHO_BLOCKS = 20  # The loudest of the last so many that were played bounds the echo.
_LEARN_BLOCKS, _REMEMBER_BLOCKS = 20, 200
_HOLD_BLOCKS = 6
_MATCH_BLOCKS = 4
_DOUBTED_EVERY = 8

_AUDIBLE_POWER = 1e-4
_CLEARLY_LOUDER = 6.0
_MATCH_PEAK = 9.0  # In standard deviations.
_FFT_SIZE = 16_384


class Coupling:
    def __init__(self) -> None:
        self._played: deque[Samples] = deque(maxlen=_ECHO_BLOCKS + _MATCH_BLOCKS)
        self._heard: deque[Samples] = deque(maxlen=_MATCH_BLOCKS)
        self._powers: deque[float] = deque(maxlen=_ECHO_BLOCKS)
        self._ratios: deque[float] = deque(maxlen=_REMEMBER_BLOCKS)
        self._hold = self._blocks = 0

    def exceeded(self, heard: Samples, played: Samples) -> bool:
        self._heard.append(heard.copy())
        self._played.append(played)
        self._powers.append(power(played))
        loudest, ratios = max(self._powers), self._ratios
        self._hold -= 1
        if len(ratios) >= _LEARN_BLOCKS:
            usual = sorted(ratios)[len(ratios) * 85 // 100]
            if power(heard) > _CLEARLY_LOUDER * usual * max(loudest, _AUDIBLE_POWER):
                self._hold = _HOLD_BLOCKS
                if self._is_our_own():  # The volume went up, or the headphones came out.
                    self._hold = 0
                    ratios.clear()
        # Learning freely from the player's voice would make each interruption harder than the last.
        self._blocks += 1
        if loudest > _AUDIBLE_POWER and (self._hold <= 0 or self._blocks % _DOUBTED_EVERY == 0):
            ratios.append(power(heard) / loudest)
        return self._hold > 0

    def _is_our_own(self) -> bool:
        """Whether the phases of what is heard line up, at some delay, with what was played."""
        heard, played = (np.concatenate(blocks) for blocks in (self._heard, self._played))
        cross = np.fft.rfft(played, _FFT_SIZE) * np.fft.rfft(heard * np.hanning(len(heard)), _FFT_SIZE).conj()
        match = np.fft.irfft(cross / (np.abs(cross) + 1e-9))
        return bool(np.abs(match[: len(played) - len(heard)]).max() > _MATCH_PEAK * match.std())


def power(samples: Samples) -> float:
    return float(samples.dot(samples)) / max(1, len(samples))
