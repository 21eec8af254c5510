"""One job's work on the KV cache: feed the prompt in batches, then write the reply token by token."""

import codecs
import threading
from collections.abc import Generator
from time import perf_counter
from typing import Any

from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.backends.llama import phrases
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
        self._ahead: list[tuple[int, Any]] = []
        """Each guess that has been run, with the logits after it."""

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
        stale = self._task.inputs.get("stale")  # Only a character's reply has it.
        avoided = phrases.StalePhrases(map(self._model.tokenize, stale or ()), self._model.piece)
        worn = self._model.tokenize(self._task.inputs.get("worn", ""))[:1]
        while len(tokens) < most and not stops.hit and not ended:
            guessing = stale is not None and len(tokens) + MAX_BATCH < self._context.size
            if (logits := self._logits(tokens, phrases.guesses(tokens, len(prompt)) if guessing else [])) is None:
                yield Pause.STEP
                continue
            if stale is not None:
                sampler.banned = worn if len(tokens) == len(prompt) else avoided.banned_after(tokens)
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

    def _logits(self, tokens: list[int], guesses: list[int]) -> Any:
        """For what follows `tokens`, or None if more batches are needed. `guesses` run in the same batch."""
        if self._ahead and self._ahead[0][0] == tokens[-1]:
            return self._ahead.pop(0)[1]
        self._ahead = []
        worth_it = guesses and self._context.gains_by_guessing(len(guesses))
        if not worth_it or self._start(tokens, predict=True) != len(tokens) - 1:
            return self.feed(tokens, predict=True)[1]
        rows = self._context.run(self._task, [tokens[-1], *guesses], "token", predict=True, rows=1 + len(guesses))
        if rows is None:
            return None
        first, *later = rows.reshape(1 + len(guesses), -1).copy()
        self._ahead = list(zip(guesses, later, strict=True))
        return first

    def _start(self, tokens: list[int], *, predict: bool) -> int:
        return self._context.rewind(self._session, tokens, predict=predict, shift=bool(self._options.history_tokens))

    def feed(self, tokens: list[int], *, predict: bool) -> tuple[bool, Any]:
        """Run one batch toward `tokens`. Returns whether they are all cached, and then any logits.

        Each step starts from what the cache holds, because another task may have run since the last.
        """
        start = self._start(tokens, predict=predict)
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
