"""A character's saved state."""

import copy
import json

import pytest
from support import STORED

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def ai():
    with ScriptedEngine() as ai:
        yield ai


@pytest.fixture
def brom(ai):
    return ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold.", "Ysolde Varrow keeps the mill."])


def test_saves_written_by_the_first_release_open_whole(ai, brom):
    npc, world = (json.loads((STORED / f"{name}-1.json").read_bytes()) for name in ("npc", "facts"))
    before = ai.facts.save()
    brom.load(npc)
    ai.facts.load(world)
    assert (brom.save(), ai.facts.save()) == (npc, world)
    assert [line["content"] for line in brom.history][1:] == ["You bought a sword.", "Stay a while, Zoë."]
    assert list(brom.facts) == ["Ysolde Varrow keeps the mill.", "It rains."]
    ai.facts.load(before)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: json.dumps(state), "json.loads"),
        (lambda state: {**state, "format": 2}, "newer release"),
        (lambda state: {**state, "format": True}, "format"),
        (lambda state: {**state, "name": "Mira"}, "'Mira'"),
        (lambda state: {**state, "exchanges": [["a", "b"], ["c", 4]]}, "exchange 2"),
        (lambda state: {**state, "exchanges": [], "facts": {**state["facts"], "set": {"a": None}}}, "fact"),
        (lambda state: {"format": 1}, "missing"),
    ],
)
def test_bad_saved_data_is_refused_and_changes_nothing(ai, brom, damage, message):
    ai.finish(brom.say("Good day."))
    before, turn = brom.save(), brom.say("Still here.")
    with pytest.raises(ep.InputError, match=message):
        brom.load(damage(copy.deepcopy(before)))
    assert brom.save() == before
    assert ai.finish(turn).reply == "Still here."
