"""What an engine's characters share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine_plugin.audio.system import AudioSystem
from engine_plugin.core.errors import Error
from engine_plugin.graph.places import Places
from engine_plugin.runtime.callbacks import Callbacks
from engine_plugin.runtime.instance import Instance
from engine_plugin.turn.aloud import Aloud
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.primer import Primer

TURN_PRIORITY = 10
REMARK_PRIORITY = -5


@dataclass(frozen=True)
class Services:
    asr: Instance | None
    gpt: Instance
    embed: Instance
    primer: Primer
    tts: Callable[[str], Instance]
    """One instance for each voice, however many characters have it."""
    audio: AudioSystem
    callbacks: Callbacks
    report: Callable[[Error], None]
    on_turn: Callable[[str, Turn, float], None]
    """Takes the character's name, a finished turn, and the time that its timings count from."""
    places: Places
    aloud: Aloud = field(default_factory=Aloud)

    def now(self) -> float:
        return self.callbacks.now()
