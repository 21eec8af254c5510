"""What a character does whatever its models are."""

import time

import pytest
from support import STORY, record

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold.", "Ysolde Varrow keeps the mill."])


def test_an_action_that_raises_is_reported_and_counts_as_a_refusal(ai, brom):
    errors, actions = record(ai, "error"), record(brom, "action")
    brom.action("open the gate")(lambda: 1 / 0)
    turn = ai.finish(brom.tell("Open the gate."))
    assert (turn.error, actions[0].refused) == (None, True)
    assert isinstance(errors[0].error.__cause__, ZeroDivisionError)


def test_an_action_may_end_its_own_turn(ai, brom):
    brom.action("go away")(lambda: brom.interrupt())
    turn = ai.finish(brom.tell("Go away."))
    assert (turn.cancelled, turn.reply, brom.history) == (True, "", [{"role": "user", "content": "Go away."}])
    with pytest.raises(ep.InputError, match="already has an action"):
        brom.action("come back")(lambda: None)


def test_a_filter_replaces_or_drops_sentences_before_anyone_sees_them(ai, brom):
    shown, errors = record(brom, "text"), record(ai, "error")
    brom.filter(lambda sentence: None if "darn" in sentence else sentence.replace("Mr. Smith", "the miller"))
    brom.filter(lambda sentence: 1 / 0 if "boom" in sentence else sentence)
    turn = ai.finish(brom.say("Oh darn. Ask Mr. Smith. It went boom. Good day."))
    assert [event.text for event in shown] == ["Ask the miller.", " Good day."]
    assert brom.history[-1]["content"] == turn.reply == "Ask the miller. Good day."
    ai.advance(0.1)
    assert len(errors) == 1


def test_the_player_cuts_a_remark_short(ai, brom):
    remark = brom.remark(STORY)
    ai.advance(0.05)
    turn = ai.finish(brom.tell("Who are you?"))
    assert remark.cancelled
    assert [line["content"] for line in brom.history[-2:]] == ["Who are you?", turn.reply]


def test_lines_given_together_are_answered_in_order(ai, brom):
    first, second = brom.tell("Hello."), brom.tell("Goodbye.")
    ai.finish(second)
    assert [line["content"] for line in brom.history] == ["Hello.", first.reply, "Goodbye.", second.reply]


def test_releasing_a_key_that_was_never_pressed_is_harmless(brom):
    turn = brom.stop_listening()
    assert (turn.done, turn.heard, turn.error) == (True, "", None)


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
