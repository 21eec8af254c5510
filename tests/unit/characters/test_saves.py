import json

import pytest
from support import STORED

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine

NPC = json.loads((STORED / "npc-1.json").read_bytes())
CALL = {"exchange": 0, "name": "sell", "arguments": {"item": "sword", "count": 1, "now": True}, "result": "Sold."}


@pytest.fixture
def brom():
    with ScriptedEngine() as ai:
        yield ai.npc("Brom", "A smith.", knows=["A sword costs 40 gold."])


@pytest.mark.parametrize("state", [NPC, NPC | {"calls": [CALL]}])
def test_a_save_opens_whole(brom, state):
    brom.load(state)
    assert (json.dumps(brom.save()), list(brom.facts)) == (json.dumps(state), ["It rains."])


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (json.dumps(NPC), "json.loads"),
        ({"exchanges": 1, "format": 2}, "newer release"),
        (NPC | {"format": True}, "'format'"),
        (NPC | {"name": "Mira"}, "'Mira'"),
        (NPC | {"exchanges": [["a", "b"], ["c", 4]]}, r"'exchanges\[1\]\[1\]': It must be text.*Nothing was changed"),
        (NPC | {"facts": NPC["facts"] | {"set": {"a": " "}}}, "facts, key 'set'"),
        (NPC | {"calls": [CALL | {"exchange": 2}]}, "an exchange that is not there"),
        ({"format": 1}, "'name': It is missing"),
    ],
)
def test_a_bad_save_is_refused_and_changes_nothing(brom, state, message):
    before = brom.save()
    with pytest.raises(ep.InputError, match=message):
        brom.load(state)
    assert brom.save() == before
