"""Takes the characters' voices out of what the microphone hears, with WebRTC's echo canceller."""

import threading

import numpy as np
from pywebrtc_audio import EchoCanceller

from engine_plugin.audio.process.activity import EchoState
from engine_plugin.audio.process.path_loss import EchoPathLoss, power
from engine_plugin.core.audio import SPEECH_RATE, Samples

_TAIL = SPEECH_RATE * 8 // 10  # How long after it is played a voice can still arrive: a wireless link, then the room.
_MOST_QUEUED = SPEECH_RATE
_TRIM_EVERY = SPEECH_RATE // 4
_SLACK = SPEECH_RATE // 50
_PLAYER_SHARE = 0.03  # Of the microphone's recent power. Less than this, after cancelling, is leftover echo.
_FALL = 0.7
_FAINT_POWER = 1e-6
_MOSTLY_ECHO, _SURELY_ECHO = 0.6, 0.9  # A player's vowel can reach the first by chance, but seldom.


class EchoRemover:
    """`played` and `remove` are called by the two devices' threads."""

    def __init__(self) -> None:
        self.state = EchoState.NONE
        self._canceller = EchoCanceller(SPEECH_RATE)
        self._coupling = EchoPathLoss()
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

    def restart(self) -> None:
        """For a new microphone or speaker. What was played before is not heard, and would teach that none echoes."""
        with self._lock:
            self._queued, self._coupling = self._queued[:0], EchoPathLoss()

    def remove(self, heard: Samples) -> Samples:
        """Returns `heard` itself when no voice has been playing."""
        played = self._take(len(heard))
        self._since_voice = 0 if played.any() else self._since_voice + len(heard)
        if self._since_voice >= _TAIL:
            self.state = EchoState.NONE
            return heard
        rest: Samples = self._canceller.process(heard, played)
        self._power = max(power(heard), _FALL * self._power)
        too_loud = self._coupling.exceeded(heard, played)
        kept = heard if too_loud else rest
        # Each hiccup of the speakers on a busy machine moves the echo, and the canceller then passes whole syllables.
        if power(kept) > _FAINT_POWER and self._coupling.likeness() > (_SURELY_ECHO if too_loud else _MOSTLY_ECHO):
            self.state = EchoState.ONLY
            return np.zeros_like(heard)
        player = not self._coupling.doubtful if too_loud else power(rest) > _PLAYER_SHARE * self._power
        self.state = EchoState.MIXED if player else EchoState.ONLY
        return kept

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
