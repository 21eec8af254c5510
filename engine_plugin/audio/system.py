"""An engine's sound, in and out. The game is given `microphone` and `speaker`, and characters use the rest."""

from collections.abc import Callable

from engine_plugin.audio.intake import Intake
from engine_plugin.audio.link import SoundLink
from engine_plugin.audio.microphone import Microphone
from engine_plugin.audio.output import Output
from engine_plugin.audio.ring import Ring
from engine_plugin.audio.speaker import Speaker
from engine_plugin.core.errors import Error
from engine_plugin.system.memory import MemoryKey, SharedMemory

_CLOSE_WAIT_S = 0.25


class AudioSystem:
    def __init__(
        self, memory: SharedMemory, window: MemoryKey, post: Callable[..., None], report: Callable[[Error], None]
    ) -> None:
        self.link = SoundLink(memory.key, window)
        self.intake = Intake(self.link, Ring(memory.buffer), post, report)
        self.output = Output(self.link, post, report)
        self.microphone, self.speaker = Microphone(self.intake), Speaker(self.output)

    def close(self) -> None:
        self.link.close(_CLOSE_WAIT_S)
        self.intake.device = self.output.device = None
