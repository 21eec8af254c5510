"""The stages that a game has put into a turn, joined into graphs."""

from collections.abc import Sequence
from typing import Any

from engine_plugin.core import calls
from engine_plugin.core.audio import Audio
from engine_plugin.core.features import GPT
from engine_plugin.core.slots import Slot
from engine_plugin.core.values import Body, Value, lift
from engine_plugin.graph.building import constructs as g
from engine_plugin.graph.building.pipeline import PipelineBuilder, StageSpec
from engine_plugin.inference.instance import Instance

AUDIO = Slot("audio", Audio)
PROMPT = [slot for slot in GPT.inputs if slot.name != "tools"]


def hearing(stages: Sequence[StageSpec]) -> Body:
    """Takes the character's name, the sound and the options. Gives the outputs of the last stage."""
    character, audio, options = given = _inputs("character", "audio", "options_")
    chain = _chain(character, "the player", AUDIO, audio, _with_options(stages, "asr", options))
    heard = {"text": chain.take("the turn", [calls.TEXT])["text"]}
    return _body(given, heard | {name: chain.latest(name) for name in ("paused", "speech_end_s")})


def text_through(source: str, stages: Sequence[StageSpec]) -> Body:
    """Takes the character's name and a text, which `source` gave. Gives the text that the stages make of it."""
    character, text = given = _inputs("character", "text")
    return _body(given, _chain(character, source, calls.TEXT, text, stages).take("the turn", [calls.TEXT]))


def prompting(stages: Sequence[StageSpec]) -> Body:
    """Takes the character's name and the model's inputs. Gives those as the stages leave them."""
    character, prompt = given = _inputs("character", "prompt")
    return _body(given, _prompted(character, prompt, stages).take("write", PROMPT))


def writing(stages: Sequence[StageSpec]) -> Body:
    """Takes the character's name, the model's inputs and the options. Streams the reply, and gives all of it."""
    character, prompt, options = given = _inputs("character", "prompt", "options_")
    chain = _prompted(character, prompt, _with_options(stages, "gpt", options))
    return _body(given, chain.take("the reply", [calls.TEXT]))


def speaking(stages: Sequence[StageSpec]) -> Body:
    """Takes the character's name, a piece of the reply and the options. Gives the sound, and the voice's outputs."""
    character, text, options = given = _inputs("character", "text", "options_")
    chain = _chain(character, "write", calls.TEXT, text, _with_options(stages[:1], "tts", options))
    spoken = {name: chain.latest(name) for name in ("audio", "words", "visemes", "mouth")}
    for stage in stages[1:]:
        chain.add(stage)
    return _body(given, {"audio": chain.take("the speakers", [AUDIO])["audio"], "spoken": spoken})


def _prompted(character: Any, prompt: Any, stages: Sequence[StageSpec]) -> PipelineBuilder:
    chain = PipelineBuilder({"character": character}, closed=True)
    chain.offer("plan", PROMPT, {slot.name: prompt[slot.name] for slot in PROMPT})
    for stage in stages:
        chain.add(stage)
    return chain


def _inputs(*names: str) -> list[Any]:
    return [g.input(name) for name in names]


def _body(inputs: Sequence[Value], outputs: Any) -> Body:
    return Body(tuple(lift(one) for one in inputs), lift(outputs))


def _chain(character: Any, source: str, slot: Slot, value: Any, stages: Sequence[StageSpec]) -> PipelineBuilder:
    chain = PipelineBuilder({"character": character}, closed=True)
    chain.offer(source, [slot], {slot.name: value})
    for stage in stages:
        chain.add(stage)
    return chain


def _with_options(stages: Sequence[StageSpec], feature: str, options: Any) -> list[StageSpec]:
    """The character's own options go to the last stage, if it is such a model and has none."""
    *earlier, last = stages
    takes = isinstance(last.stage, Instance) and last.stage.feature == feature and last.options is None
    return [*earlier, last.with_options(options) if takes else last]
