"""One character with all that its turns need."""

from engine_plugin.characters.mind import Mind
from engine_plugin.turn.delivery import Mouth
from engine_plugin.turn.model import LanguageModel, Model
from engine_plugin.turn.prompt import Prompts
from engine_plugin.turn.services import Services
from engine_plugin.turn.stages import Stages
from engine_plugin.turn.voice import Face, Voice
from engine_plugin.turn.warming import Warmer


class Actor:
    def __init__(self, services: Services, mind: Mind) -> None:
        character = mind.character
        self.services, self.mind = services, mind
        self.mouth = Mouth(Voice(services, character.voice, character.speed), Face(services.now))
        self.prompts = Prompts(services.gpt, mind)
        self.model: Model = LanguageModel(services.gpt, mind, self.prompts)
        self.warmer = Warmer(services, mind, self.prompts)
        self.stages = Stages(services, character.name)
