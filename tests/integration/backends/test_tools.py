"""Tool calling as a game sees it: locally, at an endpoint and in a hybrid."""

import json

import pytest
from endpoints import FaultServer, call_event, event, reply, says, stream
from support import GPT, greedy, pump
from tool_samples import ASKED, EXAMPLES, ITEMS, LINE, PRICE, ROPE, SELL, SWORD, WAVE, call, exchange, named, tool

import engine_plugin as ep

END = event(finish="tool_calls"), b"data: [DONE]\n\n"


@pytest.fixture(scope="module")
def local(shared):
    return shared.create("gpt", GPT)


@pytest.fixture(scope="module")
def scripted():
    with FaultServer() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def cloud(shared, scripted):
    return shared.create("gpt", device=ep.Endpoint(scripted.url, "big", retries=1))


def streamed(ai, instance, **inputs):
    results = []
    job = instance.submit(results.append, **inputs)
    pump(ai, lambda: job.done)
    assert results[-1].error is None
    return "".join(result.outputs["text"] for result in results[:-1]), results[-1].outputs


def test_a_choice_that_cannot_be_met_is_refused_in_either_place(local, cloud):
    with pytest.raises(ep.InputError, match="or a tool's name"):
        ep.GptOptions(tool_choice=PRICE)
    for gpt in (local, cloud):
        with pytest.raises(ep.InputError, match="Did you mean 'price'"):
            gpt.evaluate(text="Hi", tools=[PRICE], options=greedy(9, tool_choice="prize"))
        with pytest.raises(ep.InputError, match="has no tools"):
            gpt.evaluate(text="Hi", options=greedy(9, tool_choice="required"))


def test_what_a_local_model_cannot_keep_to_is_refused(local):
    with pytest.raises(ep.InputError, match=r"tool 'a'.*'pattern' cannot be enforced"):
        local.evaluate(text="Hi", tools=[tool("a", b={"pattern": "x+"})])
    with pytest.raises(ep.InputError, match="tool_choice='none'"):
        local.evaluate(text="Hi", tools=[PRICE], options=greedy(9, json_schema={"type": "boolean"}))
    options = greedy(9, json_schema={"type": "boolean"}, tool_choice="none")
    assert local.evaluate(text="Hi", tools=[PRICE], options=options)["text"] in ("true", "false")


def test_a_local_model_calls_a_tool_and_answers_from_its_result(shared, local):
    shown, asked = streamed(shared, local, text=LINE, examples=EXAMPLES, tools=[PRICE], options=greedy(60))
    assert (shown, asked["text"], named(asked["tool_calls"]), asked["finish_reason"]) == ("", "", [ROPE], "tool_calls")
    history = exchange(LINE, "The rope costs 12 gold.", *asked["tool_calls"])
    answer = local.evaluate(examples=EXAMPLES, history=history, tools=[PRICE], options=greedy(20))
    assert ("12" in answer["text"], answer["tool_calls"], answer["finish_reason"]) == (True, [], "stop")
    assert answer["cached_tokens"] >= asked["prompt_tokens"]


def test_even_a_raving_model_keeps_to_the_schema(local):
    for seed in range(3):
        options = ep.GptOptions(temperature=5, seed=seed, tool_choice="sell")
        ((name, arguments),) = named(local.evaluate(text="Hi", tools=[PRICE, SELL], options=options)["tool_calls"])
        assert (name, arguments["item"] in ITEMS, arguments["count"] in range(1, 6)) == ("sell", True, True)


def test_pipelines_chats_and_backends_work_with_tools_and_without(shared, local):
    def parrot(text: str, history: list = ()):
        return text or " ".join(message["content"] for message in history)

    def first_call(tool_calls: list) -> str:
        return tool_calls[0]["function"]["name"]

    calling = shared.pipeline(ep.graph.step(local, options=greedy(40, tool_choice="wave")), first_call)
    assert calling.evaluate(text="Hi", tools=[WAVE])["text"] == "wave"
    assert ep.Chat(local).evaluate("Hi", options=greedy(1))["tool_calls"] == []
    own = shared.stage(parrot, feature="gpt", where="thread")
    assert own.evaluate(text="Hi", tools=[PRICE]) == {"text": "Hi"}
    assert own.evaluate(history=ASKED)["text"].endswith("47 gold.")


def test_an_endpoint_is_sent_tools_the_choice_and_results(cloud, scripted):
    scripted.will(says("47."), says("47."), says("It is 47."))
    assert cloud.evaluate(history=ASKED, tools=[PRICE, WAVE])["tool_calls"] == []
    cloud.evaluate(history=ASKED, text="Well?", tools=[PRICE], options=ep.GptOptions(tool_choice="price"))
    assert cloud.evaluate(history=ASKED, assistant="It is")["text"] == " 47."
    first, second, third = (request.json for request in scripted.requests)
    assert (first["messages"], first["tools"], first["tool_choice"]) == (ASKED, [PRICE, WAVE], "auto")
    assert second["messages"] == [*ASKED, {"role": "user", "content": "Well?"}]
    assert second["tool_choice"] == {"type": "function", "function": {"name": "price"}}
    assert third["messages"][-1]["content"].startswith("Begin your reply")
    assert not {"tools", "tool_choice"} & third.keys()


HEAD, TAILS, WHOLE = '{"item": ', ('"rope"}', '"sword"}'), ('{"item": "rope"}', '{"item": "sword"}')

DIALECTS = {
    "interleaved": [
        *(call_event(at, f"id{at}", name="price", arguments="") for at in (0, 1)),
        *(call_event(at, arguments=HEAD) for at in (0, 1)),
        *(call_event(at, arguments=TAILS[at]) for at in (1, 0)),
    ],
    "no index": [
        call_event(None, f"id{at}", name="price", arguments=HEAD) + call_event(arguments=TAILS[at]) for at in (0, 1)
    ],
    "no index or id": [call_event(name="price", arguments=HEAD) + call_event(arguments=tail) for tail in TAILS],
    "all at index 0": [call_event(0, f"id{at}", name="price", arguments=WHOLE[at]) for at in (0, 1)],
    "one id for all": [call_event(at, "id", name="price", arguments=WHOLE[at]) for at in (0, 1)],
    "arguments as data": [call_event(name="price", arguments=json.loads(whole)) for whole in WHOLE],
    "name in each piece": [
        call_event(at, f"id{at}", name="price", arguments=part) for at in (0, 1) for part in (HEAD, TAILS[at], " ")
    ],
    "whole again at the end": [
        call_event(at, f"id{at}", name="price", arguments=part)
        for at in (0, 1)
        for part in (HEAD, TAILS[at], WHOLE[at])
    ],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_streamed_calls_are_put_together(shared, cloud, scripted, dialect):
    scripted.will(stream(event("Hm."), *DIALECTS[dialect], event(finish="stop")))
    shown, outputs = streamed(shared, cloud, text="Both?", tools=[PRICE])
    assert (shown, named(outputs["tool_calls"]), outputs["finish_reason"]) == ("Hm.", [ROPE, SWORD], "tool_calls")
    assert len({one["id"] for one in outputs["tool_calls"]} - {""}) == 2


def test_calls_that_are_not_streamed_keep_their_ids(cloud, scripted):
    calls = [call("price", "x", item="rope"), call("wave", "y")]
    sent = [calls[0], calls[1] | {"function": {"name": "wave", "arguments": ""}}]
    scripted.will(reply({"choices": [{"message": {"content": None, "tool_calls": sent}, "finish_reason": "stop"}]}))
    assert cloud.evaluate(text="Hi", tools=[PRICE, WAVE])["tool_calls"] == calls


def test_an_unfinished_call_is_never_given_out(cloud, scripted):
    whole, half = call_event(0, "a", name="price", arguments=WHOLE[0]), call_event(1, "b", name="price", arguments=HEAD)
    scripted.will(stream(whole, half, event(finish="length")), stream(whole, half), stream(whole, *END))
    for reason in ("length", "tool_calls"):  # The second job's first try breaks off.
        outputs = cloud.evaluate(text="Hi", tools=[PRICE])
        assert (named(outputs["tool_calls"]), outputs["finish_reason"]) == ([ROPE], reason)
    scripted.will(stream(half, *END), stream(half, *END))
    with pytest.raises(ep.CloudError, match="arguments are not a JSON object"):
        cloud.evaluate(text="Hi", tools=[PRICE])


def test_a_hybrid_hands_on_a_job_whose_endpoint_dies_in_a_call(shared, scripted):
    scripted.will(stream(event("Let me see."), call_event(0, "lost", name="price", arguments=HEAD)))
    with shared.create("gpt", GPT, device=[ep.Endpoint(scripted.url, "big"), "cpu"]) as gpt:
        shown, outputs = streamed(shared, gpt, text=LINE, tools=[PRICE], options=greedy(60, tool_choice="price"))
    ((name, arguments),) = named(outputs["tool_calls"])
    assert (shown, outputs["text"], name, arguments["item"] in ITEMS) == ("Let me see.", "Let me see.", "price", True)
