"""What an engine's characters share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from engine_plugin.audio.game.system import AudioSystem
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.events import EventBus
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.inference.instance import Instance
from engine_plugin.turn.echo import EchoFilter
from engine_plugin.turn.prefetch import EmbeddingPrefetcher

TURN_PRIORITY = 10
REMARK_PRIORITY = -5
IDLE_PRIORITY = -20


@dataclass(frozen=True)
class Services:
    asr: Instance | None
    gpt: Instance
    embed: Instance
    lore: EmbeddingPrefetcher
    memories: EmbeddingPrefetcher
    tts: Callable[[str], Instance]
    """One instance for each voice, however many characters have it."""
    free_voices: Callable[[], None]
    """Close those that no character has any more."""
    names: Callable[[], list[str]]
    """Of all characters."""
    audio: AudioSystem
    callbacks: CallbackQueue
    events: EventBus
    sites: Sites
    echo_filter: EchoFilter = field(default_factory=EchoFilter)

    def now(self) -> float:
        return self.callbacks.now()
