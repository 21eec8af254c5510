"""POST /v1/chat/completions"""

import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import Response

from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.serve.call import Call, event_stream, json_reply
from engine_plugin.serve.fields import Fields

_WHOLE_CONTEXT = 2**20
_SEEDS = 2**32 - 1


async def complete(call: Call) -> Response:
    fields = await call.fields()
    instance = call.models.find("gpt", fields.get("model", str))
    options, inputs = read_options(fields), read_messages(fields)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": instance.model}
    if fields.get("stream", bool):
        with_usage = bool(fields.object("stream_options").get("include_usage", bool))
        pieces = await call.stream(instance, options, **inputs)
        return event_stream(_chunks(call, pieces, head | {"object": "chat.completion.chunk"}, with_usage))
    outputs = await call.evaluate(instance, options, **inputs)
    message = {"role": "assistant", "content": outputs["text"], "refusal": None}
    choices = _choices(outputs.get("finish_reason", "stop"), message=message)
    return json_reply(head | {"object": "chat.completion", "choices": choices, "usage": _usage(outputs)})


def read_messages(fields: Fields) -> Values:
    """The model's slots. A last message from the assistant is the beginning of the reply."""
    system, history = [], []
    for message in fields.objects("messages"):
        role = message.choice("role", ("system", "developer", "user", "assistant"))
        message.lacks("tool_calls", "function_call")
        if role in ("system", "developer"):
            system.append(_content(message))
        else:
            history.append({"role": role, "content": _content(message)})
    opening = history.pop()["content"] if history and history[-1]["role"] == "assistant" else ""
    if not history or history[-1]["role"] != "user":
        raise fields.wrong("messages", "must end with one from the user, or that and the start of the reply.")
    return {
        "system": "\n\n".join(system),
        "history": history[:-1],
        "text": history[-1]["content"],
        "assistant": opening,
    }


def read_options(fields: Fields) -> GptOptions:
    fields.lacks("logprobs", "logit_bias", "audio")
    if fields.values.get("tool_choice") != "none":
        fields.lacks("tools", "functions")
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
        **fields.given(temperature=float, top_p=float, frequency_penalty=float, presence_penalty=float),
        **fields.given(top_k=int, min_p=float, repeat_penalty=float, grammar=str, history_tokens=int),
    )


def _content(message: Fields) -> str:
    if not isinstance(message.values.get("content"), list):
        return message.need("content", str)
    return "\n".join(part.need(part.choice("type", ("text",)), str) for part in message.objects("content"))


def _schema(form: Fields) -> dict[str, Any] | None:
    kind = form.choice("type", ("text", "json_object", "json_schema"), "text")
    if kind == "json_schema":
        return form.object("json_schema").need("schema", dict)
    return {"type": "object"} if kind == "json_object" else None


async def _chunks(call: Call, pieces: AsyncIterator[Values], head: Values, with_usage: bool) -> AsyncIterator[Values]:
    yield head | {"choices": _choices(None, delta={"role": "assistant", "content": ""})}
    async for piece in pieces:
        yield head | {"choices": _choices(None, delta={"content": piece["text"]})}
    yield head | {"choices": _choices(call.outputs.get("finish_reason", "stop"), delta={})}
    if with_usage:
        yield head | {"choices": [], "usage": _usage(call.outputs)}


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
