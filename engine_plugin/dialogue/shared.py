"""What an engine's characters share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.audio.system import AudioSystem
from engine_plugin.core.errors import Error
from engine_plugin.dialogue.aloud import Aloud
from engine_plugin.dialogue.facts import Facts
from engine_plugin.dialogue.primer import Primer
from engine_plugin.dialogue.turn import Turn
from engine_plugin.graph.places import Places
from engine_plugin.runtime.callbacks import Callbacks
from engine_plugin.runtime.instance import Instance

TURN_PRIORITY = 10
REMARK_PRIORITY = -5


@dataclass(frozen=True)
class Shared:
    asr: Instance | None
    gpt: Instance
    embed: Instance
    primer: Primer
    tts: Callable[[str], Instance]
    """One instance for each voice, however many characters have it."""
    audio: AudioSystem
    facts: Facts
    flags: set[str]
    callbacks: Callbacks
    report: Callable[[Error], None]
    on_turn: Callable[[str, Turn, float], None]
    """Takes the character's name, a finished turn, and the time that its timings count from."""
    places: Places
    caches: bool
    """Whether the language model keeps a prompt that it is given ahead. A user's own backend would answer it."""
    parts: dict[object, Any] = field(default_factory=dict)
    """The compiled turn of all characters whose stages are the built-in ones."""
    aloud: Aloud = field(default_factory=Aloud)

    def now(self) -> float:
        return self.callbacks.now()
