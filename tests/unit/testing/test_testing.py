"""The scripted engine, used as a game's own tests would use it."""

import json
import threading
import time
from typing import Literal

import numpy as np
import psutil
import pytest
from support import record

import engine_plugin as ep
from engine_plugin import graph as g
from engine_plugin.testing import ScriptedEngine

KINDS = "heard", "text", "speech", "action", "done", "error"
SILENCE = ep.Audio(np.zeros(1600, np.float32), 16_000)


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


def smith(ai, **more):
    brom, sold = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."], **more), []

    @brom.action("I'd like to buy a sword", "sell me that shield")
    def sell(item: Literal["sword", "shield"], count: int = 1):
        if item in sold:
            raise ep.Refused(f"There is no {item} left.")
        sold.append(item)
        return f"The player bought a {item}."

    return brom, sold


def test_a_voiced_conversation_starts_no_process_or_thread_and_needs_no_model(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINE_PLUGIN_CACHE", str(tmp_path))
    before = set(psutil.Process().children()), set(threading.enumerate())
    with ScriptedEngine() as ai:
        brom, _ = smith(ai, voice="auto")
        assert ai.wait_ready(0)
        brom.listen()
        ai.player_says("How much is a sword?")
        assert ai.finish(brom.stop_listening()).reply == "A sword costs 40 gold."
        assert set(psutil.Process().children()) <= before[0]
        assert set(threading.enumerate()) <= before[1]
    assert not list(tmp_path.iterdir())


def test_a_scripted_reply_comes_word_by_word_and_only_as_frames_run(ai):
    brom, mira = smith(ai)[0], ai.npc("Mira", "An innkeeper.")
    ai.script("how much is a sword", "Too much *sighs* for you.")
    ai.script("How much is a sword?", "Ask Brom.", npc=mira)
    events, turn = record(brom, *KINDS), brom.tell("How much is a sword?")
    ai.advance(0.2)
    assert (ai.time_s, turn.reply, ai.stats.jobs) == (pytest.approx(0.2), "", 1)
    ai.finish(turn)
    assert [event.text for event in events] == ["Too", " much", " for", " you.", "Too much for you."]
    assert ai.finish(mira.tell("How much is a sword?")).reply == "Ask Brom."


def test_two_runs_give_the_same_events_in_the_same_frames():
    def run():
        with ScriptedEngine(fps=30) as ai:
            brom, seen = smith(ai, voice="auto")[0], []
            for kind in KINDS:
                brom.on(kind, lambda event: seen.append((ai.time_s, event.kind, event.text)))
            ai.player_says("Sell me that shield.")
            return seen, ai.finish(brom.hear(SILENCE)).timings

    seen, timings = run()
    assert (seen, timings) == run()
    assert {kind for _, kind, _ in seen} == set(KINDS) - {"error"}
    assert (
        timings["transcript_ms"] < timings["first_sound_ms"] < timings["done_ms"] == pytest.approx(seen[-1][0] * 1000)
    )


def test_with_no_script_the_real_rules_pick_facts_and_actions(ai):
    brom, sold = smith(ai)
    brom.facts.add("The password is silver heron.", when="trusted")
    assert "heron" not in ai.finish(brom.tell("What is the password?")).reply
    ai.flags.add("trusted")
    assert ai.finish(brom.tell("What is the password?")).reply == "The password is silver heron."
    ai.finish(brom.tell("I don't want to buy a sword."))
    assert not sold
    assert ai.finish(brom.tell("I'd like to buy a shield.")).reply.endswith("bought a shield.")
    assert ai.finish(brom.tell("Sell me that shield.")).reply.endswith("no shield left.")
    assert sold == ["shield"]


def test_a_script_can_run_an_action_whatever_the_words(ai):
    brom, sold = smith(ai)
    ai.script("The pointy one.", "Mind the edge.", action="sell", arguments={"item": "sword"})
    events = record(brom, "action")
    assert ai.finish(brom.tell("The pointy one.")).reply == "Mind the edge."
    assert (sold, events[0].arguments) == (["sword"], {"item": "sword", "count": 1})


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("sel", {}, "no action 'sel'. Did you mean 'sell'"),
        ("sell", {}, "lack item"),
        ("sell", {"item": "axe"}, "cannot get item='axe'"),
        ("sell", {"item": "sword", "colour": 1}, "Unknown argument of sell 'colour'"),
    ],
)
def test_a_script_that_no_real_turn_could_follow_fails_the_test(ai, action, arguments, message):
    ai.script("Go on.", action=action, arguments=arguments)
    with pytest.raises(ep.InputError, match=message):
        ai.finish(smith(ai)[0].tell("Go on."))


def test_a_scripted_error_fails_the_turn_each_time_and_leaves_no_history(ai):
    brom, errors = smith(ai)[0], record(ai, "error")
    ai.script("Hello.", "Well", error=ep.WorkerError("It died."))
    turns = [ai.finish(brom.tell("Hello.")) for _ in range(2)]
    assert [(turn.reply, type(turn.error)) for turn in turns] == [("Well", ep.WorkerError)] * 2
    assert ([event.text for event in errors], brom.history) == (["It died."] * 2, [])


def test_an_interrupted_voice_moves_the_face_until_then_and_saves_what_was_said(ai):
    brom, _ = smith(ai, voice="auto")
    turn, jaws = brom.say("One two three four five six seven eight nine ten."), []
    while not turn.reply.endswith("five"):
        ai.advance(1 / 60)
        jaws.append(brom.face.weights["open"])
    brom.interrupt()
    assert (ai.finish(turn).cancelled, brom.face.viseme, max(jaws) > 0.3) == (True, "sil", True)
    assert ai.time_s == pytest.approx(4 * 0.3, abs=0.1)
    with ScriptedEngine() as later:
        again, _ = smith(later)
        again.load(json.loads(json.dumps(brom.save())))
        assert again.history == [{"role": "assistant", "content": "One two three four five"}]


def test_push_to_talk_shows_the_words_before_the_release_and_silence_gets_no_reply(ai):
    brom, _ = smith(ai)
    turn = brom.listen()
    ai.player_says("Good evening.")
    ai.advance(0.3)
    assert (turn.heard, turn.reply, ai.microphone.level > 0) == ("Good evening.", "", True)
    with pytest.raises(ep.InputError, match="stop_listening"):
        ai.finish(turn)
    assert ai.finish(brom.stop_listening()).reply
    brom.listen()
    silent = ai.finish(brom.stop_listening())
    assert (silent.heard, silent.reply, silent.error) == ("", "", None)


def test_hands_free_answers_each_line_after_its_silence(ai):
    brom, _ = smith(ai)
    done = record(brom, "done")
    brom.listen(hands_free=True)
    for count, line in enumerate(("Good evening.", "How much is a sword?")):
        ai.player_says(line)
        ai.advance(1)
        assert len(done) == count
        ai.advance(3)
    assert [event.turn.heard for event in done] == ["Good evening.", "How much is a sword?"]


def test_a_recorded_line_plays_for_its_length_and_a_missing_one_fails(ai, tmp_path):
    brom, _ = smith(ai)
    turn = ai.finish(brom.play(ep.Audio(np.sin(np.arange(32_000) / 9), 16_000), "A song."))
    assert (turn.reply, ai.time_s) == ("A song.", pytest.approx(2, abs=0.1))
    (tmp_path / "line.wav").write_text("No sound.")
    assert "line.wav" in str(ai.finish(brom.play(tmp_path / "line.wav")).error)


def test_instances_answer_from_the_script_with_the_real_slots(ai):
    ai.script("Name a tavern.", "The Bent Nail.")
    ai.player_says("Two ales.")
    given = {"asr": {"audio": SILENCE}, "gpt": {"text": "Name a tavern."}, "tts": {"text": "Hi there."}}
    outputs = {}
    for feature, inputs in (given | {"embed": {"texts": ["a sword", ""]}}).items():
        with ai.create(feature) as instance:
            outputs[feature] = instance.evaluate(**inputs)
            slots = instance.outputs
            assert {slot.name for slot in slots if not slot.optional} <= set(outputs[feature])
            assert set(outputs[feature]) <= {slot.name for slot in slots}
        with pytest.raises(ep.ClosedError):
            instance.evaluate(**inputs)
    assert (outputs["asr"]["text"], outputs["gpt"]["text"]) == ("Two ales.", "The Bent Nail.")
    assert np.linalg.norm(outputs["embed"]["vectors"], axis=1) == pytest.approx(1)


def test_a_game_set_up_for_an_endpoint_is_scripted_too():
    endpoint = ep.Endpoint("https://models.invalid/v1", "any")
    threads = set(threading.enumerate())
    with ScriptedEngine(device={"gpt": endpoint}) as ai:
        brom, _ = smith(ai)
        for device in (endpoint, ep.Hybrid([endpoint, "cpu"]), "cpu"):
            ai.device = {"gpt": device}
            assert ai.finish(brom.tell("How much is a sword?")).reply == "A sword costs 40 gold."
            assert set(threading.enumerate()) <= threads


def test_a_games_own_stages_follow_the_clock_wherever_they_were_to_run():
    def slang(text):
        time.sleep(0.01)
        return text.replace("blade", "sword")

    def parrot(text: str):
        yield from text.partition(" ")

    times, threads = set(), threading.active_count()
    for where in ("game", "thread", "worker"):
        with ScriptedEngine() as ai:
            brom, stage = ai.npc("Brom", "", knows=["A sword costs 40 gold."]), ai.stage(parrot, where=where)
            brom.stages.insert(g.step(slang, where=where), after="hear")
            assert ai.wait_ready(0)
            assert ai.pipeline(slang, stage, where=where).evaluate(text="A blade")["text"] == "A sword"
            assert ai.finish(brom.tell("How much is a blade?")).reply == "A sword costs 40 gold."
            assert (ai._runtime.workers, threading.active_count() <= threads) == ([], True)
            times.add(ai.time_s)
    assert max(times) < 1
