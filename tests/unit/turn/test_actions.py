"""What may run and what is asked first. The scripted engine stands at the seam, and the rest of the turn is real."""

import dataclasses
import enum
import json
from typing import Literal

import pytest
from support import record

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


class Metal(enum.Enum):
    COLD_IRON = 1
    GOLD = 2


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold."])


@pytest.fixture
def tell(ai, brom):
    return lambda line: ai.finish(brom.tell(line))


@pytest.fixture
def sold():
    return []


@pytest.fixture
def shop(brom, sold):
    def add(**terms):
        @brom.action("I'd like to buy a sword", "sell me something", **terms)
        def sell(item: Literal["sword", "shield"], count: int = 1):
            sold.append((item, count))
            return f"The player bought a {item}."

    return add


def test_a_missing_argument_is_asked_for_and_the_answer_completes_the_call(shop, tell, sold):
    shop()
    turn = tell("Sell me something.")
    assert (turn.reply, turn.why.asked) == ("Which will it be: sword or shield?", True)
    assert (turn.why.calls[0].missing, sold) == (["item"], [])
    tell("Two shields.")
    assert sold == [("shield", 2)]


@pytest.mark.parametrize(("confirm", "question"), [(True, "Shall I sell sword?"), ("For 40 gold?", "For 40 gold?")])
@pytest.mark.parametrize(("answer", "runs"), [("Yes.", 1), ("No.", 0), ("Nice weather.", 0)])
def test_confirm_asks_first_and_only_a_yes_runs_it_once(shop, tell, sold, confirm, question, answer, runs):
    shop(confirm=confirm)
    assert (tell("I'd like to buy a sword.").reply, sold) == (question, [])
    tell(answer)
    tell("Yes.")
    assert len(sold) == runs


def test_a_yes_counts_only_for_a_question_that_was_heard_and_is_fresh(ai, brom, shop, tell, sold):
    shop(confirm="Truly?")
    unheard = brom.tell("I'd like to buy a sword.")
    ai.advance(0.1)
    assert (unheard.why.asked, unheard.reply) == (True, "")
    unheard.cancel()
    tell("Yes.")
    tell("I'd like to buy a sword.")
    ai.advance(61)
    tell("Yes.")
    tell("I'd like to buy a sword.")
    ai.finish(brom.say("Is that your dog?"))
    tell("Yes.")
    assert not sold


def test_to_repeat_the_request_is_no_yes_and_a_no_stands_though_its_reply_is_cut_off(ai, brom, shop, tell, sold):
    shop(confirm="Truly?")
    assert [tell("I'd like to buy a sword.").reply for _ in range(2)] == ["Truly?"] * 2
    refusal = brom.tell("No!")
    ai.advance(0.1)
    refusal.cancel()
    tell("Okay, bye.")
    assert not sold


def test_a_question_that_a_filter_dropped_waits_for_no_answer(brom, shop, tell, sold):
    shop(confirm="Hm. Truly?")
    brom.filter(lambda sentence: None)
    tell("I'd like to buy a sword.")
    tell("Yes.")
    assert not sold


def test_a_default_that_is_out_of_stock_is_not_sold(brom, tell):
    stock, got = ["shield"], []

    @brom.action("sell me one", choices={"item": lambda: stock[:1] or 1 / 0})
    def sell(item: str = "sword"):
        got.append(item)

    assert tell("Sell me one.").why.calls[0].missing == ["item"]
    stock.clear()
    assert (tell("Sell me one.").why.actions, got) == ([], [])


def test_an_action_that_ends_its_own_turn_leaves_its_result_in_the_history(brom, tell):
    brom.action("go away", name="leave")(lambda: brom.interrupt() or "Brom left.")
    tell("Go away.")
    assert brom.save()["calls"][0]["result"] == "Brom left."


def test_a_yes_answers_a_scripted_question(ai, brom, shop, tell, sold):
    shop()
    ai.finish(brom.say("Would you like to buy the shield?"))
    tell("Yes, please.")
    assert sold == [("shield", 1)]


def test_when_hides_an_action_and_is_asked_again_before_it_runs(ai, shop, tell, sold):
    shop(when="open", confirm=True)
    assert tell("I'd like to buy a sword.").why.actions == []
    ai.flags.add("open")
    assert tell("I'd like to buy a sword.").why.actions == ["sell"]
    ai.flags.clear()
    tell("Yes.")
    ai.script("Go on.", action="sell", arguments={"item": "sword"})
    assert (tell("Go on.").why.calls[0].problem, sold) == ("It is not offered.", [])


def test_a_condition_that_raises_hides_its_action_and_is_reported(ai, shop, tell, sold):
    errors = record(ai, "error")
    shop(when=lambda: 1 / 0)
    assert (tell("I'd like to buy a sword.").error, sold) == (None, [])
    assert isinstance(errors[0].error.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("nth", [1, 2])
def test_nothing_runs_after_a_condition_has_cancelled_the_turn(brom, shop, tell, sold, nth):
    asked = []
    shop(when=lambda: asked.append(1) or (len(asked) == nth and brom.interrupt()) or True)
    assert (tell("I'd like to buy a sword.").cancelled, sold) == (True, [])


def test_choices_are_read_at_each_turn_and_the_function_gets_the_games_own_value(ai, brom, tell):
    stock, got = [Metal.COLD_IRON], []
    brom.action("melt the metal", choices={"metal": lambda: stock}, name="melt")(lambda metal: got.append(metal))
    tell("Melt the cold iron metal.")
    assert tell("Melt the gold metal.").reply == "Which will it be: cold iron?"
    stock[:] = [Metal.GOLD]
    tell("Gold.")
    assert got == [Metal.COLD_IRON, Metal.GOLD]
    ai.script("That one.", action="melt", arguments={"metal": Metal.COLD_IRON})
    assert "cannot get metal" in tell("That one.").why.calls[0].problem
    stock.clear()
    assert (tell("Melt the metal.").why.actions, len(got)) == ([], 2)


def test_a_lookup_is_answered_from_and_is_no_action(brom, tell):
    actions = record(brom, "action")

    @brom.lookup("what does the candle cost")
    def price(item: Literal["candle", "rope"]):
        return f"A {item} is 2 gold."

    assert (tell("What does the rope cost?").reply, actions) == ("A rope is 2 gold.", [])


def test_why_is_plain_data_that_reads_well(shop, tell):
    shop()
    assert tell("How much is a sword?").why.facts == ["A sword costs 40 gold."]
    why = tell("I'd like to buy a sword.").why
    assert json.loads(json.dumps(dataclasses.asdict(why)))["calls"][0]["arguments"] == {"item": "sword", "count": 1}
    assert "sell(item='sword', count=1), 100% sure: ran. The player bought a sword." in str(why)
    assert "user: I'd like to buy a sword." in why.prompt


def test_calls_and_results_are_saved_with_the_history(ai, brom, shop, tell):
    shop()
    tell("I'd like to buy a sword.")
    saved, again = json.loads(json.dumps(brom.save())), ai.npc("Brom", "A smith.")
    again.load(saved)
    assert again.save()["calls"] == saved["calls"] != []
    with pytest.raises(ep.InputError, match="call 1"):
        again.load({**saved, "calls": [{**saved["calls"][0], "exchange": 9}]})


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"when": 3}, "when must be a function"),
        ({"confirm": 1}, "confirm must be True"),
        ({"choices": ["sword"]}, "dict by parameter"),
        ({"choices": {"iten": lambda: []}}, "Did you mean 'item'"),
        ({"choices": {"item": "sword"}}, "list of values"),
        ({"choices": {"item": iter(["sword"])}}, "only once"),
        ({"aliases": {"axe": ["hatchet"]}}, "none of its values"),
    ],
)
def test_bad_terms_are_refused_as_the_action_is_added(shop, terms, message):
    with pytest.raises(ep.InputError, match=message):
        shop(**terms)


def test_reply_settings_are_checked_and_none_brings_back_the_default(brom):
    usual, brom.max_tokens = brom.max_tokens, 20
    with pytest.raises(ep.InputError, match="temperature"):
        brom.temperature = -1
    assert brom.max_tokens == 20
    brom.max_tokens = None
    assert brom.max_tokens == usual
