"""Finds out how a chat template spells tools, calls and results, by rendering samples with it. Pure.

A list of model families would miss every fine-tune with a template of its own.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.core import tools
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import TAGGED, CallFormat, Tool

Render = Callable[[list[Message], Sequence[Tool]], str]
"""Renders messages and tools, with no start of a reply after them."""

NAME_KEY = '{"name":'
"""How the JSON of every call begins."""

_NAME, _WORDS, _ARGUMENTS = "sample_tool", "Sample words.", {"sample_key": "sample value"}
_PARAMETERS = {"type": "object", "properties": {"sample_key": {"type": "string", "description": "Any."}}}
_TOOL: Tool = {"type": "function", "function": {"name": _NAME, "description": "Any.", "parameters": _PARAMETERS}}
_LINE = {"role": "user", "content": "Hello"}


@dataclass(frozen=True)
class ToolFormat:
    """What the template can do itself. The rest is written into the messages as text."""

    calls: CallFormat = TAGGED
    lists_tools: bool = False
    writes_calls: bool = False
    writes_results: bool = False

    def messages(self, messages: list[Message]) -> list[Message]:
        """`messages` with only the parts that the template knows."""
        several = any(len(message.get("tool_calls", ())) > 1 for message in messages)
        calls = not self.writes_calls or (several and self.calls.between is None)
        return tools.as_text(messages, self.calls, calls=calls, results=not self.writes_results)


def detect(render: Render) -> ToolFormat:
    """A template whose calls are not JSON counts as having no format, as no grammar could be made for them."""

    def sample(*messages: Message) -> str:
        try:
            return render(for_template([_LINE, *messages]), [_TOOL])
        except Exception:  # A template is a small program, and may fail in any way.
            return ""

    listing, called = sample(), sample(_calling(1))
    if _NAME not in listing:
        return ToolFormat()
    writes_results = _WORDS in sample(_calling(1), {"role": "tool", "tool_call_id": "0", "content": _WORDS})
    if called.count(_NAME) <= listing.count(_NAME):  # It drops calls, but its instructions may show their format.
        return ToolFormat(TAGGED, True, False, writes_results) if TAGGED.start.strip() in listing else ToolFormat()
    form = _call_format(sample({"role": "assistant", "content": _WORDS}), called, sample(_calling(2)))
    return ToolFormat(form, True, True, writes_results) if form else ToolFormat()


def for_template(messages: Sequence[Message]) -> list[Message]:
    """As templates expect them: arguments as data, results with their tool's name, and ids of nine characters."""
    names: dict[str, str] = {}
    converted = [dict(message) for message in messages]
    for message in converted:
        if calls := message.get("tool_calls"):
            names = {call["id"]: call["function"]["name"] for call in calls}
            message["tool_calls"] = [_call_for_template(call) for call in calls]
        elif message["role"] == "tool":
            message.update(name=names.get(message["tool_call_id"], ""), tool_call_id=_short(message["tool_call_id"]))
    return converted


def in_full(tool: Tool) -> Tool:
    """With the fields that OpenAI's form may leave out, as templates count on them."""
    function = dict(tool["function"])
    function.setdefault("description", "")
    function["parameters"] = function.get("parameters") or {"type": "object", "properties": {}}
    return {"type": "function", "function": function}


def _call_for_template(call: tools.ToolCall) -> dict[str, Any]:
    function = {"name": call["function"]["name"], "arguments": tools.read_arguments(call["function"]["arguments"])}
    return {"id": _short(call["id"]), "type": "function", "function": function}


def _short(call_id: str) -> str:
    """Mistral's templates refuse an id of any other length."""
    return f"{zlib.crc32(call_id.encode()):09x}"


def _calling(count: int) -> Message:
    calls = [tools.new_call(_NAME, _ARGUMENTS, str(index)) for index in range(count)]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def _call_format(talking: str, one_call: str, two_calls: str) -> CallFormat | None:
    """A call's format is what stands in the place of an ordinary reply's words."""
    head, _, tail = talking.partition(_WORDS)
    head = head.rstrip()
    if not one_call.startswith(head) or not (call := _next_call(one_call, len(head))):
        return None
    begin, end, key = call
    first = _next_call(two_calls, len(head))
    second = first and _next_call(two_calls, first[1])
    between = two_calls[first[1] : second[0]] if first and second else None
    start = one_call[len(head) : begin].lstrip()
    if _NAME in start or (tail.strip() and start.startswith(tail.strip())):
        return None  # The name comes outside the JSON too, or a call begins with the token that ends a reply.
    return CallFormat(start, between, one_call[end:].removesuffix(tail), key)


def _next_call(text: str, position: int) -> tuple[int, int, str] | None:
    """Where the next sample call begins and ends, and the key of its arguments."""
    begin = text.find(NAME_KEY, position)
    found = tools.object_at(text, begin) if begin >= 0 else None
    if not found or found[0]["name"] != _NAME:
        return None
    return next(((begin, found[1], key) for key, value in found[0].items() if value == _ARGUMENTS), None)
