"""A turn as graphs. They are driven from the game's thread, so what is ours in them costs no hand-over.

There are four, because they run a different number of times: hearing once, the answer once for each draft, and the
other two for each piece of the reply.
"""

from collections.abc import Callable, Sequence
from typing import Any

from engine_plugin.core import calls
from engine_plugin.core.audio import Audio
from engine_plugin.core.features import GPT
from engine_plugin.core.slots import Slot
from engine_plugin.core.values import Body, Node, Value, applied, lift
from engine_plugin.dialogue.draft import Draft
from engine_plugin.graph import constructs as g
from engine_plugin.graph.fusion import HOME
from engine_plugin.graph.pipeline import Chain, Step, by_sentence
from engine_plugin.runtime.instance import Instance, Port

AUDIO = Slot("audio", Audio)


def hearing(stages: Sequence[Step]) -> Body:
    """Takes the character's name, the sound and the options. Gives the outputs of the last stage."""
    character, audio, options = given = _inputs("character", "audio", "options_")
    chain = _chain(character, "the player", AUDIO, audio, _with_options(stages, "asr", options))
    heard = {"text": chain.take("the turn", [calls.TEXT])["text"]}
    return _body(given, heard | {name: chain.latest(name) for name in ("paused", "speech_end_s")})


def answer(line: Sequence[Step], plan: Step | None, write: Sequence[Step], embed: Instance) -> Body:
    """Takes the character's name and a draft. Emits the plan, streams the text, and gives that with `dropped`."""
    character, draft = given = _inputs("character", "draft")
    text = heard = _here("line", lambda draft: draft.heard, draft)
    if line:
        from_player = _here("from player", lambda draft: draft.from_player, draft)
        text = g.if_(from_player, lambda: _text_through(character, "hear", heard, line), lambda: heard)
    if plan:
        planned = _here("plan", Draft.told, draft, text, _text_through(character, "the line", text, [plan]))
    else:
        planned = _acted_on(draft, _planned(draft, text, embed))
    planned = Value(Node("emit", (lift(planned), lift({"plan": planned})), name="partial"))

    def written() -> dict[str, Any]:
        request = _here("prompt", Draft.request, draft, planned)
        chain = Chain({"character": character}, closed=True)
        chain.offer("plan", GPT.inputs, {slot.name: request[0][slot.name] for slot in GPT.inputs})
        for stage in _with_options(write, "gpt", request[1]):
            chain.add(stage)
        return {"text": chain.take("the reply", [calls.TEXT])["text"], "dropped": chain.latest("dropped")}

    needs_words = _here("needs words", lambda planned: planned.text, planned)
    return _body(given, g.if_(needs_words, written, lambda: {"text": "", "dropped": None}))


def rewording(stages: Sequence[Step]) -> Body:
    """Takes the character's name and a sentence of the reply. Gives the text to show in its place."""
    character, text = given = _inputs("character", "text")
    return _body(given, {"text": _text_through(character, "write", text, [by_sentence(one) for one in stages])})


def speaking(stages: Sequence[Step]) -> Body:
    """Takes the character's name, a piece of the reply and the options. Gives the sound, and the voice's outputs."""
    character, text, options = given = _inputs("character", "text", "options_")
    chain = _chain(character, "write", calls.TEXT, text, _with_options(stages[:1], "tts", options))
    spoken = {name: chain.latest(name) for name in ("audio", "words", "visemes", "mouth")}
    for stage in stages[1:]:
        chain.add(stage)
    return _body(given, {"audio": chain.take("the speakers", [AUDIO])["audio"], "spoken": spoken})


def _planned(draft: Any, text: Any, embed: Instance) -> Any:
    """The planner asks for texts to be compared, until it has a plan."""

    def compared(asked: Any) -> Any:
        inputs = {"queries": lift(asked[0]), "texts": lift(asked[1])}
        scores = calls.call_node(calls.Target(embed, checked=False), Port(embed).feature, inputs, None)
        return _here("plan", Draft.think, draft, Value(scores)["scores"])

    return g.while_(lambda asked: _here("asks", Draft.asks, asked), compared, _here("read", Draft.read, draft, text))


def _acted_on(draft: Any, planned: Any) -> Any:
    """An action cannot be undone, so it waits until the draft is known to be the answer."""

    def acted() -> Any:
        adopted = Node("await", (lift(_here("adoption", lambda draft: draft.adopted, draft)),), name="adopted")
        return _here("act", Draft.act, draft, planned, Value(adopted))

    return g.if_(_here("acts", Draft.acts, planned), acted, lambda: planned)


def _here(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return applied(function, arguments, name=name, where=HOME)


def _inputs(*names: str) -> list[Any]:
    return [g.input(name) for name in names]


def _body(inputs: Sequence[Value], outputs: Any) -> Body:
    return Body(tuple(lift(one) for one in inputs), lift(outputs))


def _chain(character: Any, source: str, slot: Slot, value: Any, stages: Sequence[Step]) -> Chain:
    chain = Chain({"character": character}, closed=True)
    chain.offer(source, [slot], {slot.name: value})
    for stage in stages:
        chain.add(stage)
    return chain


def _text_through(character: Any, source: str, text: Any, stages: Sequence[Step]) -> Any:
    return _chain(character, source, calls.TEXT, text, stages).take("the turn", [calls.TEXT])["text"]


def _with_options(stages: Sequence[Step], feature: str, options: Any) -> list[Step]:
    """The character's own options go to the last stage, if it is such a model and has none."""
    *earlier, last = stages
    takes = isinstance(last.stage, Instance) and last.stage.feature == feature and last.options is None
    return [*earlier, last.with_options(options) if takes else last]
