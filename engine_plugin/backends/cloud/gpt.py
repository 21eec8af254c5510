"""A GPT job as a streamed chat completion."""

import asyncio
import codecs
import contextlib
import re
import time
from collections import deque
from typing import Any

from engine_plugin.backends.base import Steps, Task
from engine_plugin.backends.cloud.base import CloudBackend, rouse
from engine_plugin.backends.cloud.calls import CallDeltas
from engine_plugin.backends.cloud.faults import RequestFailure
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.backends.cloud.messages import PrefillStripper, conversation
from engine_plugin.backends.cloud.reply import HttpReply
from engine_plugin.backends.cloud.thinking import FIRST_LOOK_S, ThinkingHabit, ThoughtStripper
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
_THINKING_TOKENS = 4000
_REFUSALS = 400, 422


class CloudGpt(CloudBackend):
    """It learns what its model wants from refusals, so only the first job pays for them."""

    def __init__(self, recipe: CloudLoader) -> None:
        super().__init__(recipe)
        self._limit = _OLD_LIMIT
        """Most servers know only the old name, and OpenAI's newer models only the new."""
        self._refused: set[str] = set()
        self._thinking_tokens = 0
        self._habit = ThinkingHabit(None if recipe.lenient else False)

    def answer(self, task: Task) -> Steps:
        options: GptOptions = task.options
        continues = "assistant" in self.endpoint.accepts
        messages, dropped = conversation(task.inputs, options.history_tokens, continues=continues)
        tools = task.inputs.get("tools", [])
        callable_tools(tools, options.tool_choice)  # A choice that cannot be met is the caller's error, not a fault.
        if not options.max_tokens:  # There is no cache of ours to fill, and a request would be paid for.
            return {"text": "", "tokens": 0, "dropped": dropped, "tool_calls": []}
        writing, formats = _Completion(task, self._habit, continues=continues), _formats(options.json_schema)
        repeated = 0 if continues else len(task.inputs.get("assistant", "").encode()) // _OPENING_BYTES_PER_TOKEN
        while True:
            allowed = self._thinking_tokens
            body = self._request(messages, tools, options, repeated + allowed, formats[0])
            post = self.client.post("/chat/completions", writing.read, lambda: not writing.text, json=body)
            try:
                yield from self.wait_for(task, post, writing.unsent)
            except CloudError as error:
                if writing.only_thought and self.recipe.lenient and not allowed:
                    self._thinking_tokens = _THINKING_TOKENS
                elif error.status in _REFUSALS and formats[1:] and re.search("schema|strict", str(error)):
                    del formats[0]
                elif error.status not in _REFUSALS or not self._learn(str(error), body, options):
                    raise
            else:
                return {**writing.outputs, "dropped": dropped}

    def _learn(self, refusal: str, body: Values, options: GptOptions) -> bool:
        """Whether another request would differ. What the game has asked for itself is never left out."""
        if _OLD_LIMIT in body and _NEW_LIMIT in refusal:
            self._limit = _NEW_LIMIT
            return True
        named = {name for name in (*_STANDARD, "stream_options") if name in body and name in refusal}
        self._refused |= (named := named - self._insisted(options) - self.endpoint.body.keys())
        return bool(named)

    def _insisted(self, options: GptOptions) -> set[str]:
        changed = {name for name in _STANDARD if getattr(options, name) != getattr(_USUAL, name)}
        return set() if self.recipe.lenient else changed

    def _request(
        self, messages: list[Message], tools: list[Tool], options: GptOptions, more_tokens: int, form: Values | None
    ) -> Values:
        """Stop strings are looked for here: the protocol allows only four, and would find them in the opening too."""
        usual = self.extensions(options)
        if "penalty_tokens" in usual:
            usual["repeat_last_n"] = usual.pop("penalty_tokens")
        usual |= {name: value for name in _STANDARD if (value := getattr(options, name)) != getattr(_USUAL, name)}
        usual |= {"temperature": options.temperature, "top_p": options.top_p, "stream_options": {"include_usage": True}}
        usual = {name: one for name, one in usual.items() if name not in self._refused - self._insisted(options)}
        needed: Values = {"messages": messages, "stream": True}
        if form:
            usual["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **form}}
        if tools:
            named = {"type": "function", "function": {"name": options.tool_choice}}
            usual["tool_choice"] = options.tool_choice if options.tool_choice in CHOICES else named
            needed["tools"] = tools
        body = self.body(usual, needed)
        name = _NEW_LIMIT if _NEW_LIMIT in body else self._limit
        own = body.pop(_OLD_LIMIT, None), body.pop(_NEW_LIMIT, None)
        body[name] = own[0] or own[1] or options.max_tokens + more_tokens
        return body


def _formats(schema: Any) -> list[Values | None]:
    """Best first. Without "strict" OpenAI only takes a schema as a hint, and with it wants every object closed."""
    if schema is None:
        return [None]
    strict = [schema] if (closed := _closed(schema)) == schema else [schema, closed]
    return [*({"schema": one, "strict": True} for one in strict), {"schema": schema}]


def _closed(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(_closed, part))
    if not isinstance(part, dict):
        return part
    more = {"additionalProperties": False} if part.get("type") == "object" and "properties" in part else {}
    return more | {key: _closed(value) for key, value in part.items()}


class _Completion:
    def __init__(self, task: Task, habit: ThinkingHabit, *, continues: bool) -> None:
        self._task, self._habit, self._continues = task, habit, continues
        self.only_thought = False
        """The token limit came before the first word."""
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
        self._thoughts, self.only_thought = ThoughtStripper(self._habit), False
        self._first_look: asyncio.TimerHandle | None = None
        try:
            await self._read_all(reply)
        except BaseException:
            self._pass_on(self._thoughts.grow_impatient() if self._pieces else "")
            raise
        finally:
            if self._first_look:
                self._first_look.cancel()
        if self._finish == "length" and not self.text and (self._thoughts.in_thought or not self._pieces):
            self.only_thought = True
            what = "used up its tokens before it wrote a word, as a model that thinks first does"
            raise RequestFailure(
                what, "Raise max_tokens, or turn its thinking off in the endpoint's body.", passing=False
            )
        if self._pieces:
            self._pass_on(self._thoughts.release())
        if not self._stops.hit:
            self._calls = self._deltas.whole(cut_short=self._finish == "length")
        if not self._pieces and not (self._opening and self._continues and self._finish):
            raise self._empty()
        self._emit(self._stops.feed(self._sequel.feed("", last=True)))
        self._emit("" if self._stops.hit else self._stops.flush())

    async def _read_all(self, reply: HttpReply) -> None:
        if not reply.streams:
            await self._take(await reply.json(), "message")
            return
        async with contextlib.aclosing(reply.events()) as events:
            async for event in events:
                await self._take(event or {}, "delta")
                if self._stops.hit:
                    return
        if not reply.complete and not self._finish:
            raise RequestFailure("broke off its reply")

    async def _take(self, event: Any, key: str) -> None:
        self._usage = dict(event.get("usage") or self._usage)
        for choice in (event.get("choices") or [])[:1] if key == "delta" else event["choices"][:1]:
            self._finish = choice.get("finish_reason") or self._finish
            written = choice.get(key) or {}
            for position, delta in enumerate(written.get("tool_calls") or []):
                self._pieces += 1
                self._deltas.add(delta if key == "delta" else {**delta, "index": position})
            if piece := _words(written.get("content")):
                self._pieces += 1
                if self._pace:
                    await asyncio.sleep(self._pace.due(now := time.perf_counter()) - now)
                # JSON spells an emoji as two halves, and a server may send them in different events.
                whole = self._pairs.decode(piece.encode("utf-16-le", "surrogatepass"))
                self._pass_on(self._thoughts.feed(whole))
                if self._thoughts.holding and not self._first_look:
                    loop = asyncio.get_running_loop()
                    self._first_look = loop.call_later(
                        FIRST_LOOK_S, lambda: self._pass_on(self._thoughts.grow_impatient())
                    )

    def _pass_on(self, text: str) -> None:
        if text:
            self._emit(self._stops.feed(self._sequel.feed(text)))

    def _emit(self, piece: str) -> None:
        if piece:
            self.text += piece
            self.unsent.append(Result(State.PENDING, {"text": piece}))
            rouse(self._task)

    def _empty(self) -> RequestFailure:
        if self._finish == "content_filter":
            return RequestFailure(
                "withheld its reply", "Its content filter objects to the prompt. Reword it.", passing=False
            )
        return RequestFailure("sent an empty reply")


def _words(content: Any) -> str:
    """It may be a list of parts, of which some are thoughts."""
    if not isinstance(content, list):
        return content or ""
    parts = ({"text": part} if isinstance(part, str) else part for part in content)
    return "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))


load = CloudGpt
