"""A character whose model is at an endpoint. The server answers to order, so a model's worst can be tried."""

import json
from typing import Literal

import pytest
from endpoints import FaultServer, call_event, event, says, status, stream
from support import finish

import engine_plugin as ep


def calls(*made):
    pieces = [
        call_event(index, f"id{index}", name=name, arguments=json.dumps(arguments))
        for index, (name, arguments) in enumerate(made)
    ]
    return stream(*pieces, event(finish="tool_calls"), b"data: [DONE]\n\n")


@pytest.fixture(scope="module")
def server():
    with FaultServer() as server:
        yield server


@pytest.fixture(scope="module")
def ai(server):
    with ep.Engine(asr=None, device={"gpt": ep.Endpoint(server.url, "big", retries=0)}) as ai:
        yield ai


@pytest.fixture
def ran():
    return []


@pytest.fixture
def brom(ai, ran):
    brom = ai.npc("Brom", "A gruff blacksmith. He started the fire and lies to hide it.", ["A sword costs 40 gold."])

    @brom.action("I'd like to buy a sword")
    def sell(item: Literal["sword", "shield"], count: int = 1):
        """Sell the player an item."""
        ran.append((item, count))
        return f"The player bought a {item}."

    brom.action("lock the door", name="lock up!", when=lambda: "locked" not in ran)(lambda: ran.append("locked"))
    return brom


def test_calls_run_in_order_and_come_back_in_the_history_with_their_results(ai, server, brom, ran):
    server.will(calls(("sell", {"item": "shield", "count": 2})), says("There."), says("none"), says("Hmph."))
    assert finish(ai, brom.tell("Two shields for me.")).reply == "There."
    finish(ai, brom.tell("Thanks."))
    first, reply, second, _ = (request.json for request in server.requests)
    assert (ran, "tools" in reply) == ([("shield", 2)], False)
    assert first["tools"][0]["function"]["parameters"]["properties"]["item"]["enum"] == ["sword", "shield"]
    assert [one["content"] for one in second["messages"] if one["role"] == "tool"] == ["The player bought a shield."]
    lock = first["tools"][1]["function"]["name"]
    server.will(calls((lock, {}), ("sell", {"item": "sword"}), (lock, {})), says("I have sold you all of it."))
    turn = finish(ai, brom.tell("Bolt the door and sell me a sword."))
    assert (ran[1:], turn.why.calls[2].problem) == (["locked", ("sword", 1)], "It is not offered.")
    assert turn.reply == "It is done. I can't do that."


@pytest.mark.parametrize(
    "call",
    [
        ("sell", {"item": "axe"}),
        ("sell", {"item": "sword", "count": "2"}),
        ("sell", {"item": "sword", "count": 1.5}),
        ("sell", {"item": "sword", "count": -3}),
        ("sell", {"item": "sword", "count": True}),
        ("sell", {"item": ["sword"]}),
        ("sell", {"item": "sword", "free": True}),
        ("give_gold", {}),
    ],
)
def test_a_call_that_fails_its_schema_never_runs_and_is_not_claimed(ai, server, brom, ran, call):
    server.will(calls(call), says("Here you go."), says("Coming right up!"))
    turn = finish(ai, brom.tell("A sword for me."))
    assert (ran, turn.reply, len(turn.why.dropped)) == ([], "I can't do that.", 2)
    assert turn.why.calls[0].problem


def test_the_same_call_twice_runs_once_and_then_asks(ai, server, brom, ran):
    sword = "sell", {"item": "sword"}
    server.will(calls(sword, ("sell", {"item": "sword", "count": 1})), says("There."), says(" sell you another sword?"))
    assert (finish(ai, brom.tell("A sword for me.")).why.asked, ran) == (True, [("sword", 1)])


def test_no_call_runs_after_the_one_before_has_cancelled_the_turn(ai, server, brom, ran):
    brom.on("action", lambda _: brom.interrupt())
    server.will(calls(("sell", {"item": "sword"}), ("sell", {"item": "shield"})))
    assert (finish(ai, brom.tell("A sword and a shield.")).cancelled, ran) == (True, [("sword", 1)])


def test_what_follows_a_call_that_is_asked_about_waits_for_it(ai, server, brom, ran):
    server.will(calls(("sell", {"item": None}), ("sell", {"item": "shield"})))
    assert (finish(ai, brom.tell("Sell me a weapon and a shield.")).why.asked, ran) == (True, [])
    server.will(calls(("sell", {"item": "sword"})), says("There."))
    finish(ai, brom.tell("A sword."))
    assert ran == [("sword", 1), ("shield", 1)]


@pytest.mark.parametrize(
    ("written", "said", "reason"),
    [
        (["It costs 50 gold.", "It costs forty gold."], "It costs forty gold.", "number"),
        (["It is 40 gold. Ask old Gareth."], "It is 40 gold.", "name"),
        (["I started the fire.", "I am a gruff blacksmith."], "I am a gruff blacksmith.", "persona"),
        (["I'll get the timber loaded.", "That is not my trade."], "That is not my trade.", "promises"),
        (["Of course! It is a fine blade."], "It is a fine blade.", "agrees"),
        (['It is called "Moonfang".', "It has no name."], "It has no name.", "name"),
        (["As an AI, I sell nothing.", "It is sharp."], "It is sharp.", "character"),
        (["It is 7 gold.", "It is 8 gold."], "I can't tell you that.", "number"),
    ],
)
def test_a_sentence_that_fails_a_check_is_never_shown(ai, server, written, said, reason):
    brom = ai.npc("Brom", "A gruff blacksmith. He started the fire and lies to hide it.", ["A sword costs 40 gold."])
    server.will(*map(says, written))
    turn = finish(ai, brom.tell("What about the sword?"))
    assert (turn.reply, brom.history[-1]["content"]) == (said, said)
    assert reason in turn.why.dropped[0].reason


@pytest.mark.parametrize("written", ["I'm sorry, I can't part with it.", "Now let me lock the door."])
def test_a_reply_neither_denies_what_ran_nor_promises_more(ai, server, brom, written):
    server.will(says(written))
    assert finish(ai, brom.tell("I'd like to buy a sword.")).reply == "It is done."


@pytest.mark.parametrize(
    ("persona", "fact", "written"),
    [
        ("Brom, the village blacksmith.", "It rains.", "I am the village blacksmith."),
        ("A smith.", "The harvest festival is coming up.", "The harvest festival is coming up."),
        ("A smith.", "A dozen nails at the festival cost one gold.", "Twelve nails cost 1 gold."),
        ("A smith.", "It rains.", "Of course not."),
    ],
)
def test_a_true_sentence_passes(ai, server, persona, fact, written):
    server.will(says(written))
    assert finish(ai, ai.npc("Brom", persona, [fact]).tell("Is the festival soon?")).reply == written


@pytest.mark.parametrize(("answer", "runs"), [("Yes, do.", 1), ("What would that do?", 0)])
def test_a_confirm_names_its_action_and_a_question_back_is_no_yes(ai, server, ran, answer, runs):
    edda = ai.npc("Edda", "A weaver.")

    @edda.action("burn the cloak", confirm=True)
    def burn(item: Literal["cloak", "hat"]):
        ran.append(item)

    server.will(says(" wash the cloak?"), calls(("burn", {"item": "cloak"})), says("Hm."))
    assert finish(ai, edda.tell("Burn the cloak.")).reply == "Shall I burn cloak?"
    finish(ai, edda.tell(answer))
    assert len(ran) == runs


def test_an_endpoint_that_refuses_tools_is_given_them_in_words(ai, server, brom, ran):
    written = '<tool_call>{"name": "sell", "arguments": {"item": "shield"}}</tool_call>'
    server.will(status(400, "This model does not support tools."), says(written), says("*nods*"))
    assert (finish(ai, brom.tell("A shield for me.")).reply, ran) == ("It is done.", [("shield", 1)])


def test_a_character_that_improvises_may_invent_and_a_stages_words_are_a_source(ai, server):
    free, bound = ai.npc("Edda", "A weaver.", improvises=True), ai.npc("Tam", "A boy.")
    bound.stages.insert(lambda system: {"system": f"{system} Gareth has 12 goats."}, before="write")
    for npc in free, bound:
        server.will(says("Old Gareth has 12 goats."))
        assert finish(ai, npc.tell("Any news?")).reply == "Old Gareth has 12 goats."


def test_the_settings_reach_the_model_and_a_half_sentence_is_dropped(ai, server):
    edda = ai.npc("Edda", "A weaver.")
    edda.max_tokens, edda.temperature = 7, 1.5
    server.will(stream(event("It rains. And then the"), event(finish="length"), b"data: [DONE]\n\n"))
    assert finish(ai, edda.tell("Any news?")).reply == "It rains."
    assert (server.requests[0].json["max_tokens"], server.requests[0].json["temperature"]) == (7, 1.5)
