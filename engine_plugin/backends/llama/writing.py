"""One job's work on the KV cache: feed the prompt in batches, then write the reply token by token."""

import codecs
import threading
from collections.abc import Generator
from time import perf_counter
from typing import Any

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.backends.llama.calling import ToolCallDecoder
from engine_plugin.backends.llama.context import MAX_BATCH, LlamaContext
from engine_plugin.backends.llama.model import LlamaModel
from engine_plugin.backends.llama.sampler import Sampler
from engine_plugin.core.options import GptOptions
from engine_plugin.core.pace import RateLimiter
from engine_plugin.core.results import Result, State
from engine_plugin.core.stops import StopSequences
from engine_plugin.frame.gate import FrameGate


class TokenGenerator:
    def __init__(self, model: LlamaModel, context: LlamaContext, gate: FrameGate, task: Task, session: str) -> None:
        self.cached: int | None = None
        """How many of the prompt's tokens were in the cache at the start."""
        self._model, self._context, self._gate, self._task, self._session = model, context, gate, task, session
        self._options: GptOptions = task.options

    def reply(self, prompt: list[int], calling: ToolCallDecoder | None = None) -> Steps:
        """With `calling`, tool calls are kept out of the text. Stop strings are looked for only in what is left."""
        options, tokens, vocabulary = self._options, list(prompt), calling or self._model
        characters = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        stops = StopSequences(options.stop)
        pace = RateLimiter(options.tokens_per_s) if options.tokens_per_s else None
        text, ended, most = "", False, min(len(prompt) + options.max_tokens, self._context.size)
        sampler = Sampler(self._model, options)
        if calling:
            calling.start(sampler)
        while len(tokens) < most and not stops.hit and not ended:
            _, logits = self.feed(tokens, predict=True)
            if logits is None:
                yield Pause.STEP
                continue
            token = sampler.pick(logits, calling.review if calling else None)
            if ended := vocabulary.ends_reply(token):
                break
            tokens.append(token)
            if pace:
                yield from self._rest(pace.due(perf_counter()) - perf_counter())
            piece = characters.decode(vocabulary.piece(token))
            if calling:
                piece, ended = calling.feed(piece), calling.ended
            text += (piece := stops.feed(piece))
            yield Result(State.PENDING, {"text": piece}) if piece else Pause.STEP
        # What was held back when the tokens ran out may be the start of a call.
        if held := stops.feed(calling.flush() if calling and ended else "") + stops.flush():
            yield Result(State.PENDING, {"text": held})
        calls = calling.calls if calling else []
        reason = "length" if not ended and not stops.hit else "tool_calls" if calls else "stop"
        return {"text": text + held, "tokens": len(tokens) - len(prompt), "finish_reason": reason, "tool_calls": calls}

    def feed(self, tokens: list[int], *, predict: bool) -> tuple[bool, Any]:
        """Run one batch toward `tokens`. Returns whether they are all cached, and then any logits.

        Each step starts from what the cache holds, because another task may have run since the last.
        """
        start = self._context.rewind(self._session, tokens, predict=predict, shift=bool(self._options.history_tokens))
        if self.cached is None:
            self.cached = start
        batch = tokens[start : start + self._batch_size()]
        last = start + len(batch) == len(tokens)
        if not batch:
            return True, None
        kind = "token" if len(batch) == 1 else "prompt"
        return last, self._context.run(self._task, batch, kind, predict=predict and last)

    def _batch_size(self) -> int:
        """A single matrix product cannot be cut, so a small budget needs small batches.

        So does background work, as an urgent job that arrives waits for the end of the batch.
        """
        most = MAX_BATCH // 2 if self._task.background else MAX_BATCH
        budget_ms = self._gate.budget_s * 1000
        return min(most, max(4, 4 * int(budget_ms / 4))) if budget_ms else most

    def _rest(self, seconds: float) -> Generator[Pause, None, None]:
        """Sleeping here would hold up the worker's other jobs, so wait as a stream does for its input."""
        if seconds <= 0:
            return
        timer = threading.Timer(seconds, self._ring)
        timer.daemon = True
        timer.start()
        try:
            while not self._task.chunks:
                yield Pause.INPUT
            self._task.chunks.clear()
        finally:
            timer.cancel()

    def _ring(self) -> None:
        self._task.chunks.append(None)
        self._task.wake()
