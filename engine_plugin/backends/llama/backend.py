"""A GPT job: build the prompt, find its session, and have the reply written."""

import contextlib
import functools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from engine_plugin.backends.base import BackendSetup, Pause, Steps, Task
from engine_plugin.backends.history import trim
from engine_plugin.backends.llama import footprint, gpus, session_file
from engine_plugin.backends.llama.calling import ToolCallDecoder
from engine_plugin.backends.llama.context import LlamaContext
from engine_plugin.backends.llama.gpu_slicer import GpuSlicer
from engine_plugin.backends.llama.judge.lesson_store import LessonStore
from engine_plugin.backends.llama.judge.running import TRANSCRIPT_LESSONS, Judge
from engine_plugin.backends.llama.model import LlamaModel, buffers_mb
from engine_plugin.backends.llama.prompt import ChatTemplate, common_prefix
from engine_plugin.backends.llama.slicer import Slicer
from engine_plugin.backends.llama.writing import TokenGenerator
from engine_plugin.core.errors import InputError, ModelError, UnsupportedError
from engine_plugin.core.options import GptOptions, GptSettings, lora_adapters
from engine_plugin.core.situation import Quiz
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import Tool, callable_tools, has_calls
from engine_plugin.models.repository import cache_folder
from engine_plugin.system.openmp import OpenMpTeam

_REPLY_RESERVE = 256  # Tokens of the context that a conversation leaves for the reply.
_MIN_ROOM = 32
_SESSIONS_TRACKED = 1024
_SPARE = f"\0{TRANSCRIPT_LESSONS}"
"""A cache that begins with the transcript's lessons, for the next character to start from."""


class FittedPrompt(NamedTuple):
    tokens: list[int]
    dropped: int
    """How many of the oldest messages were left out."""


class LlamaBackend:
    def __init__(self, setup: BackendSetup) -> None:
        self._model = model = LlamaModel(setup.path, setup.plan)
        self._settings = setup.settings
        self._template = _template(model, setup.settings)
        self._gate = setup.gate
        with setup.steering.exempt():
            team = OpenMpTeam(setup.frame_threads, setup.threads)
        slicer = GpuSlicer(setup.gate, team, setup.plan) if setup.plan.shares else Slicer(setup.gate, team)
        self._context = LlamaContext(model, slicer, team.threads, setup.settings)
        start = [model.bos] if model.wants_bos else []
        self._judge = Judge(self._template.plain, start, self._context.size, model.parameters)
        self._newest: dict[str, int] = {}
        """By session, the number of the latest task that has begun."""
        self._paced: set[str] = set()
        """The sessions of tasks that rest between their tokens."""
        # The first run reads the weights from the disk. No player should wait for that.
        for _ in self.run(Task({"text": "Hello"}, GptOptions(max_tokens=2))):
            pass
        setup.measured_mb.update(buffers_mb)

    def run(self, task: Task) -> Steps:
        options: GptOptions = task.options
        self._newest[options.session] = max(task.number, self._newest.pop(options.session, 0))
        if len(self._newest) > _SESSIONS_TRACKED:
            del self._newest[next(iter(self._newest))]
        if "forget" in task.inputs:
            self._context.forget(task.inputs["forget"], _SPARE)  # The judge's is the last, and begins with them.
            return {"text": "", "tokens": 0}
        if "situation" in task.inputs:
            return (yield from self._decide(task))
        calling, prompt = self._calling(task), self._prompt(task, task.inputs["text"])
        with self._session(task) as session:
            if options.load_session and (saved := session_file.read(Path(options.load_session), self._fingerprint)):
                self._context.restore(session, saved)
            writer = TokenGenerator(self._model, self._context, self._gate, task, session)
            if options.max_tokens:
                outputs = yield from writer.reply(prompt.tokens, calling)
            else:
                outputs = {"text": "", "tokens": 0, "finish_reason": "length", "tool_calls": []}
                yield from self._prepare(task, writer, prompt.tokens)
            if options.save_session:
                session_file.write(Path(options.save_session), self._fingerprint, self._context.snapshot(session))
        counts = {"prompt_tokens": len(prompt.tokens), "cached_tokens": writer.cached or 0, "dropped": prompt.dropped}
        return outputs | counts

    def _decide(self, task: Task) -> Steps:
        """A character's job. With no tokens to write, its transcript is only read ahead."""
        session, situation = task.options.session, task.inputs["situation"]

        def feed(aside: str, tokens: list[int], predict: bool) -> tuple[bool, Any]:
            own = f"\0{aside}" if aside else session
            if not predict and self._newest.get(session) != task.number:
                return True, None  # Going back would undo a later job's work.
            self._context.borrow(own, tokens, _SPARE)
            return TokenGenerator(self._model, self._context, self._gate, task, own).feed(tokens, predict=predict)

        for name, tokens in self._judge.unread_lessons(situation):
            yield from self._learn(task, f"\0{name}", tokens)
        if not task.options.max_tokens:
            yield from self._judge.read(situation, feed)
            return {"text": "", "tokens": 0}
        if isinstance(situation, Quiz):
            return {"text": "", "tokens": 0, "odds": (yield from self._judge.weigh(situation, feed))}
        return {"text": "", "tokens": 0, "proposals": (yield from self._judge.decide(situation, feed))}

    def _learn(self, task: Task, session: str, lesson: list[int]) -> Generator[Pause, None, None]:
        stored = self._model.device == "cpu" and self._context.goes_back_freely
        store = LessonStore(cache_folder() / "prompts", self._fingerprint) if stored else None
        if store and (snapshot := store.get(lesson)):
            self._context.restore(session, snapshot)
        reader = TokenGenerator(self._model, self._context, self._gate, task, session)
        while not reader.feed(lesson, predict=False)[0]:
            yield Pause.STEP
            self._context.borrow(session, lesson, _SPARE)  # A more urgent job may have taken it.
        if store and reader.cached != len(lesson) and not task.cancelled:
            store.add(self._context.snapshot(session))

    @contextlib.contextmanager
    def _session(self, task: Task) -> Iterator[str]:
        """A task that runs between a paced one's tokens gets a cache of its own, or each would undo the other's."""
        session = task.options.session
        if session in self._paced:
            session += f"\0{task.number}"
        if task.options.tokens_per_s:
            self._paced.add(session)
        try:
            yield session
        finally:
            if task.options.tokens_per_s:
                self._paced.remove(session)

    @functools.cached_property
    def _fingerprint(self) -> bytes:
        return session_file.fingerprint({self._model.path: 1.0, **lora_adapters(self._settings)}, self._context.kv_type)

    def _calling(self, task: Task) -> ToolCallDecoder | None:
        """None if the model has no reason to write a call, or is kept from it by the job's own grammar."""
        options: GptOptions = task.options
        tools = callable_tools(task.inputs.get("tools", []), options.tool_choice)
        if options.grammar or options.json_schema is not None:
            if tools:
                raise UnsupportedError(
                    "A local model cannot both call tools and keep to a grammar or json_schema. "
                    "Make the calls in one job, and ask for the reply in the next with tool_choice='none'."
                )
            return None
        messages = [*task.inputs.get("examples", []), *task.inputs.get("history", [])]
        if not tools and not has_calls(messages):
            return None
        return ToolCallDecoder(self._model, self._template.tool_format.calls, tools, options.tool_choice)

    def _prompt(self, task: Task, text: str) -> FittedPrompt:
        options: GptOptions = task.options
        system, history = task.inputs.get("system", ""), task.inputs.get("history", [])
        examples = task.inputs.get("examples", [])
        tools: list[Tool] = [] if options.tool_choice == "none" else task.inputs.get("tools", [])
        opening = self._template.plain(task.inputs.get("assistant", ""))
        size, dropped = self._context.size - len(opening), 0
        if options.history_tokens is None:
            tokens = self._template.tokens(system, examples + history, text, tools)
        else:
            fixed = len(tokens := self._template.tokens(system, examples, "", tools))
            room = min(options.history_tokens, size - fixed - min(_REPLY_RESERVE, size // 4))
            if room < _MIN_ROOM:
                parts = "persona, examples and tools" if tools else "persona and examples"
                raise InputError(
                    f"The {parts} (the system text) take {fixed} of the context's {size} tokens, "
                    "which leaves no room to talk. Shorten them."
                )

            def measure(kept: list[Message], line: str) -> int:
                tokens[:] = self._template.tokens(system, examples + kept, line, tools)  # The last are the prompt.
                return len(tokens) - fixed

            dropped = trim(history, text, room, measure, lambda line: len(self._template.plain(line))).dropped
        if len(tokens) >= size - 1:
            other = "" if options.history_tokens else ", or set GptOptions(history_tokens=...)"
            raise InputError(
                f"The prompt takes {len(tokens)} tokens and the context holds {size}. "
                f"Shorten it, or raise GptSettings(context_tokens=...){other}."
            )
        if self._model.wants_bos and tokens[:1] != [self._model.bos]:
            tokens.insert(0, self._model.bos)
        return FittedPrompt(tokens + opening, dropped)

    def _prepare(self, task: Task, writer: TokenGenerator, tokens: list[int]) -> Generator[Pause, None, None]:
        """Cache the part of the prompt that will still hold when more words are added to its text."""
        longer = self._prompt(task, task.inputs["text"] + " more").tokens
        tokens = tokens[: common_prefix(tokens, longer)]
        # A later job in the session has moved the cache on, and going back would undo its work.
        while self._newest.get(task.options.session) == task.number and not writer.feed(tokens, predict=False)[0]:
            yield Pause.STEP


def _template(model: LlamaModel, settings: GptSettings) -> ChatTemplate:
    source = settings.template or model.template or settings.fallback_template
    if not source:
        raise ModelError(
            f"The GGUF file {model.path} has no chat template. Use the model's instruction-tuned "
            "(Instruct or Chat) version, or give one with GptSettings(template=...)."
        )
    marks = model.special_texts(), model.spelling(model.bos), model.spelling(model.eos)
    try:
        return ChatTemplate(source, model.tokenize, *marks)
    except Exception as error:  # A template is a small program, and may fail in any way.
        where, fix = ("in", "Try another GGUF") if source == model.template else ("given for", "Correct it")
        raise ModelError(f"The chat template {where} {model.path} does not work: {error}. {fix}.") from None


load, survey, needs = LlamaBackend, gpus.survey, footprint.needs
