"""Whatever changed in play holds after a load into a newly started game."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STORED, record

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
    brom.load(npc)
    ai.facts.load(world)
    assert (brom.save()["exchanges"], ai.facts.save()) == (npc["exchanges"], world | {"format": 2})
    assert [line["content"] for line in brom.history][1:] == ["You bought a sword.", "Stay a while, Zoë."]
    assert list(brom.facts) == ["Ysolde Varrow keeps the mill.", "It rains."]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: json.dumps(state), "json.loads"),
        (lambda state: {**state, "format": 3}, "newer release"),
        (lambda state: {**state, "format": True}, "format"),
        (lambda state: {**state, "name": "Mira"}, "'Mira'"),
        (lambda state: {**state, "exchanges": [["a", "b"], ["c", 4]]}, r"exchanges\[1\].*Nothing was changed"),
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


def through_a_file(data):
    copy = json.loads(json.dumps(data))
    assert copy == data
    return copy


def known(ai, npc, line):
    return ai.finish(npc.tell(line)).why.facts


@pytest.fixture
def later():
    with ScriptedEngine() as ai:
        yield ai


@pytest.mark.parametrize("has_talked", [False, True])
def test_lore_and_secrets_from_play_are_there_in_a_new_game(ai, later, tmp_path, has_talked, caplog):
    (tmp_path / "diary.md").write_text("The vault lies under the mill.")
    mara = ai.npc("Mara", "A maid.", knows=["The butler hid the will."])
    if has_talked:
        ai.finish(mara.tell("Hello."))
    mara.facts.read(tmp_path / "diary.md")
    mara.facts.add("The password is marmalade.", when="trusted")
    mara.facts.add("The ring is in the well.", when=lambda: True)
    mara.facts.add("The ghost is a maid.", when=lambda: False)
    mara.facts.add("The butler hid the will.", when="bribed")
    data = through_a_file(mara.save())
    assert "marmalade" not in str(data)

    again = later.npc("Mara", "A maid.", knows=["The butler hid the will."])
    again.load(data)
    assert sorted(again.facts) == sorted(mara.facts)
    told = [
        one in str(known(later, again, f"What of the {one}?"))
        for one in ("vault", "ring", "password", "ghost", "butler")
    ]
    assert told == [True, True, False, False, False]
    assert "stays locked" in caplog.text
    later.flags.add("trusted")
    assert "The password is marmalade." in known(later, again, "What is the password?")


def test_an_update_reaches_an_old_save_and_what_play_removed_stays_removed(ai, later, tmp_path):
    def set_up(ai, lore, code):
        (tmp_path / "lore.md").write_text(lore)
        npc = ai.npc("Mara", "A maid.")
        npc.facts.read(tmp_path / "lore.md")
        npc.facts.add(f"The code is {code}.", key="code", when=lambda: True)
        npc.facts.add("The bridge is down.", key="bridge")
        npc.state.update(mood="calm", hurt=True)
        return npc

    mara = set_up(ai, "Tea costs 2 pence. The well is dry.", 11)
    mara.facts.remove("The well is dry.")
    mara.facts.remove("bridge")
    ai.finish(mara.tell("Hello."))
    del mara.state["hurt"]
    mara.state["mood"] = "cross"
    again = set_up(later, "Tea costs 3 pence. The well is dry.", 22)
    again.state["age"] = 40
    again.load(through_a_file(mara.save()))
    assert (list(again.facts), again.state) == (["Tea costs 3 pence.", "The code is 22."], {"mood": "cross", "age": 40})


def test_loading_an_earlier_save_takes_back_all_that_came_after(ai, brom, tmp_path):
    (tmp_path / "act2.md").write_text("The king is dead.")
    brom.action("go away", name="leave")(lambda: None)
    brom.state["bag"] = ["rope"]
    before = ai.save()
    brom.facts.read(tmp_path / "act2.md")
    ai.facts.add("The heir lives.", when="act 2")
    ai.flags.add("act 2")
    ai.state["act"], brom.private, brom.improvises = 2, "You did it.", True
    brom.state["bag"].append("crown")
    brom.notice("The bells rang.")
    del brom.actions["leave"]
    ai.finish((edda := ai.npc("Edda", "A weaver.")).tell("The king is dead."))
    after = ai.save()
    ai.load(before)
    assert (len(brom.facts), len(ai.facts), ai.flags, ai.state, edda.history) == (2, 0, set(), {}, [])
    assert (brom.private, brom.improvises, brom.state, list(brom.actions)) == ("", False, {"bag": ["rope"]}, ["leave"])
    ai.load(through_a_file(after))
    assert (ai.save(), list(brom.actions), brom.private) == (after, [], "You did it.")


def shop(ai, sold):
    npc = ai.npc("Brom", "A smith.")
    npc.action("sell me the sword", name="sell", confirm=True)(lambda: sold.append(1) or "Sold a sword.")
    return npc


def test_a_question_that_waits_and_an_action_that_has_just_run_are_saved(ai, later):
    sold, saves = [], []
    brom, again = shop(ai, []), shop(later, sold)
    ai.finish(brom.tell("Sell me the sword."))
    again.load(through_a_file(brom.save()))
    again.on("action", lambda _: saves.append(again.save()))
    later.finish(again.tell("Yes."))
    assert sold == [1]
    brom.load(saves[0])
    assert (brom.history[-1]["content"], brom.save()["calls"][0]["result"]) == ("Yes.", "Sold a sword.")
    assert not ai.finish(brom.tell("Yes.")).why.calls


def test_the_games_own_question_is_saved_even_before_it_is_spoken(ai, brom, later):
    answers, again = [], later.npc("Brom", "A smith.")
    brom.ask("Tea or ale?", ["tea", "ale"], answers.append)
    data, events = through_a_file(brom.save()), record(again, "answer")
    for engine, npc in (ai, brom), (later, again):
        npc.load(data)
        engine.finish(npc.tell("Ale, please."))
    assert (answers, [(one.name, one.text) for one in events]) == (["ale"], [("Tea or ale?", "ale")])


def test_namesakes_and_characters_that_are_not_made_yet_keep_their_own_memories(ai, later):
    for line in "One.", "Two.":
        ai.finish((guard := ai.npc("Guard", "A guard.")).say(line))
    guard.state["mood"] = "bored"
    later.npc("Guard", "A guard.")
    later.load(data := through_a_file(ai.save()))
    assert later.save() == data
    second = later.npc("Guard", "A guard.")
    second.state["mood"] = "keen"
    later.advance(0.1)
    assert (second.history[0]["content"], second.state["mood"], later.npcs["Guard #2"]) == ("Two.", "bored", second)


def test_one_bad_character_in_a_saved_game_changes_nobody(ai, brom):
    ai.npc("Edda", "A weaver.")
    data = ai.save()
    data["characters"]["Edda"]["exchanges"] = 3
    ai.finish(brom.say("Good day."))
    ai.flags.add("dawn")
    before = ai.save()
    for bad, message in (data, "'Edda'.*exchanges"), (brom.save(), "characters.*missing"):
        with pytest.raises(ep.InputError, match=message):
            ai.load(bad)
    assert ai.save() == before


CHANGES = st.lists(st.tuples(st.sampled_from(["add", "hide", "remove", "read", "talk"]), st.sampled_from("ABC")))


@settings(max_examples=100)
@given(CHANGES, CHANGES)
def test_any_changes_after_any_set_up_come_back(tmp_path_factory, set_up, play):
    def change(ai, npc, changes):
        for verb, key in changes:
            text = f"{key} is so."
            if verb == "read":
                (file := tmp_path_factory.getbasetemp() / f"{key}.md").write_text(text)
                npc.facts.read(file)
            elif verb == "talk":
                ai.finish(npc.say("Hm."))
            elif verb != "remove":
                npc.facts.add(text, when="flag" if verb == "hide" else None)
            elif text in npc.facts:
                npc.facts.remove(text)
        return npc

    with ScriptedEngine() as ai, ScriptedEngine() as later:
        first, second = (change(one, one.npc("Mara", "A maid.", ["A is so."]), set_up) for one in (ai, later))
        second.load(change(ai, first, play).save())
        stores = [npc._agent.facts for npc in (first, second)]
        assert [(one.texts, sorted(one.locked(lambda _: False))) for one in stores[1:]] == [
            (stores[0].texts, sorted(stores[0].locked(lambda _: False)))
        ]


def test_a_load_gives_a_question_its_own_function_back_and_no_other(ai, brom):
    bought = []
    ai.finish(brom.ask("Buy it?", ["yes", "no"], lambda _: bought.append("sword")))
    data = ai.save()
    ai.finish(brom.tell("Yes."))
    brom.ask("Buy it?", ["yes", "no"], lambda _: bought.append("castle"))
    brom.interrupt()
    ai.load(data)
    ai.finish(brom.tell("Yes."))
    assert bought == ["sword", "sword"]


def test_no_secret_is_freed_by_an_update_a_new_text_or_a_shared_fact_and_none_shows_in_a_save(ai, later):
    def set_up(ai, when):
        npc = ai.npc("Mara", "A maid.")
        npc.facts.add("The key is under the anvil.", when=when)
        npc.facts.add("Nothing much.", key="clue", when=lambda: True)
        npc.facts.add("The butler did it.", when="solved")
        ai.facts.add("The ring is fake.")
        npc.facts.add("The ring is fake.", when="solved")
        return npc

    mara, again = set_up(ai, None), set_up(later, "trusted")
    mara.facts.add("The gem is in the well.", key="clue", when=lambda: False)
    mara.facts.remove("The butler did it.")
    again.load(data := mara.save())
    assert (known(later, again, "The key, the gem, the ring, the butler?"), len(again.facts)) == ([], 3)
    assert "butler did" not in str([data, again.save()])


def test_what_changes_before_anyone_has_spoken_is_play(ai, later):
    data, mara = ai.npc("Mara", "A maid.").save(), later.npc("Mara", "A maid.")
    later.advance(1)
    mara.persona, mara.state["dead"] = "A ghost.", True
    mara.facts.add("Mara is the killer.", when=lambda: True)
    mara.load(data)
    assert (mara.persona, mara.state, list(mara.facts)) == ("A maid.", {}, [])
