"""An engine's sound, in and out. The game is given `microphone` and `speaker`, and characters use the rest."""

import queue

from engine_plugin.audio.game.input import AudioInput
from engine_plugin.audio.game.microphone import Microphone
from engine_plugin.audio.game.output import AudioOutput
from engine_plugin.audio.game.speaker import Speaker
from engine_plugin.audio.ring import RingBuffer
from engine_plugin.core.errors import MicrophoneError, SpeakerError
from engine_plugin.core.events import EventBus
from engine_plugin.system.memory import MemoryKey, SharedMemory
from engine_plugin.workers.parent.process import ChildProcess

_LIST_WITHIN_S = 10.0
_CLOSE_WAIT_S = 0.25


class AudioSystem:
    """It owns the sound process, which starts at the first need, and again at the next after it has died or hung."""

    def __init__(self, ring: SharedMemory, frames: MemoryKey, events: EventBus) -> None:
        self.process = ChildProcess("engine_plugin.audio.process.main:serve", self, (frames, ring.key))
        self.input = AudioInput(self.process, RingBuffer(ring.buffer), events)
        self.output = AudioOutput(self.process, events)
        self.microphone = Microphone(self.input, lambda: self._devices(playback=False))
        self.speaker = Speaker(self.output, lambda: self._devices(playback=True))
        self._lists = {playback: queue.SimpleQueue[list[str]]() for playback in (False, True)}
        self._closed = False

    @property
    def busy(self) -> bool:
        return bool(self.input.device or self.output.device) or self.process.unanswered

    def on_devices(self, playback: bool, names: list[str]) -> None:
        self._lists[playback].put(names)

    def on_exit(self, ending: str, started: bool) -> None:
        for part in () if self._closed else (self.input, self.output):
            part.on_exit(f"Sound stopped, and will start again at the next try. Its process {ending}")

    def close(self) -> None:
        self._closed = True
        self.process.close()
        self.process.join(_CLOSE_WAIT_S)
        self.input.device = self.output.device = None

    def _devices(self, *, playback: bool) -> list[str]:
        self.process.start()
        self.process.send("list_devices", playback)
        try:
            return self._lists[playback].get(timeout=_LIST_WITHIN_S)
        except queue.Empty:
            failure = SpeakerError if playback else MicrophoneError
            raise failure("The sound system did not list its devices. Restart it.") from None
