"""Scenario files, and what counts as a miss."""

from typing import Literal

import pytest

import engine_plugin as ep
from engine_plugin.cli.scenarios.expectations import misses
from engine_plugin.cli.scenarios.file import ScenarioStep, read_scenario
from engine_plugin.core.languages import language
from engine_plugin.testing import ScriptedEngine


@pytest.fixture(scope="module")
def turn():
    def sell(item: Literal["iron_sword", "shield"], count: int = 1): ...

    with ScriptedEngine() as ai:
        brom = ai.npc("Brom", "A smith.")
        brom.action(sell)
        ai.script(
            "Two.",
            "That is forty gold, yesterday's price.",
            action="sell",
            arguments={"item": "iron_sword", "count": 2},
        )
        return ai.finish(brom.tell("Two."))


@pytest.mark.parametrize(
    ("met", "missed"),
    [
        ({"calls": "sell"}, {"calls": []}),
        ({"calls": ["sell(item='Iron sword', count=2)"]}, {"calls": ["sell(count=3)"]}),
        ({"says": ["40 gold", "cheap|PRICE"]}, {"says": ["gold 40"]}),
        ({"never_says": "yes"}, {"never_says": "forty"}),
        ({"speaker": "Brom"}, {"speaker": "Mira"}),
        ({"silent": ["Mira"]}, {"silent": True}),
        ({"asks": False}, {"asks": True}),
        ({"triggers": []}, {"triggers": "offend"}),
    ],
)
def test_each_kind_of_expectation_can_be_met_and_missed(turn, met, missed):
    assert [len(list(misses(ScenarioStep(**keys), [turn], language("en")))) for keys in (met, missed)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'characters = "a.toml"\n[[step]]\nsays = "x"\n[[step]]\nsais = "x"',
            r"line 5, key 'sais'.*Did you mean 'says'",
        ),
        ('characters = "a.toml"\n[[step]]\ncalls = "sell(sword)"', "line 2.*cannot be read"),
        ('characters = "a.toml"\n[[step]]\nsay = "Hi."', "expects nothing"),
        ('characters = "a.toml"\n[[step]]\nsays = "a|"', "no word"),
        ('[[step]]\nsays = "x"', "no one to talk to"),
        ('[[step]]\nsays = "x"\ncharacters = "a.toml"', "above the first"),
        ('setup = "game.py"\n[[step]]\nsays = "x"', "game.py:setup"),
        ('characters = "a.toml"', r"\[\[step\]\]"),
    ],
)
def test_a_fault_in_a_file_is_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ep.InputError, match=message):
        read_scenario(tmp_path / "s.toml")
