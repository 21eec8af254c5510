"""Traits, state, events, triggers, questions, reloading and closing."""

import enum
import gc
import weakref

import numpy as np
import pytest
from support import record

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def mara(ai):
    return ai.npc("Mara", "A housekeeper.", manner="Curt.", private="You took the silver.")


def prompt(ai, npc, line="Hello."):
    return ai.finish(npc.tell(line)).why.prompt


def test_traits_reach_the_next_prompt(ai, mara):
    assert all(text in prompt(ai, mara) for text in ("A housekeeper.", "Curt.", "You took the silver."))
    mara.persona, mara.manner, mara.private = "A countess.", "Grand.", None
    text = prompt(ai, mara)
    assert [one in text for one in ("A countess.", "Grand.", "housekeeper", "silver")] == [True, True, False, False]


@pytest.mark.parametrize(
    "name", ["ai.gpt", "ai.asr", "ai.facts", "mara.name", "mara.knows", "mara.voice", "mara.history"]
)
def test_an_assignment_that_could_have_no_effect_says_what_to_do(ai, mara, name):
    owner, attribute = name.split(".")
    with pytest.raises(ep.InputError, match=r"cannot be assigned\. \w+"):
        setattr({"ai": ai, "mara": mara}[owner], attribute, "other")


def test_state_is_read_at_each_turn_and_comes_after_all_that_is_cached(ai, mara):
    class Hour(enum.Enum):
        LATE_NIGHT = 1

    hours = ["noon", Hour.LATE_NIGHT]
    ai.state.update({"time of day": lambda: hours.pop(0), "mood": "festive", "unknown": None})
    mara.state.update(mood="calm", coins=np.int64(3), armed=False, bag=["rope", "key"])
    first = ai.finish(mara.tell("Hello.")).why
    mara.state["mood"] = "afraid"
    second = ai.finish(mara.tell("Hello.")).why
    assert first.state == {"time of day": "noon", "mood": "calm", "coins": "3", "armed": "no", "bag": "rope, key"}
    before, _, last = second.prompt.rpartition("user:")
    assert ("afraid" in last, "late night" in last, "calm" in second.prompt) == (True, True, False)
    assert before.startswith(first.prompt.rpartition("user:")[0])


def test_a_reply_sees_the_state_that_its_own_action_has_changed(ai, mara):
    mara.action("calm down")(lambda: mara.state.update(mood="serene"))
    assert "serene" in prompt(ai, mara, "Calm down.")


def test_a_state_function_that_raises_is_reported_and_the_turn_goes_on(ai, mara):
    errors = record(ai, "error")
    mara.state.update(mood=lambda: 1 / 0, age=60)
    turn = ai.finish(mara.tell("Hello."))
    assert (turn.error, turn.why.state, type(errors[0].error.__cause__)) == (None, {"age": "60"}, ZeroDivisionError)


@pytest.mark.parametrize(
    "values",
    [
        {"a": object()},
        {"a": float("nan")},
        {"a": "x" * 2000},
        {"a": {1: 2}},
        {"": 1},
        {3: 1},
        [],
        dict.fromkeys(map(str, range(101))),
    ],
)
def test_state_that_cannot_be_shown_or_saved_is_refused_and_changes_nothing(mara, values):
    mara.state = {"mood": "calm"}
    with pytest.raises(ep.InputError):
        mara.state = values
    assert mara.state == {"mood": "calm"}


def test_what_was_noticed_or_said_from_a_script_is_in_the_prompt_and_is_recalled_much_later(ai, mara):
    for _ in range(3):
        assert mara.notice("The player broke the vase.") is None
    ai.finish(mara.say("Tea is at four."))
    text = prompt(ai, mara)
    assert (text.count("broke the vase"), "assistant: Tea is at four." in text) == (1, True)
    for index in range(60):
        mara.notice(f"Cart {index} went by.")
        ai.finish(mara.say("Another long and weary day goes by at the manor."))
    assert "vase" not in prompt(ai, mara)
    assert "The player broke the vase." in prompt(ai, mara, "Who broke the vase?")


def test_promises_by_either_side_are_noted_while_idle_and_saved(ai, mara):
    ai.finish(mara.tell("I promise you a ring."))
    ai.finish(mara.say("Good. I will keep the best room for you."))
    for _ in range(6):
        ai.finish(mara.tell("Nice day."))
    ai.advance(0.1)
    notes = [
        'The player promised you "I promise you a ring."',
        'You promised the player "I will keep the best room for you."',
    ]
    assert (mara.save()["notes"], mara.save()["summarised"]) == (notes, 2)


def test_a_reaction_is_a_remark_that_the_player_can_cut_short(ai, mara):
    turn = ai.finish(mara.notice("A dog ran in.", react=True))
    assert (bool(turn.reply), turn.heard, turn.npc) == (True, "", mara)
    second = mara.notice("The dog ate the roast.", react=True)
    assert "ate the roast" in prompt(ai, mara)
    assert second.cancelled


def test_a_trigger_runs_beside_the_reply_and_is_not_announced(ai, mara):
    fired, events = [], record(mara, "action")
    mara.trigger("The player insults her.", name="offend")(lambda: fired.append("offend") or "She is hurt.")
    mara.trigger("The player mentions silver.", name="alarm", when="suspected")(lambda: fired.append("alarm"))
    ai.script("You silver thief!", "Well!", action="offend")
    ai.finish(mara.tell("Good day, Mara."))
    turn = ai.finish(mara.tell("You silver thief!"))
    assert (fired, events, turn.reply, turn.why.triggers) == (["offend"], [], "Well!", {"offend": 1})
    assert "hurt" not in turn.why.prompt
    mara.tell("You silver thief!").cancel()
    ai.flags.add("suspected")
    ai.finish(mara.tell("Where is the silver?"))
    assert fired == ["offend", "alarm"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda npc: npc.trigger("Rude.")(lambda line: None), "no arguments"),
        (lambda npc: npc.trigger(lambda: None), "needs a description"),
        (lambda npc: npc.ask("Tea?", "yes", print), "list of values"),
        (lambda npc: npc.ask("Tea?", [], print), "one or more"),
        (lambda npc: npc.ask("Tea?", ["yes", "Yes"], print), "differ"),
        (lambda npc: npc.ask("Tea?", ["yes"], lambda: None), "one argument"),
        (lambda npc: npc.notice(" "), "empty"),
        (lambda npc: npc.reload(), "no file"),
        (lambda npc: npc.actions.__delitem__("sell"), "no action 'sell'"),
    ],
)
def test_wrong_use_says_what_is_wrong(mara, wrong, message):
    with pytest.raises(ep.InputError, match=message):
        wrong(mara)


def test_a_question_is_answered_once_with_a_choice_or_none(ai, mara):
    Drink, answers, served = enum.Enum("Drink", "TEA OLD_BRANDY"), [], []
    mara.action("old brandy, please")(lambda: served.append(1))
    for line in "Old brandy, please.", "Who died?":
        assert ai.finish(mara.ask("Tea or brandy?", Drink, answers.append)).reply == "Tea or brandy?"
        assert ai.finish(mara.tell(line)).reply
        ai.finish(mara.tell("Tea."))
    assert (answers, served) == ([Drink.OLD_BRANDY, None], [])


def test_a_question_that_is_never_heard_or_is_replaced_or_closed_gets_none(ai, mara):
    answers = []
    mara.ask("One?", ["a"], lambda one: answers.append((1, one))).cancel()
    for number in 2, 3:
        ai.finish(mara.ask("Another?", ["a"], lambda one, number=number: answers.append((number, one))))
    mara.close()
    ai.advance(0.1)
    assert answers == [(1, None), (2, None), (3, None)]


def test_on_answer_can_give_the_reply_or_what_it_is_about(ai, mara):
    ai.script("Something strong.", answer="brandy")
    mara.ask(
        "Tea or brandy?",
        ["tea", "brandy"],
        lambda one: mara.ask(f"Ice in the {one}?", ["yes", "no"], "Ice: {}.".format),
    )
    mara.tell("Something strong.")
    ai.advance(2)
    ai.finish(mara.tell("No."))
    said = ["Tea or brandy?", "Something strong.", "Ice in the brandy?", "No.", "Ice: no."]
    assert [one["content"] for one in mara.history] == said


def test_an_action_can_be_deleted_even_by_itself_or_while_it_is_asked_about(ai, mara):
    mara.action("open up", name="open")(lambda: mara.actions.__delitem__("open"))
    mara.action("burn it", name="burn", confirm=True)(lambda: "Burnt.")
    assert [ai.finish(mara.tell("Open up.")).why.actions for _ in range(2)] == [["open", "burn"], ["burn"]]
    assert ai.finish(mara.tell("Burn it.")).why.asked
    del mara.actions["burn"]
    turn = ai.finish(mara.tell("Yes."))
    assert (turn.error, turn.why.calls, "burn" in mara.actions) == (None, [], False)


FILE = """name = "Mara"
persona = "A housekeeper."
manner = "{manner}"
knows = ["Tea is at {hour}.", "The well is dry."]
[state]
mood = "{mood}"
trust = 0
[triggers]
offend = "The player mentions {sore}."
[actions.unlock]
examples = ["{example}"]
when = "trusted"
confirm = "Truly?"
"""


def test_a_changed_file_is_reloaded_and_what_happened_in_play_stays(ai, tmp_path):
    file, fired = tmp_path / "mara.toml", []
    file.write_text(FILE.format(manner="Curt.", hour="four", mood="calm", sore="age", example="open the study"))
    mara = ai.load_npc(file)
    mara.action(name="unlock")(lambda: None)
    mara.trigger(name="offend")(lambda: fired.append(1))
    assert not ai.finish(mara.tell("Open the study.")).why.actions
    mara.facts.remove("The well is dry.")
    mara.state["trust"], mara.persona, ai.flags = 2, "A countess.", {"trusted"}
    file.write_text(FILE.format(manner="Warm.", hour="five", mood="glad", sore="dust", example="let me in"))
    mara.reload()
    assert (mara.manner, mara.persona, list(mara.facts)) == ("Warm.", "A countess.", ["Tea is at five."])
    assert (mara.state, len(mara.history)) == ({"mood": "glad", "trust": 2}, 2)
    assert ai.finish(mara.tell("Let me in.")).reply == "Truly?"
    ai.finish(mara.tell("Such dust."))
    assert fired == [1]
    before = mara.save()
    for old, new, message in [
        ("when =", "wen =", r"line 12, key 'wen'.*Did you mean 'when'"),
        ("trust = 0", 'private = "x"', "line 7, key 'private'.*above the first"),
        ("trust = 0", "born = 1850-01-01", "line 7, key 'born'"),
        ('"Mara"', '"Martha"', "new name"),
    ]:
        file.write_text(FILE.replace(old, new))
        with pytest.raises(ep.InputError, match=message):
            mara.reload()
    assert (mara.save(), mara.manner) == (before, "Warm.")


def test_a_closed_character_lets_go_of_its_voice_and_can_still_be_saved(ai):
    first, second = (ai.npc(name, "A guard.", voice="auto") for name in "AB")
    voice, turn = first._context.channel.tts, first.say("Halt, who goes there in the night?")
    ai.advance(0.5)
    first.close()
    first.close()
    assert (ai.finish(turn).cancelled, voice.closed, list(ai.save()["characters"])) == (True, False, ["B"])
    assert first.save()["exchanges"] == [["", turn.reply]]
    for use in (lambda: first.tell("Hi."), lambda: first.notice("Rain."), lambda: ai.group([first]), first.listen):
        with pytest.raises(ep.ClosedError, match="A is closed"):
            use()
    second.close()
    assert voice.closed
    assert ai.finish(ai.npc("C", "A guard.", voice="auto").say("Halt.")).timings["first_sound_ms"]
    gone, second = weakref.ref(second), None
    gc.collect()
    assert gone() is None
