"""An engine's sound, in and out. The game is given `microphone` and `speaker`, and characters use the rest."""

from collections.abc import Callable

from engine_plugin.audio.game.input import AudioInput
from engine_plugin.audio.game.link import SoundLink
from engine_plugin.audio.game.microphone import Microphone
from engine_plugin.audio.game.output import AudioOutput
from engine_plugin.audio.game.speaker import Speaker
from engine_plugin.audio.ring import RingBuffer
from engine_plugin.core.errors import Error
from engine_plugin.system.memory import MemoryKey, SharedMemory

_CLOSE_WAIT_S = 0.25


class AudioSystem:
    def __init__(
        self, memory: SharedMemory, window: MemoryKey, post: Callable[..., None], report: Callable[[Error], None]
    ) -> None:
        self.link = SoundLink(memory.key, window)
        self.input = AudioInput(self.link, RingBuffer(memory.buffer), post, report)
        self.output = AudioOutput(self.link, post, report)
        self.microphone, self.speaker = Microphone(self.input), Speaker(self.output)

    def close(self) -> None:
        self.link.close(_CLOSE_WAIT_S)
        self.input.device = self.output.device = None
