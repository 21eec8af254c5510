"""Users' stages in a character's turn. The scripted engine runs the real turn, with no models to load."""

import time
from collections.abc import Iterator

import numpy as np
import pytest
from support import pump, record

import engine_plugin as ep
from engine_plugin import graph as g
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def scripted():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def brom(scripted):
    scripted.script("Hello", "Well met. The key is under the mat. Farewell.")
    return scripted.npc("Brom", "A smith.")


def run(ai, turn):
    """Stages on other threads take real time, so the manual clock must not run away."""
    pump(ai, lambda: turn.done, lambda: ai.advance(0.1))
    return turn


def test_a_stage_after_hearing_changes_the_line_for_actions_and_for_the_history(scripted, brom):
    sold = []
    brom.action("sell me a sword", name="sell")(lambda: sold.append(True))
    brom.stages.insert(lambda text, character: text.replace("gimme", "sell me"), after="hear", name="slang")
    turn = run(scripted, brom.tell("gimme a sword"))
    assert (sold, turn.heard, brom.history[0]["content"]) == ([True], "gimme a sword", "sell me a sword")
    assert list(brom.stages) == ["hear", "slang", "plan", "write", "speak"]
    assert list(scripted.npc("Mira", "A baker.").stages) == ["hear", "plan", "write", "speak"]


def test_stages_after_writing_get_each_sentence_and_the_history_holds_what_was_said(scripted, brom):
    brom.stages.insert(lambda text: None if "key" in text else text, after="write", name="censor")
    brom.stages.insert(scripted.pipeline(str.upper), after="censor")
    assert run(scripted, brom.tell("Hello")).reply == brom.history[-1]["content"] == "WELL MET. FAREWELL."
    brom.stages.remove("censor")
    assert "THE KEY" in run(scripted, brom.tell("Hello")).reply


def test_a_stage_that_raises_fails_the_turn_and_shows_nothing_unchecked(scripted, brom):
    errors = record(brom, "error")
    brom.stages.insert(lambda text: 1 / 0, after="write")
    turn = run(scripted, brom.tell("Hello"))
    assert (turn.reply, brom.history, len(errors)) == ("", [], 1)
    assert isinstance(turn.error, ep.StageError)


def test_the_writer_can_be_replaced_by_a_function_or_a_stream_and_brought_back(scripted, brom):
    def echo(system: str, history: list) -> Iterator[str]:
        yield f"{len(history)} lines."
        yield f" {system.split()[-1]}"

    pieces = record(brom, "text")
    brom.stages.replace("write", lambda text: "Hm.")
    assert run(scripted, brom.tell("Hello")).reply == "Hm."
    brom.stages.replace("write", echo)
    brom.stages.insert(lambda system: {"system": f"{system} Rain."}, before="write")
    run(scripted, brom.tell("Hello"))
    assert [event.text for event in pieces] == ["Hm.", "2 lines.", " Rain."]
    brom.stages.remove("write")
    assert run(scripted, brom.tell("Hello")).reply.startswith("Well met.")


def test_the_plan_can_be_replaced_and_a_turn_keeps_the_stages_that_it_began_with(scripted, brom):
    brom.stages.replace("plan", lambda text: f"Riddle: {text}")
    brom.stages.replace("write", g.step(lambda text: f"{text}?", where="game"))
    turn = brom.tell("Hello")
    brom.stages.remove("plan")
    assert run(scripted, turn).reply == "Riddle: Hello?"


def test_sound_goes_through_stages_before_hearing_and_after_the_voice(scripted, brom):
    def hum(audio: ep.Audio) -> ep.Audio:
        return ep.Audio(audio.samples + 0.25, audio.rate)

    brom.voice.model, speech = "auto", record(brom, "speech")
    brom.stages.insert(hum, before="hear")
    brom.stages.replace("hear", lambda audio: "Hello" if audio.samples.min() == 0.25 else "")
    brom.stages.insert(hum, after="speak")
    turn = run(scripted, brom.hear(ep.Audio(np.zeros(800), 8000)))
    assert turn.reply == "Well met. The key is under the mat. Farewell."
    assert speech and all(event.audio.samples.min() == 0.25 and event.visemes for event in speech)


def test_a_stage_that_does_not_fit_is_refused_and_changes_nothing(scripted, brom):
    def hum(audio: ep.Audio) -> ep.Audio:
        return audio

    for arguments, message in [
        ({"after": "hear"}, "hear cannot be joined to hum"),
        ({"after": "write"}, "first input is text"),
        ({"after": "heer"}, "Did you mean 'hear'"),
        ({}, "before= or after="),
    ]:
        with pytest.raises(ep.InputError, match=message):
            brom.stages.insert(hum, **arguments)
    with pytest.raises(ep.InputError, match="Nothing here gives lambda its input 'mood'"):
        brom.stages.insert(lambda text, mood: text, before="write")
    assert list(brom.stages) == ["hear", "plan", "write", "speak"]


def test_interrupting_cancels_a_stage_that_is_under_way(scripted, brom):
    passes = []
    endless = g.while_(
        lambda _: True, lambda text: g.apply(lambda text: passes.append(1) or text, text), g.input("text")
    )
    brom.stages.insert(scripted.graph(text=endless), after="hear")
    turn = brom.tell("Hello")
    pump(scripted, lambda: passes)
    brom.interrupt()
    assert run(scripted, turn).cancelled
    time.sleep(0.05)
    count = len(passes)
    time.sleep(0.05)
    assert (len(passes), brom.history) == (count, [])
