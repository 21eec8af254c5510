"""A GPT job: build the prompt, feed it in batches, then write the reply token by token."""

import codecs
import contextlib
from collections.abc import Generator
from typing import Any

import jinja2

from engine_plugin.backends.base import Pause, Setup, Steps, Task
from engine_plugin.backends.llama import cards, footprint
from engine_plugin.backends.llama.card_slicer import CardSlicer
from engine_plugin.backends.llama.context import MAX_BATCH, Context
from engine_plugin.backends.llama.model import Model, buffers_mb
from engine_plugin.backends.llama.prompt import Fitted, Template, common_prefix, fit
from engine_plugin.backends.llama.sampler import Sampler
from engine_plugin.backends.llama.slicer import Slicer
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, State
from engine_plugin.system.openmp import Team

_REPLY_RESERVE = 256  # Tokens of the context that a conversation leaves for the reply.
_MIN_ROOM = 32
_SESSIONS_TRACKED = 1024


class Llama:
    def __init__(self, setup: Setup) -> None:
        self._model = model = Model(setup.path, setup.plan)
        try:
            self._template = Template(
                model.template,
                model.tokenize,
                model.special_texts(),
                model.spelling(model.bos),
                model.spelling(model.eos),
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise ModelError(f"The chat template in {setup.path} does not work: {error}. Try another GGUF.") from None
        self._gate = setup.gate
        with setup.steering.exempt():
            team = Team(setup.frame_threads, setup.threads)
        slicer = CardSlicer(setup.gate, team, setup.plan) if setup.plan.shares else Slicer(setup.gate, team)
        self._context = Context(model, slicer, team.threads)
        self._newest: dict[str, int] = {}
        """By session, the number of the latest task that has begun."""
        # The first run reads the weights from the disk. No player should wait for that.
        for _ in self.run(Task({"text": "Hello"}, GptOptions(max_tokens=2))):
            pass
        setup.measured_mb.update(buffers_mb)

    def run(self, task: Task) -> Steps:
        options: GptOptions = task.options
        prompt = self._prompt(task, task.inputs["text"])
        self._newest[options.session] = max(task.number, self._newest.pop(options.session, 0))
        if len(self._newest) > _SESSIONS_TRACKED:
            del self._newest[next(iter(self._newest))]
        if options.max_tokens:
            text, count = yield from self._reply(task, prompt.tokens)
        else:
            text, count = "", 0
            yield from self._prepare(task, prompt.tokens)
        return {"text": text, "tokens": count, "dropped": prompt.dropped}

    def _prompt(self, task: Task, text: str) -> Fitted:
        options: GptOptions = task.options
        system, history = task.inputs.get("system", ""), task.inputs.get("history", [])
        examples = task.inputs.get("examples", [])
        opening = self._template.plain(task.inputs.get("assistant", ""))
        size = self._context.size - len(opening)
        if options.history_tokens is None:
            fitted = Fitted(self._template.tokens(system, examples + history, text), 0)
            if len(fitted.tokens) >= size - 1:
                raise InputError(
                    f"The prompt takes {len(fitted.tokens)} tokens and the context holds {size}. "
                    "Shorten it, or set GptOptions(history_tokens=...) to have it cut."
                )
        else:
            fixed = len(self._template.tokens(system, examples, ""))
            room = min(options.history_tokens, size - fixed - min(_REPLY_RESERVE, size // 4))
            if room < _MIN_ROOM:
                raise InputError(
                    f"The persona and examples (the system text) take {fixed} of the context's {size} tokens, "
                    "which leaves no room to talk. Shorten them."
                )
            fitted = fit(self._template, system, examples + history, text, room, len(examples))
        if self._model.wants_bos and fitted.tokens[:1] != [self._model.bos]:
            fitted.tokens.insert(0, self._model.bos)
        fitted.tokens.extend(opening)
        return fitted

    def _prepare(self, task: Task, tokens: list[int]) -> Generator[Pause, None, None]:
        """Cache the part of the prompt that will still hold when more words are added to its text."""
        longer = self._prompt(task, task.inputs["text"] + " more").tokens
        tokens = tokens[: common_prefix(tokens, longer)]
        # A later job in the session has moved the cache on, and going back would undo its work.
        while self._newest.get(task.options.session) == task.number and not self._feed(task, tokens, predict=False)[0]:
            yield Pause.STEP

    def _reply(self, task: Task, tokens: list[int]) -> Generator[Result | Pause, None, tuple[str, int]]:
        characters = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        text, count = "", 0
        with contextlib.closing(Sampler(self._model, task.options)) as sampler:
            while count < task.options.max_tokens and len(tokens) < self._context.size:
                _, logits = self._feed(task, tokens, predict=True)
                if logits is None:
                    yield Pause.STEP
                    continue
                token = sampler.pick(logits)
                if self._model.ends_reply(token):
                    break
                tokens.append(token)
                count += 1
                piece = characters.decode(self._model.piece(token))
                text += piece
                yield Result(State.PENDING, {"text": piece}) if piece else Pause.STEP
        return text, count

    def _feed(self, task: Task, tokens: list[int], *, predict: bool) -> tuple[bool, Any]:
        """Run one batch toward `tokens`. Returns whether they are all cached, and then any logits.

        Each step starts from what the cache holds, because another task may have run since the last.
        """
        options: GptOptions = task.options
        start = self._context.rewind(options.session, tokens, predict=predict, shift=bool(options.history_tokens))
        batch = tokens[start : start + self._batch_size(task)]
        last = start + len(batch) == len(tokens)
        if not batch:
            return True, None
        kind = "token" if len(batch) == 1 else "prompt"
        return last, self._context.run(task, batch, kind, predict=predict and last)

    def _batch_size(self, task: Task) -> int:
        """A single matrix product cannot be cut, so a small budget needs small batches.

        So does background work, as an urgent job that arrives waits for the end of the batch.
        """
        most = MAX_BATCH // 2 if task.background else MAX_BATCH
        budget_ms = self._gate.budget_s * 1000
        return min(most, max(4, 4 * int(budget_ms / 4))) if budget_ms else most


load, survey, needs = Llama, cards.survey, footprint.needs
