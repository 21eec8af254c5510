"""Hands-free, with a player who hums along, breaks in, or stops to think."""

import pytest
from support import record

from engine_plugin.testing import ScriptedEngine

TALE = "The river rose in the night and took the old bridge and half of the mill with it"


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A smith.", voice="auto")


@pytest.mark.parametrize(
    ("said", "line", "interrupts"),
    [
        *((f"{TALE}.", hum, False) for hum in ("Mm-hmm.", "Mhm", "Uh-huh.", "Yeah.", "I see.")),
        *((f"{TALE}.", line, True) for line in ("Wait.", "No!", "Okay, stop.", "Yeah, but who paid for the mill?")),
        (f"Ready? {TALE}.", "Yeah.", True),
    ],
)
def test_a_hum_lets_the_character_go_on_and_a_word_stops_it(ai, brom, said, line, interrupts):
    waiting, turn = brom.listen(hands_free=True), brom.say(said)
    ai.advance(1)
    ai.player_says(line)
    assert ai.finish(turn).cancelled == interrupts
    if not interrupts:
        ai.player_says(line := "Who paid?")
    assert ai.finish(waiting).heard == line


@pytest.mark.parametrize(
    ("first", "pause_s"), [("Sell me a sword.", 1.0), ("Sell me a sword and...", 1.8), ("Tell me of the", 1.8)]
)
def test_nothing_is_said_or_done_for_half_of_a_line(ai, brom, first, pause_s):
    ran, done = [], record(brom, "done")
    brom.action(first, name="sell")(lambda: ran.append(first))
    brom.listen(hands_free=True)
    ai.player_says(first)
    ai.advance(0.3 * len(first.split()) + pause_s)
    ai.player_says("Never mind.")
    ai.advance(10)
    assert (ran, [bool(one.turn.reply) for one in done]) == ([], [False, True])
