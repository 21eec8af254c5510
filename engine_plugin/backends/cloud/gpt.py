"""A GPT job as a streamed chat completion."""

import asyncio
import codecs
import contextlib
import time
from collections import deque
from typing import Any

from engine_plugin.backends.base import Steps, Task
from engine_plugin.backends.cloud.base import CloudBackend, rouse
from engine_plugin.backends.cloud.calls import CallDeltas
from engine_plugin.backends.cloud.faults import RequestFailure
from engine_plugin.backends.cloud.messages import PrefillStripper, conversation
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.core.errors import CloudError
from engine_plugin.core.options import GptOptions
from engine_plugin.core.pace import RateLimiter
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Message
from engine_plugin.core.stops import StopSequences
from engine_plugin.core.tools import CHOICES, Tool, ToolCall, callable_tools

_USUAL = GptOptions()
_STANDARD = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed")
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
_OPENING_BYTES_PER_TOKEN = 3


class CloudGpt(CloudBackend):
    _limit = _OLD_LIMIT
    """Most servers know only the old name, and OpenAI's newer models only the new."""

    def answer(self, task: Task) -> Steps:
        options: GptOptions = task.options
        continues = "assistant" in self.endpoint.accepts
        messages, dropped = conversation(task.inputs, options.history_tokens, continues=continues)
        tools = task.inputs.get("tools", [])
        callable_tools(tools, options.tool_choice)  # A choice that cannot be met is the caller's error, not a fault.
        if not options.max_tokens:  # There is no cache of ours to fill, and a request would be paid for.
            return {"text": "", "tokens": 0, "dropped": dropped, "tool_calls": []}
        writing = _Completion(task, continues=continues)
        repeated = 0 if continues else len(task.inputs.get("assistant", "").encode()) // _OPENING_BYTES_PER_TOKEN
        while True:
            body = self._request(messages, tools, options, repeated)
            post = self.client.post("/chat/completions", writing.read, lambda: not writing.text, json=body)
            try:
                yield from self.wait_for(task, post, writing.unsent)
            except CloudError as error:
                if error.status != 400 or _OLD_LIMIT not in body or _NEW_LIMIT not in str(error):
                    raise
                self._limit = _NEW_LIMIT
            else:
                return {**writing.outputs, "dropped": dropped}

    def _request(self, messages: list[Message], tools: list[Tool], options: GptOptions, repeated: int) -> Values:
        """Stop strings are looked for here: the protocol allows only four, and would find them in the opening too."""
        fields = self.extensions(options)
        if "penalty_tokens" in fields:
            fields["repeat_last_n"] = fields.pop("penalty_tokens")
        asked = {name: value for name in _STANDARD if (value := getattr(options, name)) != getattr(_USUAL, name)}
        if options.json_schema is not None:
            schema = {"name": "reply", "schema": options.json_schema}
            asked["response_format"] = {"type": "json_schema", "json_schema": schema}
        usual: Values = {"temperature": options.temperature, "stream_options": {"include_usage": True}}
        if tools:
            named = {"type": "function", "function": {"name": options.tool_choice}}
            choice = {"tool_choice": options.tool_choice if options.tool_choice in CHOICES else named}
            (usual if options.tool_choice == _USUAL.tool_choice else asked).update(choice)
            asked["tools"] = tools
        body = self.body(usual, {**asked, **fields, "messages": messages, "stream": True})
        name = _NEW_LIMIT if _NEW_LIMIT in body else self._limit
        own = body.pop(_OLD_LIMIT, None), body.pop(_NEW_LIMIT, None)
        body[name] = (options.max_tokens == _USUAL.max_tokens and (own[0] or own[1])) or options.max_tokens + repeated
        return body


class _Completion:
    def __init__(self, task: Task, *, continues: bool) -> None:
        self._task, self._continues = task, continues
        self._opening: str = task.inputs.get("assistant", "")
        self._pace = RateLimiter(task.options.tokens_per_s) if task.options.tokens_per_s else None
        self.text = ""
        self.unsent: deque[Result] = deque()

    @property
    def outputs(self) -> Values:
        usage = self._usage
        counts = {
            "tokens": usage.get("completion_tokens"),
            "prompt_tokens": usage.get("prompt_tokens"),
            "cached_tokens": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        }
        reason = "length" if self._finish == "length" and not self._stops.hit else "stop"
        reason = "tool_calls" if self._calls and reason == "stop" else reason
        known = {name: count for name, count in counts.items() if isinstance(count, int)}
        return {"text": self.text, "tokens": self._pieces, "finish_reason": reason, "tool_calls": self._calls, **known}

    async def read(self, reply: HttpReply) -> None:
        """Called again for each try."""
        self._sequel = PrefillStripper(self._opening, continues=self._continues)
        self._stops = StopSequences(self._task.options.stop)
        self._pairs = codecs.getincrementaldecoder("utf-16-le")(errors="ignore")
        self._pieces, self._finish = 0, ""
        self._usage: Values = {}
        self._deltas, self._calls = CallDeltas(), list[ToolCall]()
        if reply.streams:
            async with contextlib.aclosing(reply.events()) as events:
                async for event in events:
                    await self._take(event, "delta")
                    if self._stops.hit:
                        return
            if not reply.complete and not self._finish:
                raise RequestFailure("broke off its reply")
        else:
            await self._take(await reply.json(), "message")
        if not self._stops.hit:
            self._calls = self._deltas.whole(cut_short=self._finish == "length")
        if not self._pieces and not (self._opening and self._continues and self._finish):
            raise self._empty()
        self._emit(self._stops.feed(self._sequel.feed("", last=True)))
        self._emit("" if self._stops.hit else self._stops.flush())

    async def _take(self, event: Any, key: str) -> None:
        self._usage = dict(event.get("usage") or self._usage)
        for choice in (event.get("choices") or [])[:1] if key == "delta" else event["choices"][:1]:
            self._finish = choice.get("finish_reason") or self._finish
            written = choice.get(key) or {}
            for position, delta in enumerate(written.get("tool_calls") or []):
                self._pieces += 1
                self._deltas.add(delta if key == "delta" else {**delta, "index": position})
            if piece := written.get("content"):
                self._pieces += 1
                if self._pace:
                    await asyncio.sleep(self._pace.due(now := time.perf_counter()) - now)
                # JSON spells an emoji as two halves, and a server may send them in different events.
                whole = self._pairs.decode(piece.encode("utf-16-le", "surrogatepass"))
                self._emit(self._stops.feed(self._sequel.feed(whole)))

    def _emit(self, piece: str) -> None:
        if piece:
            self.text += piece
            self.unsent.append(Result(State.PENDING, {"text": piece}))
            rouse(self._task)

    def _empty(self) -> RequestFailure:
        if self._finish == "length":
            return RequestFailure("used up its tokens before it wrote a word", "Raise max_tokens.", passing=False)
        if self._finish == "content_filter":
            return RequestFailure(
                "withheld its reply", "Its content filter objects to the prompt. Reword it.", passing=False
            )
        return RequestFailure("sent an empty reply")


load = CloudGpt
