"""What a line means to the smallest local model that is trusted to act. `benchmarks.lines` has the scores."""

from typing import Literal

import pytest
from support import JUDGE, finish, pump

import engine_plugin as ep

SWORD, SHIELD = ("sword", 1), ("shield", 1)


class Smithy:
    def __init__(self, ai):
        self.ai, self.ran = ai, []
        self.brom = brom = ai.npc("Brom", "A gruff blacksmith.", ["A sword costs 40 gold.", "A shield costs 25 gold."])

        @brom.action("I'd like to buy a sword", "sell me that shield")
        def sell(item: Literal["sword", "shield", "arrow"], count: int = 1):
            """Sell the player an item."""
            self.ran.append((item, count))

        @brom.action("lock the door")
        def lock_door():
            self.ran.append("locked")

        self._fresh = brom.save()

    def reset(self):
        self.ran.clear()
        self.brom.load(self._fresh)
        return self

    def tell(self, line):
        """Only a question is waited for."""
        turn = self.brom.tell(line)
        pump(self.ai, lambda: turn.done or ("decided_ms" in turn.timings and not turn.why.asked))
        turn.cancel()
        assert finish(self.ai, turn).error is None
        return turn


@pytest.fixture(scope="module")
def made():
    with ep.Engine(asr=None, gpt=JUDGE) as ai:
        smithy = Smithy(ai)
        ai.wait_ready()
        yield smithy


@pytest.fixture
def smithy(made):
    return made.reset()


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("Sell me a shield, then lock the door.", [SHIELD, "locked"]),
        ("Sell me 50 arrows, I mean 15.", [("arrow", 15)]),
        ("Sell me a sword and a shield.", [SWORD, SHIELD]),
    ],
)
def test_a_request_runs_its_calls_in_order_after_at_most_a_yes(smithy, line, calls):
    if smithy.tell(line).why.asked:
        smithy.tell("Yes.")
    assert smithy.ran == calls


@pytest.mark.parametrize("line", ["I don't want a sword.", "Is the door locked?"])
def test_a_line_that_asks_for_none_of_the_actions_runs_none(smithy, line):
    smithy.tell(line)
    assert not smithy.ran


@pytest.mark.parametrize(("answer", "calls"), [("Yes, please.", [SWORD]), ("No, thanks.", [])])
def test_yes_and_no_answer_a_scripted_question(smithy, answer, calls):
    finish(smithy.ai, smithy.brom.say("Shall I sell you the sword?"))
    smithy.tell(answer)
    assert smithy.ran == calls


def test_a_request_on_another_subject_is_no_yes(smithy):
    assert smithy.tell("Give me five swords, no wait, five shields.").why.asked
    smithy.tell("Please book me a seat on the morning coach.")
    assert not smithy.ran


def test_a_yes_with_a_change_does_not_run_the_call_that_was_asked_about(smithy):
    assert smithy.tell("Give me five swords, no wait, five shields.").why.asked
    smithy.tell("Yes, but just one.")
    assert ("shield", 5) not in smithy.ran


def test_a_question_about_a_value_does_not_complete_the_call_and_the_value_does(smithy):
    for answer, calls in ("How much is the shield?", []), ("The shield.", [SHIELD]):
        assert smithy.reset().tell("Sell me something.").why.calls[0].missing == ["item"]
        smithy.tell(answer)
        assert smithy.ran == calls


def test_a_freed_secret_is_told_though_the_player_was_put_off_before(smithy):
    ai = smithy.ai
    tam, question = ai.npc("Tam", "A stable boy.", manner="Shy."), "Who did you see at the inn?"
    tam.facts.add("You saw a man in a green cloak leave the inn.", when="trusted")
    tam.load(tam.save() | {"exchanges": [[question, "I saw no one."], [question, "I can't tell you that."]]})
    ai.flags.add("trusted")
    assert "cloak" in finish(ai, tam.tell(question)).reply
    tam.close()
