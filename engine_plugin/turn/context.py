"""One character with all that its turns need."""

from typing import Any

from engine_plugin.characters.agent import Agent
from engine_plugin.graph.stages import Stage
from engine_plugin.turn.decider import Decider, LlmDecider
from engine_plugin.turn.layout import BUILT_IN, StageLayout
from engine_plugin.turn.prompt import PromptBuilder
from engine_plugin.turn.services import Services
from engine_plugin.turn.summary import Summariser
from engine_plugin.turn.voice import Voice, VoiceChannel
from engine_plugin.turn.warming import CacheWarmer


class NpcContext:
    def __init__(self, services: Services, agent: Agent) -> None:
        self.services, self.agent, self.channel = services, agent, VoiceChannel()
        self.npc: Any = None
        """What the game holds, for `turn.npc`."""
        self.voice = Voice(services, self.channel, agent.character.voice, agent.character.speed)
        self.prompts = PromptBuilder(services.gpt, agent)
        self.decider: Decider = LlmDecider(services.gpt, agent, self.prompts)
        self.warmer = CacheWarmer(services, agent, self.prompts)
        self.summariser = Summariser(agent)
        self.layout = StageLayout(services, agent.character.name, dict.fromkeys(BUILT_IN))
        self.drafts = True
        """Whether a turn may work ahead while the player is still speaking."""
        self.closed = False
        self.scripted = self.loads = 0
        """How often the game has given it its words, and loaded it."""

    def rest(self, after_talk: bool) -> None:
        """It has no more turns for now."""
        if after_talk:
            self.warmer.prepare()
        if self.warmer.is_free and not (self.layout.has_own_writer or isinstance(self.services.gpt, Stage)):
            self.summariser.start(self.decider)  # A game's own backend would take its questions for the player's.

    def close(self) -> None:
        self.closed, self.channel.tts = True, None
        self.summariser.cancel()
        self.warmer.close()
