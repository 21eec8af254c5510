"""Tool calling as a game or a client sees it: locally, at an endpoint, in a hybrid and through the server."""

import contextlib
import json
import threading

import openai
import pytest
from endpoints import FaultServer, call_event, event, reply, says, stream
from support import GPT, PATIENCE_S, greedy, pump
from tool_samples import ASKED, ITEMS, PRICE, SELL, WAVE, call, exchange, named, tool

import engine_plugin as ep
from engine_plugin.backends.cloud.messages import conversation
from engine_plugin.core import features, slots
from engine_plugin.core.tools import TAGGED, read_calls, tool_prompt
from engine_plugin.serve import app, server
from engine_plugin.serve.access import Access
from engine_plugin.serve.catalogue import Catalogue

LINE = "What does the rope cost?"
ROPE, SWORD = ("price", {"item": "rope"}), ("price", {"item": "sword"})
END = event(finish="tool_calls"), b"data: [DONE]\n\n"
EXAMPLES = [*ASKED, {"role": "assistant", "content": "The sword costs 47 gold."}]
"""So small a model calls a tool of its own accord only if it has seen that done."""


@pytest.fixture(scope="module")
def engine():
    with ep.Engine(asr=None, gpt=GPT) as ai:
        yield ai


@pytest.fixture(scope="module")
def local(engine):
    return engine.create("gpt", GPT)


@pytest.fixture(scope="module")
def scripted():
    with FaultServer() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def cloud(engine, scripted):
    return engine.create("gpt", device=ep.Endpoint(scripted.url, "big", retries=1))


@contextlib.contextmanager
def serving(make):
    """The server runs its engine's frames, so it has an engine to itself."""
    with ep.Engine(asr=None, gpt=GPT) as ai, server.listen("127.0.0.1", 0) as listener:
        models = Catalogue([make(ai)], {})
        assert ai.wait_ready(PATIENCE_S)
        running = server.Server(app.build(ai, models, Access("127.0.0.1"), 4), ai)
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            running.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def url():
    with serving(lambda ai: ai.create("gpt", GPT)) as url:
        yield url


@pytest.fixture(scope="module")
def client(url):
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        yield client


def streamed(ai, instance, **inputs):
    results = []
    job = instance.submit(results.append, **inputs)
    pump(ai, lambda: job.done)
    assert results[-1].error is None
    return "".join(result.outputs["text"] for result in results[:-1]), results[-1].outputs


def test_the_calls_that_the_prompt_asks_for_are_read_back():
    assert all(part in tool_prompt([PRICE, WAVE]) for part in ("Look up what", '"shield"', '"wave"', "<tool_call>"))
    assert tool_prompt([]) == ""
    note = call("note", text='</tool_call><tool_call>{"name": "x"} é')
    calls = read_calls(f"Wait.\n{TAGGED.write([note, call('wave')])} Done.")
    assert named(calls) == named([note, call("wave")])
    assert len({one["id"] for one in calls}) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<tool_call>```json\n{"name": "wave"}\n```', [("wave", {})]),
        ('<tool_call>{"name": "price", "arguments": "{\\"item\\": \\"rope\\"}"}', [ROPE]),
        ('<tool_call>{oops}</tool_call><tool_call>{"name": "wave"}<tool_call>{"name": "pri', [("wave", {})]),
        ('<tool_call>{"name": 3}<tool_call>{"name": "a", "arguments": [1]} {"name": "wave"}', []),
        ('<tool_call>{"name": "a", "arguments": {"b": NaN}}', []),
    ],
)
def test_sloppy_calls_are_read_and_broken_ones_are_not(text, expected):
    assert named(read_calls(text)) == expected


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"tools": PRICE}, "tools must be a list of"),
        ({"tools": [PRICE["function"]]}, r"tools\[0\] must be .*'function'"),
        ({"tools": [PRICE, tool("open door")]}, r"tools\[1\] is named 'open door'. Use"),
        ({"tools": [PRICE, PRICE]}, "two tools named 'price'"),
        ({"tools": [tool("a", 3)]}, "description .* must be a str"),
        ({"tools": [tool("a", b={"type": int})]}, "only JSON data"),
        ({"tools": [{"function": {"name": "a", "parameters": {"type": "string"}}}]}, "Schema of an object"),
        ({"history": ASKED[:2]}, "'price' in history has no result.*'tool_call_id': 'a'"),
        ({"history": [*ASKED[:2], ASKED[0], ASKED[2]]}, "has no result"),
        ({"history": [*ASKED, ASKED[2]]}, "a result for 'a', and no call"),
        ({"history": exchange("Hi", {"gold": 3}, call("a"))}, r"history\[2\] is a dict.*json.dumps"),
        ({"history": exchange("Hi", "", call("a"), call("b"))}, "two calls with the id 'a'"),
        ({"history": exchange("Hi", "", call("a") | {"function": {"name": "a", "arguments": "{"}})}, "JSON text"),
        ({"history": [ASKED[1] | {"role": "user"}]}, "Give it the role 'assistant'"),
        ({"history": [{"role": "assistant", "content": None}]}, "content in history must be a str"),
        ({"history": EXAMPLES, "text": None}, "'text' .* is missing"),
    ],
)
def test_bad_input_is_refused_with_its_cause(inputs, cause):
    with pytest.raises(ep.InputError, match=cause):
        slots.bind(features.GPT.inputs, {"text": "Hi"} | inputs)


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


def test_a_local_model_calls_a_tool_and_answers_from_its_result(engine, local):
    shown, asked = streamed(engine, local, text=LINE, examples=EXAMPLES, tools=[PRICE], options=greedy(60))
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


def test_pipelines_chats_and_backends_work_with_tools_and_without(engine, local):
    def parrot(text: str, history: list = ()):
        return text or " ".join(message["content"] for message in history)

    def first_call(tool_calls: list) -> str:
        return tool_calls[0]["function"]["name"]

    calling = engine.pipeline(ep.graph.step(local, options=greedy(40, tool_choice="wave")), first_call)
    assert calling.evaluate(text="Hi", tools=[WAVE])["text"] == "wave"
    assert ep.Chat(local).evaluate("Hi", options=greedy(1))["tool_calls"] == []
    own = engine.stage(parrot, feature="gpt", where="thread")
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
def test_streamed_calls_are_put_together(engine, cloud, scripted, dialect):
    scripted.will(stream(event("Hm."), *DIALECTS[dialect], event(finish="stop")))
    shown, outputs = streamed(engine, cloud, text="Both?", tools=[PRICE])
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


def test_trimming_for_an_endpoint_drops_a_call_with_its_result():
    talk = [one for n in range(30) for one in exchange(f"Line {n}.", "Done.", call("sell", count=n))]
    for room in range(32, 200, 7):
        messages, dropped = conversation(slots.bind(features.GPT.inputs, {"history": talk}), room, continues=False)
        assert (messages, dropped % 3, 0 < dropped < len(talk)) == (talk[dropped:], 0, True)
    talk += exchange("More?", f"First. {'word ' * 999} Last.", call("wave"))
    messages, _ = conversation(slots.bind(features.GPT.inputs, {"history": talk}), 50, continues=False)
    result = messages[-1]["content"]
    assert (messages[-3:-1], result[:6], result[-5:], len(result) < 200) == (talk[-3:-1], "First.", "Last.", True)


def test_a_hybrid_hands_on_a_job_whose_endpoint_dies_in_a_call(engine, scripted):
    scripted.will(stream(event("Let me see."), call_event(0, "lost", name="price", arguments=HEAD)))
    with engine.create("gpt", GPT, device=[ep.Endpoint(scripted.url, "big"), "cpu"]) as gpt:
        shown, outputs = streamed(engine, gpt, text=LINE, tools=[PRICE], options=greedy(60, tool_choice="price"))
    ((name, arguments),) = named(outputs["tool_calls"])
    assert (shown, outputs["text"], name, arguments["item"] in ITEMS) == ("Let me see.", "Let me see.", "price", True)


def test_the_official_client_makes_a_round_trip(client):
    messages, usual = [*EXAMPLES, {"role": "user", "content": LINE}], {"model": GPT, "temperature": 0, "tools": [PRICE]}
    whole = client.chat.completions.create(messages=messages, max_tokens=60, **usual).choices[0]
    with client.chat.completions.stream(messages=messages, max_tokens=60, tool_choice="required", **usual) as events:
        pieced = events.get_final_completion().choices[0]
    for choice in (whole, pieced):
        calls = choice.message.model_dump()["tool_calls"]
        assert (choice.finish_reason, choice.message.content or None, named(calls)) == ("tool_calls", None, [ROPE])
    result = {"role": "tool", "tool_call_id": whole.message.tool_calls[0].id, "content": "The rope costs 12 gold."}
    answer = client.chat.completions.create(messages=[*messages, whole.message, result], max_tokens=20, **usual)
    assert ("12" in answer.choices[0].message.content, answer.choices[0].message.tool_calls) == (True, None)


def test_a_client_may_ask_for_one_call_at_most():
    def twice(text: str):
        return {"text": "", "tool_calls": [call("wave", "a"), call("wave", "b")]}

    with serving(lambda ai: ai.stage(twice, feature="gpt", where="thread")) as url:
        client = openai.OpenAI(base_url=url, api_key="unused", max_retries=0)
        for parallel, ids in ((True, ["a", "b"]), (False, ["a"])):
            asked = {"model": "auto", "messages": ASKED[:1], "tools": [WAVE], "parallel_tool_calls": parallel}
            with client.chat.completions.stream(**asked) as events:
                pieced = events.get_final_completion()
            for choice in (*pieced.choices, *client.chat.completions.create(**asked).choices):
                assert ([one.id for one in choice.message.tool_calls], choice.finish_reason) == (ids, "tool_calls")


def test_the_server_is_an_endpoint_for_tools(engine, url):
    with engine.create("gpt", device=ep.Endpoint(url, GPT, timeout_s=PATIENCE_S)) as gpt:
        outputs = gpt.evaluate(text="Hi", tools=[WAVE], options=greedy(40, tool_choice="wave"))
    assert (outputs["text"], named(outputs["tool_calls"]), outputs["finish_reason"]) == (
        "",
        [("wave", {})],
        "tool_calls",
    )


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [{}]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": [PRICE], "tool_choice": "price"}, "tool_choice"),
        ({"tools": [PRICE], "tool_choice": WAVE}, "tool_choice"),
        ({"tools": [PRICE], "tool_choice": {"type": "allowed_tools"}}, "tool_choice.type"),
        ({"messages": ASKED[:2]}, "messages"),
        ({"messages": [ASKED[0], ASKED[2]]}, "messages"),
        ({"messages": [ASKED[0], ASKED[1] | {"tool_calls": [{}]}, ASKED[2]]}, "messages[1].tool_calls"),
    ],
)
def test_the_server_names_the_field_that_is_wrong(client, fields, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**{"model": GPT, "messages": ASKED[:1]} | fields)
    assert refusal.value.param == param
