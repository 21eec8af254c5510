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
_MATCH_BLOCKS, _LIKENESS_BLOCKS = 4, 2
_DELAY_BLOCKS = 12
_LATEST_DELAYS, _DOUBTFUL_DELAYS = 5, 3  # Of the last so many, so many that agree cast doubt.
_DOUBTED_EVERY = 8

AUDIBLE_POWER = 1e-4
_CLEARLY_LOUDER = 6.0
_SAME_DELAY = 2  # Samples.
_FFT_SIZE = 16_384


class EchoPathLoss:
    def __init__(self) -> None:
        self._played: deque[Samples] = deque(maxlen=_ECHO_BLOCKS + _MATCH_BLOCKS)
        self._heard: deque[Samples] = deque(maxlen=_MATCH_BLOCKS)
        self._powers: deque[float] = deque(maxlen=_ECHO_BLOCKS)
        self._ratios: deque[float] = deque(maxlen=_REMEMBER_BLOCKS)
        self._delays: deque[int | None] = deque(maxlen=_DELAY_BLOCKS)
        self._hold = self._blocks = 0
        self.doubtful = False
        """The sound that is too loud may yet turn out to be echo."""

    def exceeded(self, heard: Samples, played: Samples) -> bool:
        self._heard.append(heard.copy())
        self._played.append(played)
        self._powers.append(power(played))
        loudest, ratios = max(self._powers), self._ratios
        self._hold -= 1
        delay = None
        if len(ratios) >= _LEARN_BLOCKS:
            usual = sorted(ratios)[len(ratios) * 85 // 100]
            if power(heard) > _CLEARLY_LOUDER * usual * max(loudest, AUDIBLE_POWER):
                self._hold, delay = _HOLD_BLOCKS, self._best_delay()
        self._delays.append(delay)
        # Any two voices line up by chance, but only echo does so at one delay in windows that do not overlap.
        delays = [delay for delay in self._delays if delay is not None]
        self.doubtful = _most_agreeing(delays[-_LATEST_DELAYS:]) >= _DOUBTFUL_DELAYS
        if _most_agreeing(delays) > _MATCH_BLOCKS:  # The volume went up, or the headphones came out.
            self._hold = 0
            self._delays.clear()
            ratios.clear()
        # Learning freely from the player's voice would make each interruption harder than the last.
        self._blocks += 1
        if loudest > AUDIBLE_POWER and (self._hold <= 0 or self._blocks % _DOUBTED_EVERY == 0):
            ratios.append(power(heard) / loudest)
        return self._hold > 0

    def likeness(self) -> float:
        """The share of the latest sound's power that is a plain copy of something played, at whatever delay."""
        heard, played = np.concatenate([*self._heard][-_LIKENESS_BLOCKS:]), np.concatenate(self._played)
        cross = np.fft.irfft(np.fft.rfft(played, _FFT_SIZE) * np.fft.rfft(heard, _FFT_SIZE).conj())
        running = np.cumsum(np.square(np.pad(played, (1, 0)), dtype=float))
        energies = running[len(heard) :] - running[: -len(heard)]
        return float(np.max(cross[: len(energies)] ** 2 / (energies + 1e-6)) / (heard.dot(heard) + 1e-9))

    def _best_delay(self) -> int | None:
        """Where the phases of what is heard line up best with what was played."""
        heard, played = (np.concatenate(blocks) for blocks in (self._heard, self._played))
        cross = np.fft.rfft(played, _FFT_SIZE) * np.fft.rfft(heard * np.hanning(len(heard)), _FFT_SIZE).conj()
        match = np.abs(np.fft.irfft(cross / (np.abs(cross) + 1e-9))[: len(played) - len(heard)])
        return int(match.argmax()) if match.any() else None


def _most_agreeing(delays: list[int]) -> int:
    return max((sum(abs(one - other) <= _SAME_DELAY for other in delays) for one in delays), default=0)


def power(samples: Samples) -> float:
    return float(samples.dot(samples)) / max(1, len(samples))
