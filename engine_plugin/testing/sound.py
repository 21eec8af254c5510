"""A stand-in for the sound process, behind the real microphone and speaker."""

import math
from typing import Any

from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.audio.signal import decode, lipsync
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import InputError
from engine_plugin.testing.clock import Clock
from engine_plugin.testing.runners import SPOKEN_WORD_S
from engine_plugin.workers.parent.process import ChildProcess

_DEVICE = "scripted"
_SPEAKING_LEVEL = 0.7


class ScriptedSound(ChildProcess):
    def __init__(self, clock: Clock, audio: AudioSystem, callbacks: CallbackQueue) -> None:
        super().__init__("", audio)
        audio.process = audio.input.process = audio.output.process = self
        self._clock, self._audio, self._callbacks = clock, audio, callbacks
        self._speech_ends = 0.0
        self._announced = False

    def player_speaks(self, text: str) -> None:
        self._speech_ends = max(self._speech_ends, self._clock.now()) + len(text.split()) * SPOKEN_WORD_S

    def tick(self) -> None:
        """Once a frame: the level, the voice detector, and the end of recordings."""
        microphone, now = self._audio.input, self._clock.now()
        speaking = now < self._speech_ends
        microphone.ring.level = _SPEAKING_LEVEL * speaking
        if speaking and microphone.watcher and not self._announced:
            self._announced = True
            microphone.on_speech(0)
        elif self._announced and now >= self._speech_ends + microphone.end_of_turn_s:
            self._announced = False
            microphone.on_quiet()
        for recording in [one for one in microphone.recordings if one.stop_at < math.inf]:
            microphone.discard(recording)
            self._callbacks.post(recording.listener.on_end, recording.start, now, None)
            self._speech_ends = min(self._speech_ends, now)

    def start(self, *arguments: Any) -> None:
        """There is no process to start."""

    def send(self, *packet: Any) -> None:
        match packet:
            case ("capture.open", _, device):
                self._audio.input.on_opened(device or _DEVICE)
            case ("playback.open", device):
                self._audio.output.on_opened(device or _DEVICE)
            case ("playback.play", _, _, number, *_):  # The character holds a clip back until the last has ended.
                self._audio.output.on_started(number, self._clock.now())
            case ("playback.analyse", number, recording, text):
                self._audio.output.on_analysed(number, _analyse(recording, text))
            case ("list_devices", playback):
                self._audio.on_devices(playback, [_DEVICE])


def _analyse(recording: Audio | AudioFile, text: str) -> Clip | InputError:
    try:
        return lipsync.analyse(decode.whole(recording), text)
    except InputError as error:
        return error
