"""Takes the characters' voices out of what the microphone hears, with WebRTC's echo canceller."""

import threading
from collections import deque

import numpy as np
from pywebrtc_audio import EchoCanceller

from engine_plugin.audio.activity import EchoState
from engine_plugin.core.audio import SPEECH_RATE, Samples

_TAIL = SPEECH_RATE * 8 // 10  # How long after it is played a voice can still arrive: a wireless link, then the room.
_MOST_QUEUED = SPEECH_RATE
_TRIM_EVERY = SPEECH_RATE // 2
_SLACK = SPEECH_RATE // 50
_PLAYER_SHARE = 0.03  # Of the microphone's recent power. Less than this, after cancelling, is leftover echo.
_FALL = 0.7
_ECHO_BLOCKS = 20  # Of 30 ms. The loudest of the last so many that were played bounds the echo.
_LEARN_BLOCKS, _REMEMBER_BLOCKS = 20, 200
_AUDIBLE_POWER = 1e-4
_CLEARLY_LOUDER = 6.0
_HOLD_BLOCKS = 6


class _Coupling:
    """Learns how loud the echo gets, and so knows a sound that is too loud to be echo.

    The canceller alone mutes the player for seconds when there is no echo to lock on to, as with headphones.
    """

    def __init__(self) -> None:
        self._played: deque[float] = deque(maxlen=_ECHO_BLOCKS)
        self._ratios: deque[float] = deque(maxlen=_REMEMBER_BLOCKS)
        self._hold = 0

    def exceeded(self, heard_power: float, played_power: float) -> bool:
        self._played.append(played_power)
        loudest, ratios = max(self._played), self._ratios
        self._hold -= 1
        if len(ratios) >= _LEARN_BLOCKS:
            usual = sorted(ratios)[len(ratios) * 85 // 100]
            if heard_power > _CLEARLY_LOUDER * usual * max(loudest, _AUDIBLE_POWER):
                self._hold = _HOLD_BLOCKS
        if loudest > _AUDIBLE_POWER:
            ratios.append(heard_power / loudest)
        return self._hold > 0


class Echo:
    """`played` and `remove` are called by the two devices' threads."""

    def __init__(self) -> None:
        self.state = EchoState.NONE
        self._canceller = EchoCanceller(SPEECH_RATE)
        self._coupling = _Coupling()
        self._lock = threading.Lock()
        self._queued = np.zeros(0, np.float32)
        self._since_voice = _TAIL
        self._since_trim = 0
        self._least_queued = _MOST_QUEUED
        self._power = 0.0

    def played(self, samples: Samples) -> None:
        with self._lock:
            # A full queue means that nobody is recording.
            self._queued = np.concatenate([self._queued, samples]) if len(self._queued) < _MOST_QUEUED else samples

    def remove(self, heard: Samples) -> Samples:
        """Returns `heard` itself when no voice has been playing."""
        played = self._take(len(heard))
        self._since_voice = 0 if played.any() else self._since_voice + len(heard)
        if self._since_voice >= _TAIL:
            self.state = EchoState.NONE
            return heard
        rest: Samples = self._canceller.process(heard, played)
        self._power = max(_power(heard), _FALL * self._power)
        if self._coupling.exceeded(_power(heard), _power(played)):
            self.state = EchoState.MIXED
            return heard
        self.state = EchoState.MIXED if _power(rest) > _PLAYER_SHARE * self._power else EchoState.ONLY
        return rest

    def _take(self, count: int) -> Samples:
        """The canceller must see a sound before its echo, so a backlog that never drains is dropped."""
        with self._lock:
            taken, self._queued = self._queued[:count], self._queued[count:]
            self._least_queued = min(self._least_queued, len(self._queued))
            self._since_trim += count
            if self._since_trim >= _TRIM_EVERY:
                if self._least_queued > _SLACK:
                    self._queued = self._queued[self._least_queued :]
                self._since_trim, self._least_queued = 0, _MOST_QUEUED
        return taken if len(taken) == count else np.pad(taken, (0, count - len(taken)))


def _power(samples: Samples) -> float:
    return float(samples.dot(samples)) / max(1, len(samples))
