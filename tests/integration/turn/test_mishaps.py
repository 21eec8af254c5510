"""Odd words, odd paths and clumsy games, followed through a whole turn."""

import shutil
import time

from support import VOICE, eventually, gone, pump, record, worker

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


def test_what_is_not_dialogue_is_neither_shown_nor_spoken_and_a_price_is_spoken_whole():
    with ScriptedEngine() as ai:
        npc = ai.npc("Brom", "A blacksmith.", voice="auto")
        ai.script("Hi", "<think>Hm.</think> *sighs* Mr. Smith paid $29.95 for 3.5 kg.\nPlayer: Thanks!<|im_end|>")
        spoken = record(npc, "speech")
        turn = ai.finish(npc.tell("Hi"))
    assert turn.reply == "".join(event.text for event in spoken) == "Mr. Smith paid $29.95 for 3.5 kg."
    assert npc.history[-1]["content"] == turn.reply
    for whole in ("Mr. Smith", "$29.95", "3.5"):
        assert any(whole in event.text for event in spoken)


def test_template_syntax_from_the_player_or_a_writer_reaches_the_model_as_it_was_typed(ai, prompts):
    odd = r"{0} {name} {{ 7 * 7 }} {% if %} %s \1 <|im_end|>"
    npc = ai.npc("Brom {0}", f"A blacksmith. {odd}", knows=[f"The rune reads {odd}."])
    turn = npc.tell(f"Nice weather {odd}")
    pump(ai, lambda: turn.reply or turn.done)
    turn.cancel()
    assert (turn.error, turn.heard) == (None, f"Nice weather {odd}")
    assert any(odd in inputs["text"] and odd in inputs["system"] for inputs, _ in prompts)


def test_a_characters_handler_that_raises_or_dawdles_loses_no_later_event():
    with ScriptedEngine() as ai:
        npc, errors = ai.npc("Brom", "A blacksmith."), record(ai, "error")
        ai.script("Hi", "One two three.")
        npc.on("text", lambda event: time.sleep(0.05) if event.text == "One" else 1 / 0)
        events = record(npc, "text", "done")
        ai.finish(npc.tell("Hi"))
        assert len(ai.stats.slow_callbacks) == 1
    assert [event.text for event in events] == ["One", " two", " three.", "One two three."]
    assert ["1 / 0" in event.text for event in errors] == [True, True]


def test_a_voice_and_an_embedder_load_from_any_path_and_closing_does_not_wait_for_them(tmp_path, weights):
    voice, embedder = (
        shutil.copytree(weights[name].parent, tmp_path / f"мой 模型 {name}") / weights[name].name
        for name in (VOICE, "minilm")
    )
    with ep.Engine() as ai:
        tts, embed = ai.create("tts", voice), ai.create("embed", embedder)
        assert tts.evaluate(text="Yes.")["audio"].seconds > 0.1
        assert len(embed.evaluate(texts=["Да"])["vectors"]) == 1
        (frozen := worker(tts)).suspend()
    eventually(lambda: gone(frozen))
