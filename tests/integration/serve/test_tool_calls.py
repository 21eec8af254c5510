"""Tool calling as a client of the server sees it."""

import contextlib
import threading

import openai
import pytest
from support import GPT, PATIENCE_S, greedy
from tool_samples import ASKED, EXAMPLES, LINE, PRICE, ROPE, WAVE, call, named

import engine_plugin as ep
from engine_plugin.serve import app, server
from engine_plugin.serve.access import Access
from engine_plugin.serve.catalogue import Catalogue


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


def test_the_server_is_an_endpoint_for_tools(ai, url):
    with ai.create("gpt", device=ep.Endpoint(url, GPT, timeout_s=PATIENCE_S)) as gpt:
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
