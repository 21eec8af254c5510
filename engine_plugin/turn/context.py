"""One character with all that its turns need."""

from engine_plugin.characters.agent import Agent
from engine_plugin.turn.decider import Decider, LlmDecider
from engine_plugin.turn.output import Mouth
from engine_plugin.turn.prompt import PromptBuilder
from engine_plugin.turn.services import Services
from engine_plugin.turn.stages import Stages
from engine_plugin.turn.voice import Face, Voice
from engine_plugin.turn.warming import CacheWarmer


class NpcContext:
    def __init__(self, services: Services, agent: Agent) -> None:
        character = agent.character
        self.services, self.agent = services, agent
        self.mouth = Mouth(Voice(services, character.voice, character.speed), Face(services.now))
        self.prompts = PromptBuilder(services.gpt, agent)
        self.model: Decider = LlmDecider(services.gpt, agent, self.prompts)
        self.warmer = CacheWarmer(services, agent, self.prompts)
        self.stages = Stages(services, character.name)
