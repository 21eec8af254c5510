"""A decision as a job: fits the transcript to the context, and answers the decision's questions with the model."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Iterator
from typing import Any

from engine_plugin.backends.base import Pause
from engine_plugin.backends.llama.judge import asides, quizzes, transcript
from engine_plugin.backends.llama.judge.calls import doubted
from engine_plugin.backends.llama.judge.deciding import Judgement
from engine_plugin.backends.llama.judge.picking import Asking, Continuation, MultipleChoice, Pick, Picker, T
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import Proposal, Quiz, Situation

Feed = Callable[[str, list[int], bool], tuple[bool, Any]]
"""A picker's, after the name of the aside whose cache it is to use."""

TRANSCRIPT_LESSONS = "lessons"

_ANSWER_TOKENS = 150
_KEPT_ASIDES = 2048
_TRUSTED_PARAMETERS = 1e9
"""A smaller model's confidence says too little about whether it is right, so its calls are always asked about."""


class Judge:
    def __init__(self, tokenize: Callable[[str], list[int]], start: list[int], size: int, parameters: int) -> None:
        """`start` comes before any text, and `size` is the context's."""
        self._tokenize, self._start, self._size = tokenize, start, size
        self._trusted = parameters >= _TRUSTED_PARAMETERS
        self._read: set[str] = set()
        self._answers: dict[str, Pick] = {}
        """To asides, by their last lines. The same examples come up again and again."""

    def unread_lessons(self, situation: Situation | Quiz) -> Iterator[tuple[str, list[int]]]:
        """The name of each one's cache, and its tokens. One counts as read once the next is asked for."""
        names = quizzes.lessons(situation) if isinstance(situation, Quiz) else [*asides.FOR_ACTIONS, TRANSCRIPT_LESSONS]
        for name in names:
            if name not in self._read:
                tokens = self._start + self._tokenize(asides.LESSONS.get(name, transcript.LESSONS))[:-1]
                if len(tokens) + _ANSWER_TOKENS <= self._size:
                    yield name, tokens
                self._read.add(name)

    def read(self, situation: Situation | Quiz, feed: Feed) -> Generator[Pause, None, None]:
        if isinstance(situation, Situation):
            text = f"{self._before(situation)} {transcript.clipped(situation.line)}".rstrip()
            yield from self._picker(feed, "").read(text)
        elif situation.kind == "conditions":  # For each one's usual odds, which are kept.
            yield from self.weigh(situation, feed)

    def decide(self, situation: Situation, feed: Feed) -> Generator[Pause, None, list[Proposal]]:
        proposals = yield from self._converse(Judgement(situation, self._before(situation)).proposals(), feed)
        return [call if self._trusted or call.agreed else doubted(call) for call in proposals]

    def weigh(self, quiz: Quiz, feed: Feed) -> Generator[Pause, None, list[float]]:
        return (yield from self._converse(quizzes.odds(quiz), feed))

    def _converse(self, asking: Asking[T], feed: Feed) -> Generator[Pause, None, T]:
        try:
            question = next(asking)
            while True:
                question = asking.send((yield from self._answer(question, feed)))
        except StopIteration as stop:
            result: T = stop.value
        return result

    def _answer(self, question: MultipleChoice | Continuation, feed: Feed) -> Generator[Pause, None, Pick]:
        picker = self._picker(feed, question.aside)
        if isinstance(question, Continuation):
            rest, steps = question.rest, picker.follow(question)
        else:
            rest, steps = "".join(question.options), picker.pick(question)
        if not question.aside:
            return (yield from steps)
        key = question.aside + question.text.removeprefix(asides.LESSONS[question.aside]) + rest
        if key not in self._answers:
            self._check_room(question.text)
            pick = yield from steps
            if len(self._answers) >= _KEPT_ASIDES:
                del self._answers[next(iter(self._answers))]
            self._answers[key] = pick
        return self._answers[key]

    def _picker(self, feed: Feed, aside: str) -> Picker:
        return Picker(self._tokenize, self._start, functools.partial(feed, aside))

    def _before(self, situation: Situation) -> str:
        """In a small context the history goes first, and then the lessons."""
        brief, line = dataclasses.replace(situation, history=situation.history[-1:]), transcript.clipped(situation.line)
        for kept, lessons in (situation, transcript.LESSONS), (brief, transcript.LESSONS), (brief, ""):
            text = transcript.before_line(kept, lessons)
            if len(self._tokenize(text + line)) + _ANSWER_TOKENS <= self._size:
                break
        self._check_room(text + line)
        return text

    def _check_room(self, text: str) -> None:
        if (needed := len(self._tokenize(text)) + _ANSWER_TOKENS) > self._size:
            raise InputError(
                f"Judging the line takes {needed} tokens, and the context holds {self._size}. "
                "Shorten the actions' descriptions, or raise GptSettings(context_tokens=...)."
            )
