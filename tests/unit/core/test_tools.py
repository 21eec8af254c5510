"""The checks on tools and calls, and their spelling as text."""

import pytest
from tool_samples import ASKED, EXAMPLES, PRICE, ROPE, WAVE, call, exchange, named, tool

import engine_plugin as ep
from engine_plugin.core import features, slots
from engine_plugin.core.tools import TAGGED, read_calls, tool_prompt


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
