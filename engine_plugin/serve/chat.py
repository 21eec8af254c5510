"""POST /v1/chat/completions"""

import time
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from starlette.responses import Response

from engine_plugin.core.errors import InputError
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import CHOICES, callable_tools, check_results, copy_calls, copy_tools
from engine_plugin.serve.call import ApiRequest, event_stream, json_reply
from engine_plugin.serve.fields import Fields
from engine_plugin.serve.refusal import ApiError

_T = TypeVar("_T")
_WHOLE_CONTEXT = 2**20
_SEEDS = 2**32 - 1


async def complete(call: ApiRequest) -> Response:
    fields = await call.fields()
    instance = call.models.find("gpt", fields.get("model", str))
    options, inputs = read_options(fields), read_messages(fields) | read_tools(fields)
    most_calls = 1 if fields.get("parallel_tool_calls", bool) is False else None
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": instance.model}
    if fields.get("stream", bool):
        with_usage = bool(fields.object("stream_options").get("include_usage", bool))
        pieces = await call.stream(instance, options, **inputs)
        return event_stream(_chunks(call, pieces, head | {"object": "chat.completion.chunk"}, with_usage, most_calls))
    outputs = await call.evaluate(instance, options, **inputs)
    message = {"role": "assistant", "content": outputs["text"], "refusal": None}
    if calls := outputs.get("tool_calls", [])[:most_calls]:
        message |= {"content": outputs["text"] or None, "tool_calls": calls}
    choices = _choices(_finish_reason(outputs), message=message)
    return json_reply(head | {"object": "chat.completion", "choices": choices, "usage": _usage(outputs)})


def read_messages(fields: Fields) -> Values:
    """The model's slots. A last message from the assistant is the beginning of the reply."""
    system, history = [], []
    for index, message in enumerate(fields.objects("messages")):
        role = message.choice("role", ("system", "developer", "user", "assistant", "tool"))
        message.lacks("function_call")
        if role in ("system", "developer"):
            system.append(_content(message))
        else:
            history.append(_message(message, role, f"messages[{index}]"))
    begun = history and history[-1]["role"] == "assistant" and "tool_calls" not in history[-1]
    opening = history.pop()["content"] if begun else ""
    if not history or history[-1]["role"] == "assistant":
        fix = "must end with one from the user or a result for each tool call, or that and the start of the reply."
        raise fields.wrong("messages", fix)
    _checked("messages", lambda: check_results("messages", history))
    text = history.pop()["content"] if history[-1]["role"] == "user" else ""
    return {"system": "\n\n".join(system), "history": history, "text": text, "assistant": opening}


def read_tools(fields: Fields) -> Values:
    """The `tools` slot, or nothing for a request that has none."""
    tools = _checked("tools", lambda: copy_tools("tools", fields.values.get("tools", [])))
    _checked("tool_choice", lambda: callable_tools(tools, _tool_choice(fields)))
    return {"tools": tools} if tools else {}


def read_options(fields: Fields) -> GptOptions:
    fields.lacks("logprobs", "logit_bias", "audio")
    if fields.values.get("tool_choice") != "none":
        fields.lacks("functions")
    if fields.get("n", int) not in (None, 1):
        raise fields.wrong("n", "can only be 1. Send a request for each reply.")
    limit = "max_completion_tokens" if "max_completion_tokens" in fields.values else "max_tokens"
    most, seed = fields.get(limit, int), fields.get("seed", int)
    if most is not None and most < 1:
        raise fields.wrong(limit, f"must be at least 1, not {most}. Leave it out for no limit.")
    return GptOptions(
        max_tokens=most or _WHOLE_CONTEXT,
        seed=None if seed is None else seed % _SEEDS,
        stop=[stop for stop in fields.texts("stop") if stop],
        json_schema=_schema(fields.object("response_format")),
        tool_choice=_tool_choice(fields),
        **fields.given(temperature=float, top_p=float, frequency_penalty=float, presence_penalty=float),
        **fields.given(top_k=int, min_p=float, repeat_penalty=float, grammar=str, history_tokens=int),
    )


def _message(message: Fields, role: str, name: str) -> Message:
    if role == "tool":
        return {"role": role, "tool_call_id": message.need("tool_call_id", str), "content": _content(message)}
    if role == "assistant" and (given := message.get("tool_calls", list)):
        calls = _checked(f"{name}.tool_calls", lambda: copy_calls(f"{name}.tool_calls", given))
        return {"role": role, "content": _content(message) if "content" in message.values else "", "tool_calls": calls}
    message.lacks("tool_calls")
    return {"role": role, "content": _content(message)}


def _tool_choice(fields: Fields) -> str:
    if not isinstance(fields.values.get("tool_choice"), dict):
        return fields.choice("tool_choice", CHOICES, "auto")
    choice = fields.object("tool_choice")
    function = choice.object(choice.choice("type", ("function",)))
    if (name := function.need("name", str)) in ("", *CHOICES):
        raise function.wrong("name", f"cannot be {name!r} here. Give the tool another name.")
    return name


def _checked(param: str, check: Callable[[], _T]) -> _T:
    """Run one of the engine's own checks, so that its refusal names the request's field."""
    try:
        return check()
    except InputError as error:
        raise ApiError(400, str(error), "invalid_value", param) from None


def _content(message: Fields) -> str:
    if not isinstance(message.values.get("content"), list):
        return message.need("content", str)
    return "\n".join(part.need(part.choice("type", ("text",)), str) for part in message.objects("content"))


def _schema(form: Fields) -> dict[str, Any] | None:
    kind = form.choice("type", ("text", "json_object", "json_schema"), "text")
    if kind == "json_schema":
        return form.object("json_schema").need("schema", dict)
    return {"type": "object"} if kind == "json_object" else None


async def _chunks(
    call: ApiRequest, pieces: AsyncIterator[Values], head: Values, with_usage: bool, most_calls: int | None
) -> AsyncIterator[Values]:
    yield head | {"choices": _choices(None, delta={"role": "assistant", "content": ""})}
    async for piece in pieces:
        yield head | {"choices": _choices(None, delta={"content": piece.get("text", "")})}
    for index, tool_call in enumerate(call.outputs.get("tool_calls", [])[:most_calls]):
        yield head | {"choices": _choices(None, delta={"tool_calls": [{"index": index, **tool_call}]})}
    yield head | {"choices": _choices(_finish_reason(call.outputs), delta={})}
    if with_usage:
        yield head | {"choices": [], "usage": _usage(call.outputs)}


def _finish_reason(outputs: Values) -> str:
    """A game's own backend need not give one."""
    return str(outputs.get("finish_reason", "tool_calls" if outputs.get("tool_calls") else "stop"))


def _choices(finish_reason: str | None, **content: Values) -> list[Values]:
    return [{"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}]


def _usage(outputs: Values) -> Values | None:
    if "prompt_tokens" not in outputs:
        return None
    read, written = outputs["prompt_tokens"], outputs["tokens"]
    details = {"cached_tokens": outputs.get("cached_tokens", 0)}
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": details,
    }
