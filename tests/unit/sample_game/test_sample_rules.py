"""The sample's quest, world, saves and settings, with no GL and no models."""

import contextlib
import json
import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORED

from engine_plugin.testing import ScriptedEngine
from sample_game import saves
from sample_game.controls import Script
from sample_game.game import Game
from sample_game.quality import QUALITIES, choose
from sample_game.quest import Quest, is_password
from sample_game.settings import Choice, Panel, Row
from sample_game.world import Player, World

SOLUTION = ("order", "cider"), ("trade",), ("give_lantern",), ("open_gate", "Silver heron!")
MOVES = *SOLUTION, ("order", "bread"), ("sell", "sword"), ("sell", "shield"), ("open_gate", "please"), ("leave",)


@pytest.fixture
def game(tmp_path):
    with contextlib.closing(Game(ScriptedEngine(), {}, tmp_path / "save.json", "auto", voices=False)) as game:
        yield game


def play(quest, moves):
    return [getattr(quest, name)(*arguments) for name, *arguments in moves]


def walk(world, seconds):
    for _ in range(round(seconds * 30)):
        world.walk(1, 0, 1 / 30)
        world.update(1 / 30)


def test_each_step_of_the_quest_succeeds_and_gives_a_new_objective():
    quest, objectives, secret = Quest(), set(), []
    for move in SOLUTION:
        assert play(quest, [move])[0].ok
        objectives.add(quest.objective)
        secret.append(quest.secret_available)
    assert (len(objectives), secret, quest.inventory) == (4, [False, False, True, True], ["27 gold"])


@pytest.mark.parametrize(
    ("done", "move", "reason"),
    [
        (0, ("trade",), "no cider"),
        (0, ("sell", "sword"), "cannot pay 40"),
        (1, ("order", "cider"), "already has"),
        (1, ("give_lantern",), "no lantern"),
        (2, ("open_gate", "silver heron"), "in the dark"),
        (3, ("open_gate", "golden heron"), "right password"),
        (3, ("trade",), "already traded"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(done, move, reason):
    quest = Quest()
    play(quest, SOLUTION[:done])
    before, (outcome,) = quest.save(), play(quest, [move])
    assert (outcome.ok, quest.save()) == (False, before)
    assert reason in outcome.text


@given(st.integers(3, 80), st.lists(st.sampled_from(MOVES), max_size=12))
def test_whatever_the_player_does_the_quest_can_be_saved_and_won(coins, moves):
    quest = Quest(coins)
    play(quest, moves)
    quest = Quest.load(json.loads(json.dumps(quest.save())))
    play(quest, [*SOLUTION, ("leave",)])
    assert quest.won


@pytest.mark.parametrize(
    "said",
    ["SILVER HERON.", "silver-herron", "It's Sylver Haron, I think", "silverheron", "silver herring", "silver hair on"],
)
def test_the_password_survives_speech_recognition(said):
    assert is_password(said)


@pytest.mark.parametrize("said", ["", "silver", "heron", "silver here", "silver sword", "golden heron", "heron silver"])
def test_half_of_the_password_is_not_enough(said):
    assert not is_password(said)


def test_the_gate_stops_the_player_until_it_is_open_and_walking_through_wins():
    world = World()
    world.head_for_gate()
    walk(world, 5)
    assert (world.player.z > -world.scene["radius"], world.quest.won) == (True, False)
    play(world.quest, SOLUTION)
    walk(world, 5)
    assert world.quest.won


def test_the_player_slides_round_the_fire_and_stops_at_a_wall():
    world = World()
    fire, inn = world.scene["fire"], world.scene["houses"][0]
    world.player = Player(fire[0] + 0.3, fire[1] + 2, 0)
    for _ in range(15):
        walk(world, 0.1)
        assert world.player.distance(fire) > 1
    assert world.player.z < fire[1]
    world.player = Player(-5.6, -4.0, math.radians(inn["turn"]))
    walk(world, 2)
    assert world.player.distance(inn["at"]) > inn["size"][2] / 2


@pytest.mark.parametrize("name", ["Mira", "Brom", "Aldric"])
def test_a_character_can_be_approached_and_turns_to_the_player_and_blinks(name):
    world, blinks = World(), []
    world.approach(name)
    actor, player = world.actors[name], world.player
    assert (world.nearest(), world.free(player.x, player.z, gate_open=False)) == (name, True)
    player.x += 1.5
    for _ in range(240):
        world.update(1 / 60)
        blinks.append(actor.weights[-1])
    assert actor.turn == pytest.approx(player.bearing(actor.at), abs=0.01)
    assert max(blinks) > 0.9
    assert blinks.count(0) > 200


def test_a_save_comes_back_whole_and_leaves_no_other_file(tmp_path):
    path = tmp_path / "Игры" / "save.json"
    save = saves.Save(Player(1, 2.5, -3), Quest(items=["cider"]), {"Mira": {"said": ["é"]}})
    saves.write(path, save)
    assert (saves.read(path), list(path.parent.iterdir())) == (save, [path])


def test_a_failed_write_keeps_the_old_save(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "save.json"
    saves.write(path, old := saves.Save(Player(0, 0, 0), Quest(), {}))
    monkeypatch.setattr(saves.os, "fsync", full)
    with pytest.raises(saves.SaveError, match="No space"):
        saves.write(path, saves.Save(Player(1, 1, 1), Quest(), {}))
    assert (saves.read(path), list(tmp_path.iterdir())) == (old, [path])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{", "", "not a usable save"),
        ('"format": 2', '"format": 3', "format is 3"),
        ('"x": 0', '"x": NaN', "finite"),
        ('"coins": 30', '"coins": "30"', "coins has the wrong type"),
        ('"coins": 30', '"coins": 0', "cannot reach"),
        ('"traded": false', '"traded": true', "cannot reach"),
        ('"items": []', '"items": [[]]', "must hold names"),
        ('"ai": {}', '"ai": 3', "no characters"),
    ],
)
def test_a_damaged_save_is_refused_with_the_reason(tmp_path, old, new, reason):
    path = tmp_path / "save.json"
    saves.write(path, saves.Save(Player(0, 0, 0), Quest(), {}))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(saves.SaveError, match=reason):
        saves.read(path)


def test_the_panel_applies_only_a_new_available_choice_that_is_picked():
    picked = ["cpu"]
    choices = [Choice("cpu", "CPU"), Choice("cuda", "CUDA", unavailable="no driver"), Choice("cloud", "Cloud")]
    panel = Panel([Row("Device", lambda: choices, lambda: picked[-1], picked.append)])
    for step in (0, 0, 1):
        panel.move(step)
        panel.enter()
    panel.move(1)
    assert picked == ["cpu"]
    panel.enter()
    assert (picked, panel.rows[0].current) == (["cpu", "cloud"], "Cloud")


def test_auto_quality_is_low_only_on_software_gl():
    assert choose("auto", "llvmpipe (LLVM 15.0.6, 256 bits)") == QUALITIES["low"]
    assert choose("auto", "NVIDIA GeForce RTX 3060/PCIe/SSE2") == QUALITIES["high"]


def test_loading_restores_the_game_and_a_bad_save_changes_nothing(game, tmp_path):
    order = game.world.quest.order
    game.save()
    order("cider")
    game.load()
    assert order("cider").ok
    saves.write(tmp_path / "save.json", saves.Save(Player(99, 0, 0), Quest(), {}))
    game.load()
    assert "not a usable save" in game.notices.problem
    assert (game.world.quest.items, game.world.player) == (["cider"], World().player)


def test_a_script_walks_out_once_the_gate_is_open(game, capsys):
    game.world.restore(game.world.player, Quest(traded=True, lantern_hung=True, gate_open=True))
    script = Script(game, [])
    for _ in range(100):
        script.update(0.05)
        game.update(0.05)
    assert (script.finished, capsys.readouterr().out.count("You have won.")) == (True, 1)


def test_a_save_from_the_first_release_opens_whole(game, tmp_path):
    path = shutil.copy(STORED / "village-1.json", tmp_path / "save.json")
    game.load()
    assert (game.notices.problem, game.world.quest.inventory) == ("", ["27 gold", "cider"])
    path.unlink()
    game.save()
    old, new = (json.loads(one.read_bytes()) for one in (STORED / "village-1.json", path))
    assert (new["player"], new["quest"]) == (old["player"], old["quest"])
    assert all(
        one["exchanges"] == new["ai"]["characters"][name]["exchanges"] for name, one in old["characters"].items()
    )


def run(game, seconds):
    for _ in range(round(seconds * 60)):
        game.ai.advance(1 / 60)
        game.update(1 / 60)


def test_speaking_with_no_one_near_says_where_to_go(game):
    game.world.player.yaw += math.pi
    game.talk.press()
    assert game.notices.news == "No one can hear you from here. Walk up to Brom, behind you."


def test_a_character_reacts_once_to_what_the_player_does(game):
    game.world.head_for_gate()
    walk(game.world, 5)
    run(game, 3)
    game.save()
    game.load()
    run(game, 3)
    assert game.ai.npcs["Aldric"].save()["noticed"] == [[0, "The player rattled the locked gate."]]


def test_two_are_together_at_the_inn_once_the_lantern_hangs(game):
    game.world.restore(game.world.player, Quest(traded=True, lantern_hung=True))
    game.world.approach("Mira")
    assert game.world.free(game.world.player.x, game.world.player.z, gate_open=False)
    run(game, 0.2)
    game.talk.say("Brom, what does a sword cost?")
    run(game, 2)
    assert [text for text, _ in game.talk.dialogue()][1] == "Brom: A sword costs 40 gold."
    assert "Knew: A sword costs 40 gold." in dict(game.talk.why())
    assert "40 gold" in game.ai.npcs["Mira"].save()["noticed"][-1][1]
