"""Tools and calls in OpenAI's form: their checks, and their spelling for a model that knows only text. Pure."""

import json
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypedDict

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError

CHOICES = ("auto", "none", "required")
"""The values of `tool_choice` that are not a tool's name."""

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TOOL_FORM = "{'type': 'function', 'function': {'name': ..., 'description': ..., 'parameters': a JSON Schema}}"
_CALL_FORM = "{'id': ..., 'type': 'function', 'function': {'name': ..., 'arguments': JSON text}}"
_WRITTEN_CALL = re.compile(r"<tool_call>\s*(?:```\w*\s*)?(?={)")


class Tool(TypedDict):
    type: str
    function: dict[str, Any]
    """It has a `name`, and may have a `description` and `parameters`."""


class ToolCall(TypedDict):
    id: str
    type: str
    function: dict[str, str]
    """The tool's `name`, and its `arguments` as the JSON text of an object."""


@dataclass(frozen=True)
class CallFormat:
    """How a model spells calls: as JSON objects with the name first, and these texts around them."""

    start: str
    between: str | None
    """None if a reply holds only one call."""
    end: str
    arguments_key: str = "arguments"

    def write(self, calls: Sequence[Mapping[str, Any]]) -> str:
        functions = (call["function"] for call in calls)
        objects = ({"name": one["name"], self.arguments_key: _as_data(one["arguments"])} for one in functions)
        return self.start + (self.between or f"{self.end}\n{self.start}").join(map(_dump, objects)) + self.end


TAGGED = CallFormat("<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>")
"""What `tool_prompt` asks for. More open models have been trained on this format than on any other."""


def tool_prompt(tools: Sequence[Mapping[str, Any]]) -> str:
    """System text that offers `tools` to a model with no tool format of its own. Empty if there are none."""
    if not tools:
        return ""
    listed = "\n".join(_dump(tool["function"]) for tool in tools)
    return (
        f"You can call these tools:\n<tools>\n{listed}\n</tools>\n\n"
        "To call a tool, write its name and arguments as JSON between tags, once for each call, and then stop:\n"
        f'{TAGGED.start}{{"name": "tool_name", "arguments": {{"parameter": "value"}}}}{TAGGED.end}\n'
        "You will then be given the results. If no tool is needed, answer in plain words."
    )


def read_calls(text: str) -> list[ToolCall]:
    """The calls in a reply to `tool_prompt`, in order, each with a new id.

    One that is cut short or is not JSON is left out. Names and arguments are not checked against any tool.
    """
    calls, position = [], 0
    while found := _WRITTEN_CALL.search(text, position):
        written, position = object_at(text, found.end()) or ({}, found.end())
        name, arguments = written.get("name"), written.get("arguments", written.get("parameters"))
        if isinstance(name, str) and name and (parsed := read_arguments(arguments)) is not None:
            calls.append(new_call(name, parsed))
    return calls


def new_call(name: str, arguments: Mapping[str, Any], call_id: str = "") -> ToolCall:
    function = {"name": name, "arguments": _dump(arguments)}
    return {"id": call_id or f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def read_arguments(given: object) -> dict[str, Any] | None:
    """From JSON text or a dict, and None if it is not an object. Nothing at all stands for no arguments."""
    if isinstance(given, dict):
        return given
    if not isinstance(given, str):
        return {} if given is None else None
    text = given.strip() or "{}"
    found = object_at(text, 0)
    return found[0] if found and found[1] == len(text) else None


def object_at(text: str, position: int) -> tuple[dict[str, Any], int] | None:
    """The JSON object that begins at `position` and where it ends, or None if no whole one does."""
    try:
        value, end = json.JSONDecoder(parse_constant=_not_json).raw_decode(text, position)
    except (ValueError, RecursionError):
        return None
    return (value, end) if isinstance(value, dict) else None


def callable_tools(tools: Sequence[Tool], choice: str) -> list[Tool]:
    """Those of `tools` that this `tool_choice` lets the model call. Raises if it demands one that is not there."""
    if choice in ("auto", "none"):
        return list(tools) if choice == "auto" else []
    if not tools:
        raise InputError(f"tool_choice is {choice!r}, and the job has no tools. Pass tools=[...], or leave it out.")
    by_name = {tool["function"]["name"]: tool for tool in tools}
    if choice == "required":
        return list(tools)
    return [by_name[checks.choice("tool_choice", choice, [*by_name, *CHOICES])]]


def has_calls(messages: Sequence[Mapping[str, Any]]) -> bool:
    return any(message.get("tool_calls") or message["role"] == "tool" for message in messages)


def follows_results(history: Sequence[Mapping[str, Any]], text: str) -> bool:
    """Whether the model is to go on from tool results, with no new line from the user."""
    return not text and bool(history) and history[-1]["role"] == "tool"


def open_exchange(history: Sequence[Mapping[str, Any]], text: str) -> int:
    """Where the messages begin that the reply is an answer to, which trimming must keep. With a new line, none are."""
    if not follows_results(history, text):
        return len(history)
    return max((index for index, message in enumerate(history) if message["role"] == "user"), default=0)


def as_text(
    messages: Sequence[Mapping[str, Any]], form: CallFormat = TAGGED, *, calls: bool = True, results: bool = True
) -> list[dict[str, Any]]:
    """`messages` with calls as the assistant's words, and results as the user's, unless either is switched off.

    Results join a line that follows them, so the roles still alternate. They get no tags, as a small model would
    mix those up with a call's and make up results of its own.
    """
    written: list[dict[str, Any]] = []
    names: dict[str, str] = {}
    after_result = False
    for given in messages:
        message, made = dict(given), given.get("tool_calls") or ()
        names |= {call["id"]: call["function"]["name"] for call in made}
        if made and calls:
            message = {"role": "assistant", "content": "\n".join(filter(None, [given["content"], form.write(made)]))}
        if is_result := results and given["role"] == "tool":
            name = names.get(given["tool_call_id"], "the tool")
            message = {"role": "user", "content": f"Result of {name}: {given['content']}"}
        if after_result and message["role"] == "user":
            written[-1]["content"] += f"\n\n{message['content']}"
        else:
            written.append(message)
        after_result = is_result
    return written


def map_texts(change: Callable[[str], str], data: Any, what: str, depth: int = 0) -> Any:
    """A copy of JSON data with `change` applied to every string and key. `what` names it if it is too deep."""
    limits.NESTING.check(what, depth)
    if isinstance(data, Mapping):
        return {change(key): map_texts(change, value, what, depth + 1) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_texts(change, item, what, depth + 1) for item in data]
    return change(data) if isinstance(data, str) else data


def copy_tools(name: str, value: object) -> list[Tool]:
    """Check the input `name`, and copy it."""
    tools = [_copy_tool(f"{name}[{index}]", item) for index, item in enumerate(_listed(name, value, _TOOL_FORM))]
    if twice := _repeated([tool["function"]["name"] for tool in tools]):
        raise InputError(f"{name} has two tools named {twice!r}. Give each a name of its own.")
    return tools


def copy_calls(name: str, value: object) -> list[ToolCall]:
    """Check a message's `tool_calls`, and copy them."""
    calls = [_copy_call(f"{name}[{index}]", item) for index, item in enumerate(_listed(name, value, _CALL_FORM))]
    if twice := _repeated([call["id"] for call in calls]):
        raise InputError(f"{name} has two calls with the id {checks.shown(twice)}. Give each an id of its own.")
    return calls


def check_results(name: str, messages: Sequence[Mapping[str, Any]]) -> None:
    """Each call must have one result, straight after its message. Endpoints refuse anything else."""
    waiting: dict[str, str] = {}
    for message in messages:
        if message["role"] != "tool":
            if waiting:
                break
            waiting = {call["id"]: call["function"]["name"] for call in message.get("tool_calls", ())}
        elif waiting.pop(message["tool_call_id"], None) is None:
            raise InputError(
                f"{name} has a result for {checks.shown(message['tool_call_id'])}, and no call with that id "
                "is waiting for one. Put each result once, straight after the assistant's message with its call."
            )
    for call_id, tool in waiting.items():
        raise InputError(
            f"The call to {checks.shown(tool)} in {name} has no result. After its message, add "
            f"{{'role': 'tool', 'tool_call_id': {call_id[:100]!r}, 'content': text}}."
        )


def _copy_tool(name: str, tool: Mapping[str, Any]) -> Tool:
    given = _plain_json(f"{name}'s function", _function(name, tool, _TOOL_FORM))
    function = {key: value for key, value in given.items() if value is not None}
    if not _NAME.fullmatch(checks.text(f"The name in {name}", function.get("name"))):
        raise InputError(f"{name} is named {checks.shown(function['name'])}. Use 1 to 64 of a-z, A-Z, 0-9, _ and -.")
    checks.text(f"The description in {name}", function.get("description", ""))
    parameters = function.get("parameters", {})
    if not isinstance(parameters, dict) or parameters.get("type", "object") != "object":
        raise InputError(
            f"The parameters in {name} must be the JSON Schema of an object, not {checks.shown(parameters)}. "
            "Write {'type': 'object', 'properties': {...}}."
        )
    return {"type": "function", "function": function}


def _copy_call(name: str, call: Mapping[str, Any]) -> ToolCall:
    function = _function(name, call, _CALL_FORM)
    if (arguments := read_arguments(function.get("arguments"))) is None:
        raise InputError(
            f"The arguments in {name} must be the JSON text of an object, not {checks.shown(function['arguments'])}. "
            "Pass the call as the model gave it."
        )
    return new_call(
        checks.text(f"The name in {name}", function.get("name"), empty=False),
        _plain_json(f"The arguments in {name}", arguments),
        checks.text(f"The id in {name}", call.get("id"), empty=False),
    )


def _listed(name: str, value: object, form: str) -> Sequence[Mapping[str, Any]]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
        raise InputError(f"{name} must be a list of {form}, not {checks.shown(value)}.")
    limits.LIST_ITEMS.check(name, len(value))
    return value


def _function(name: str, item: Mapping[str, Any], form: str) -> Mapping[str, Any]:
    function = item.get("function")
    if item.get("type", "function") != "function" or not isinstance(function, Mapping):
        raise InputError(f"{name} must be {form}, not {checks.shown(item)}.")
    return function


def _plain_json(name: str, value: object) -> dict[str, Any]:
    return dict(map_texts(lambda text: checks.text(name, text), checks.json_object(name, value), name))


def _repeated(names: Sequence[str]) -> str | None:
    last = {name: index for index, name in enumerate(names)}
    return next((name for index, name in enumerate(names) if last[name] != index), None)


def _as_data(arguments: object) -> dict[str, Any]:
    return read_arguments(arguments) or {}


def _dump(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}.")
