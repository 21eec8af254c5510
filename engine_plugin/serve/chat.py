"""POST /v1/chat/completions"""

import json
import time
import uuid
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta, Struct
from starlette.responses import Response

from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import CHOICES, callable_tools, check_results, copy_calls, copy_tools
from engine_plugin.serve.errors import bad_field, checked
from engine_plugin.serve.request import ApiRequest, event_stream, read

_WHOLE_CONTEXT = 2**20
_SEEDS = 2**32 - 1
_UNSUPPORTED = "is not supported by this server. Leave it out."


class ContentPart(Struct):
    type: Literal["text"]
    text: str


class RequestMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ContentPart] | None = None
    tool_calls: list[Any] | None = None
    tool_call_id: str | None = None
    function_call: Any = None


class NamedToolChoice(Struct):
    class Function(Struct):
        name: Annotated[str, Meta(pattern=f"^(?!({'|'.join(CHOICES)})?$)", description=f"a name other than {CHOICES}")]

    type: Literal["function"]
    function: Function


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"] | None = None
    json_schema: dict[str, Any] | None = None


class StreamOptions(Struct):
    include_usage: bool | None = None


class ChatBody(Struct):
    messages: list[RequestMessage]
    model: str = ""
    stream: bool = False
    stream_options: StreamOptions | None = None
    n: Annotated[Literal[1], Meta(description="1 (send a request for each reply)")] = 1
    max_tokens: Annotated[int, Meta(ge=1)] = _WHOLE_CONTEXT
    max_completion_tokens: Annotated[int, Meta(ge=1)] | None = None
    seed: int | None = None
    stop: str | list[str] = ""
    response_format: ResponseFormat | None = None
    tools: Any = ()
    tool_choice: Literal["auto", "none", "required"] | NamedToolChoice = "auto"
    parallel_tool_calls: bool = True


class SamplingFields(TypedDict, total=False):
    """They mean what they do in `GptOptions`, which has their defaults and ranges."""

    temperature: float
    top_p: float
    top_k: int
    min_p: float
    frequency_penalty: float
    presence_penalty: float
    repeat_penalty: float
    grammar: str
    history_tokens: int


async def complete(request: ApiRequest) -> Response:
    body, options, inputs = read_chat(await request.fields())
    instance = request.models.find("gpt", body.model)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": instance.model}
    if body.stream:
        chunks = _chunks(request, body, await request.submit(instance, options, **inputs))
        return event_stream(head | {"object": "chat.completion.chunk"} | chunk async for chunk in chunks)
    outputs = await request.evaluate(instance, options, **inputs)
    message = {"role": "assistant", "content": outputs["text"], "refusal": None}
    if calls := _calls(body, outputs):
        message |= {"content": outputs["text"] or None, "tool_calls": calls}
    reply = head | {"object": "chat.completion", "usage": _usage(outputs)} | _choice(outputs, message=message)
    return Response(json.dumps(reply), media_type="application/json")  # In ASCII: a call may hold any escape.


def read_chat(fields: Values) -> tuple[ChatBody, GptOptions, Values]:
    """The request, and its job's options and inputs."""
    body = read(fields, ChatBody)
    choice = body.tool_choice if isinstance(body.tool_choice, str) else body.tool_choice.function.name
    # These would change the answer, so they cannot be ignored as other unknown fields are.
    for name in ("logprobs", "logit_bias", "audio", *(["functions"] if choice != "none" else [])):
        if fields.get(name):
            raise bad_field(name, _UNSUPPORTED)
    tools = checked(copy_tools, "tools", body.tools)
    checked(lambda _: callable_tools(tools, choice), "tool_choice")
    options = GptOptions(
        max_tokens=body.max_completion_tokens or body.max_tokens,
        seed=None if body.seed is None else body.seed % _SEEDS,
        stop=list(filter(None, [body.stop] if isinstance(body.stop, str) else body.stop)),
        json_schema=_schema(body.response_format or ResponseFormat()),
        tool_choice=choice,
        **read(fields, SamplingFields),
    )
    return body, options, _slots(body.messages) | ({"tools": tools} if tools else {})


def _slots(given: list[RequestMessage]) -> Values:
    """A last message from the assistant is the beginning of the reply."""
    messages = [_message(message, f"messages[{index}]") for index, message in enumerate(given)]
    system = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
    history = [message for message in messages if message["role"] != "system"]
    begun = history and history[-1]["role"] == "assistant" and "tool_calls" not in history[-1]
    opening = history.pop()["content"] if begun else ""
    if not history or history[-1]["role"] == "assistant":
        fix = "must end with one from the user or a result for each tool call, or that and the start of the reply."
        raise bad_field("messages", fix)
    checked(check_results, "messages", history)
    text = history.pop()["content"] if history[-1]["role"] == "user" else ""
    return {"system": system, "history": history, "text": text, "assistant": opening}


def _message(given: RequestMessage, name: str) -> Message:
    if given.function_call:
        raise bad_field(f"{name}.function_call", _UNSUPPORTED)
    if given.tool_calls and given.role != "assistant":
        raise bad_field(f"{name}.tool_calls", "can only come from the assistant. Leave it out.")
    if given.content is None and not given.tool_calls:
        raise bad_field(f"{name}.content", "is missing. Give a string.")
    text = "\n".join(part.text for part in given.content) if isinstance(given.content, list) else given.content
    message: Message = {"role": "system" if given.role == "developer" else given.role, "content": text or ""}
    if given.tool_calls:
        message["tool_calls"] = checked(copy_calls, f"{name}.tool_calls", given.tool_calls)
    if given.role == "tool":
        if given.tool_call_id is None:
            raise bad_field(f"{name}.tool_call_id", "is missing. Give the id of the call that this answers.")
        message["tool_call_id"] = given.tool_call_id
    return message


def _schema(form: ResponseFormat) -> Values | None:
    if form.type != "json_schema":
        return {"type": "object"} if form.type == "json_object" else None
    if not isinstance(schema := (form.json_schema or {}).get("schema"), dict):
        raise bad_field("response_format.json_schema.schema", "must be an object. Give a JSON Schema.")
    return schema


async def _chunks(request: ApiRequest, body: ChatBody, pieces: AsyncIterator[Values]) -> AsyncIterator[Values]:
    yield _choice(delta={"role": "assistant", "content": ""})
    async for piece in pieces:
        yield _choice(delta={"content": piece.get("text", "")})
    for index, call in enumerate(_calls(body, request.outputs)):
        yield _choice(delta={"tool_calls": [{"index": index, **call}]})
    yield _choice(request.outputs, delta={})
    if body.stream_options and body.stream_options.include_usage:
        yield {"choices": [], "usage": _usage(request.outputs)}


def _calls(body: ChatBody, outputs: Values) -> list[Values]:
    return list(outputs.get("tool_calls", [])[: None if body.parallel_tool_calls else 1])


def _choice(outputs: Values | None = None, **content: Values) -> Values:
    """With the job's `outputs` it says why the reply ended, which a game's own backend need not have given."""
    reason = outputs and outputs.get("finish_reason", "tool_calls" if outputs.get("tool_calls") else "stop")
    return {"choices": [{"index": 0, **content, "logprobs": None, "finish_reason": reason}]}


def _usage(outputs: Values) -> Values | None:
    if "prompt_tokens" not in outputs:
        return None
    return {
        "prompt_tokens": outputs["prompt_tokens"],
        "completion_tokens": outputs["tokens"],
        "total_tokens": outputs["prompt_tokens"] + outputs["tokens"],
        "prompt_tokens_details": {"cached_tokens": outputs.get("cached_tokens", 0)},
    }
