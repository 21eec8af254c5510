"""A stand-in for the sound process, behind the real microphone and speaker."""

import math
from typing import Any

from engine_plugin.audio.game.link import SoundLink
from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.audio.signal import decode, lipsync
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, InputError
from engine_plugin.testing.clock import Clock
from engine_plugin.testing.runners import SPOKEN_WORD_S

_DEVICE = "scripted"
_SPEAKING_LEVEL = 0.7


class ScriptedSound(SoundLink):
    def __init__(self, clock: Clock, audio: AudioSystem) -> None:
        super().__init__(*audio.link._memory)
        self.receivers = audio.link.receivers
        audio.link = audio.input.link = audio.output.link = self
        self._clock, self._input = clock, audio.input
        self._speech_ends = 0.0
        self._announced = False

    def player_speaks(self, text: str) -> None:
        self._speech_ends = max(self._speech_ends, self._clock.now()) + len(text.split()) * SPOKEN_WORD_S

    def tick(self) -> None:
        """Once a frame: the level, the voice detector, and the end of recordings."""
        input, now = self._input, self._clock.now()
        speaking = now < self._speech_ends
        input.ring.level = _SPEAKING_LEVEL * speaking
        if speaking and input.watcher and not self._announced:
            self._announced = True
            self.receivers["microphone"]("speech", 0)
        elif self._announced and now >= self._speech_ends + input.end_of_turn_s:
            self._announced = False
            self.receivers["microphone"]("quiet")
        for recording in [one for one in input.recordings if one.stop_at < math.inf]:
            input.discard(recording)
            input._post(recording.listener.on_end, recording.start, now, None)
            self._speech_ends = min(self._speech_ends, now)

    def prepare(self) -> None:
        """There is no process to start."""

    def send(self, *packet: Any) -> None:
        part, method, *arguments = packet
        receive = self.receivers[part]
        if method == "open":
            receive("opened", arguments[-1] or _DEVICE)
        elif method == "play":  # The character itself holds a clip back until the one before it has ended.
            receive("started", arguments[2], self._clock.now())
        elif method == "analyse":
            receive("analysed", arguments[0], _analyse(*arguments[1:]))

    def devices(self, part: str, failure: type[Error]) -> list[str]:
        return [_DEVICE]


def _analyse(recording: Audio | AudioFile, text: str) -> Clip | InputError:
    try:
        return lipsync.analyse(decode.whole(recording), text)
    except InputError as error:
        return error
