"""Knowledge, actions, memory and crowds, through the public API."""

import json
import threading
from typing import Literal

import pytest
from support import finish, pump, record

import engine_plugin as ep
from engine_plugin.testing import ScriptedEngine


@pytest.fixture
def brom(ai):
    npc = ai.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold.", "Ysolde Varrow keeps the mill."])
    npc.max_tokens = 20
    return npc


def told(ai, npc, line, prompts):
    """Everything that the model was given for its answer. The answer itself is cut short."""
    prompts.clear()
    turn = npc.tell(line)
    pump(ai, lambda: turn.reply or turn.done)
    turn.cancel()
    return str([inputs for inputs, _ in prompts]) + turn.reply


def test_facts_can_be_added_changed_and_removed_while_running(ai, brom, prompts):
    fresh, question = brom.save()["exchanges"], "How much is an axe?"
    ai.facts.add("An axe costs 12 gold.", key="axe")
    assert "12 gold" in told(ai, brom, question, prompts)
    brom.facts.add("An axe costs 99 gold.", key="axe")
    text = told(ai, ai.npc("Edda", "A weaver."), question, prompts) + "|" + told(ai, brom, question, prompts)
    assert ["99 gold" in part for part in text.split("|")] == [False, True]
    brom.facts.remove("axe")
    ai.facts.remove("An axe costs 12 gold.")
    brom.load({**brom.save(), "exchanges": fresh})
    assert "axe costs" not in told(ai, brom, question, prompts)
    with pytest.raises(ep.InputError, match="no fact"):
        brom.facts.remove("axe")


def test_a_secret_reaches_no_model_until_its_condition_holds(ai, brom, prompts):
    trusted = []
    brom.facts.add("The password is Marmalade.", when=lambda: trusted)
    brom.facts.add("The treasure is buried at Quillhaven.", when="asked twice")
    for line, secret, free in (
        ("What is the password?", "Marmalade", lambda: trusted.append(1)),
        ("Where is the treasure buried?", "Quillhaven", lambda: ai.flags.add("asked twice")),
    ):
        assert secret not in told(ai, brom, line, prompts) + str(brom._agent.hints()) + json.dumps(brom.save())
        free()
        assert secret in told(ai, brom, line, prompts)


def test_only_a_line_that_asks_after_news_has_it_told(ai, prompts):
    npc = ai.npc("Tam", "A stable boy.", ["The mill is by the river."])
    finish(ai, npc.say("I know nothing."))
    npc.facts.add("The key is under the barrel.")
    lines = "Where is the key?", "Thank you.", "Where is the mill?"
    assert ["You now tell" in told(ai, npc, line, prompts) for line in lines] == [True, False, False]
    npc.close()


def test_names_and_values_are_hints_for_speech_recognition(ai, speak):
    line = speak("Have you seen Kayleth?")
    heard = []
    for knows in ([], ["The ranger Kayleth guards the wood."]):
        turn = ai.npc("Brom", "A smith.", knows).hear(line)
        pump(ai, lambda: turn.heard)  # noqa: B023
        turn.cancel()
        heard.append("Kayleth" in turn.heard)
    assert heard == [False, True]


def test_an_action_runs_on_the_games_thread_and_its_result_shapes_the_reply(ai, brom, prompts):
    calls, events = [], record(brom, "action", "text", "done")

    @brom.action("sell me a sword", "I'll take a buckler", aliases={"shield": ["buckler"]})
    def sell(item: Literal["sword", "shield"]) -> str:
        calls.append((item, threading.current_thread()))
        if item == "sword":
            raise ep.Refused("The last sword was stolen.")
        return "The player bought a shield of oak."

    turn = brom.tell("I'll take a buckler.")
    assert not calls
    assert finish(ai, turn).reply
    assert calls == [("shield", threading.main_thread())]
    assert (events[0].kind, events[0].name, events[0].arguments, events[0].refused) == (
        "action",
        "sell",
        {"item": "shield"},
        False,
    )
    assert "shield of oak" in str(prompts)
    events.clear()
    assert "was stolen" in told(ai, brom, "Sell me a sword.", prompts)
    assert events[0].refused


def test_ready_waits_for_facts_that_were_added_later(ai, brom, monkeypatch):
    brom.prepare()
    ai.wait_ready()
    supervisor, sent = ai._npc_manager._services.embed._runner, []
    submit = supervisor.submit
    monkeypatch.setattr(supervisor, "submit", lambda job: sent.append(job.inputs) or submit(job))
    for index in range(50):
        brom.facts.add(f"Barrel {index} holds nails.")
    assert not ai.ready
    assert ai.wait_ready()
    assert ([len(inputs["texts"]) for inputs in sent], ai.stats.jobs) == ([50], 0)


def test_what_scrolled_out_of_the_context_is_recalled(ai, brom, prompts):
    chatter = [[f"Boat {index} is late.", "So it is."] for index in range(150)]
    brom.load({**brom.save(), "exchanges": [["My dog is called Biscuit.", "A fine name."], *chatter]})
    told(ai, brom, "Do you remember what my dog is called?", prompts)
    inputs = next(inputs for inputs, options in prompts if options.max_tokens)
    assert "Biscuit" not in str(inputs["history"])
    assert "My dog is called Biscuit" in inputs["text"]


def test_an_hour_of_talk_saves_to_kilobytes_and_loads_in_another_engine(ai, brom):
    brom.load(
        {**brom.save(), "exchanges": [[f"What of boat {n}?", "It left at dawn, heavy with wool."] for n in range(300)]}
    )
    brom.facts.add("The bridge is down.", key="bridge")
    brom.facts.remove("A sword costs 40 gold.")
    text = json.dumps(brom.save())
    assert len(text) < 32_000
    with ScriptedEngine() as other:
        again = other.npc("Brom", "A gruff blacksmith.", knows=["A sword costs 40 gold.", "A new fact."])
        again.load(json.loads(text))
        assert (again.history, list(again.facts)) == (brom.history, ["A new fact.", "The bridge is down."])
        turn = again.tell("Hello.")
        pump(other, lambda: turn.reply or turn.done)
        assert turn.reply


def test_two_characters_take_turns_in_the_background(ai, brom, prompts):
    edda = ai.npc("Edda", "A weaver.")
    edda.max_tokens = 20
    talk = ai.converse([brom, edda], "the weather", lines=2)
    pump(ai, lambda: talk.done)
    assert [name for name, _ in talk.lines] == ["Brom", "Edda"]
    assert any(talk.lines[0][1] in inputs["text"] for inputs, _ in prompts if "Edda" in inputs["system"])
    assert edda.history == [{"role": "assistant", "content": talk.lines[1][1]}]
    with pytest.raises(ep.InputError, match="two or more"):
        ai.converse([brom, brom], "echoes")


def test_a_crowd_costs_no_work_until_the_player_comes_near(ai, prompts):
    crowd = [ai.npc(f"Villager {index}", "A farmer.", ["It rains."]) for index in range(100)]
    assert len(prompts) <= 4
    prompts.clear()
    crowd[70].prepare()
    assert ai.wait_ready()
    assert ["Villager 70" in inputs["system"] for inputs, _ in prompts] == [True]


def test_the_language_reaches_both_the_recogniser_and_the_prompt(ai, prompts, speak, monkeypatch):
    greta = ai.npc("Greta", "Eine Bäckerin.", language="de")
    supervisor, heard_as = ai._npc_manager._services.asr._runner, []
    monkeypatch.setattr(
        supervisor, "submit", lambda job, submit=supervisor.submit: heard_as.append(job.options.language) or submit(job)
    )
    greta.hear(speak("Hello.")).cancel()
    assert heard_as == ["de"]
    assert "auf Deutsch" in told(ai, greta, "Hallo.", prompts)
    assert "in Korean" in told(ai, ai.npc("Min", "A cook.", language="ko"), "안녕하세요", prompts)
    with pytest.raises(ep.InputError, match="language 'klingon'"):
        ai.npc("Worf", "A warrior.", language="klingon")
