"""Has the model pick one of some texts, and says how likely it found that one."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine_plugin.backends.base import Pause
from engine_plugin.backends.llama.prompt import common_prefix

_FOLLOWED_TOKENS = 24
_LEAST_LOGIT = -60.0  # So that no option has odds of exactly 0.


@dataclass(frozen=True)
class MultipleChoice:
    text: str
    options: Sequence[str]
    """Ways to go on. None may be the start of another."""
    weights: Sequence[float] = ()
    """How likely each is before the model is asked. One with 0 is never picked."""
    aside: str = ""
    """If its text is not the transcript, the name of its own cache."""


@dataclass(frozen=True)
class Continuation:
    """Asks only for the `probability` that `text` goes on with `rest`."""

    text: str
    rest: str
    aside: str


class Pick(NamedTuple):
    option: int
    probability: float
    """Against all that the model could have written."""
    share: float
    """Against the other options alone."""
    shares: Sequence[float]
    """Every option's, where they first part ways."""


Feed = Callable[[list[int], bool], tuple[bool, Any]]
"""Runs one batch toward some tokens. Returns whether they are all in and then, if asked to predict, the logits."""

T = TypeVar("T")
Asking = Generator[MultipleChoice | Continuation, Pick, T]
"""Puts questions to the model, and returns what follows from the answers."""


class Picker:
    def __init__(self, tokenize: Callable[[str], list[int]], start: list[int], feed: Feed) -> None:
        self._tokenize, self._start, self._feed = tokenize, start, feed

    def pick(self, question: MultipleChoice) -> Generator[Pause, None, Pick]:
        """The model only runs where options part ways."""
        head, tail = _cut(question.text)
        before = self._start + self._tokenize(head)
        running = {index: self._tokenize(tail + option) for index, option in enumerate(question.options)}
        share = valid = 1.0
        shares: list[float] = []
        while True:
            first, last = min(running.values()), max(running.values())
            depth = common_prefix(first, last)
            if depth == len(first):
                return Pick(min(running, key=lambda index: len(running[index])), valid * share, share, shares)
            logits = yield from self._run(before + first[:depth], predict=True)
            odds = np.exp(np.maximum(logits - logits.max(), _LEAST_LOGIT))
            weights: dict[int, float] = {}
            for index, tokens in running.items():
                if weight := question.weights[index] if question.weights else 1.0:
                    weights[tokens[depth]] = max(weight, weights.get(tokens[depth], 0.0))
            weighed = {token: weight * odds[token] for token, weight in weights.items()}
            token = max(weighed, key=weighed.__getitem__)
            valid *= float(odds[list(weights)].sum() / odds.sum())
            share *= float(weighed[token] / sum(weighed.values()))
            shares = shares or [float(weighed.get(one[depth], 0) / sum(weighed.values())) for one in running.values()]
            running = {index: tokens for index, tokens in running.items() if tokens[depth] == token}

    def follow(self, question: Continuation) -> Generator[Pause, None, Pick]:
        tokens, probability = self._start + self._tokenize(question.text), 1.0
        for token in self._tokenize(question.rest)[:_FOLLOWED_TOKENS]:
            logits = yield from self._run(tokens, predict=True)
            odds = np.exp(np.maximum(logits - logits.max(), _LEAST_LOGIT))
            tokens, probability = [*tokens, token], probability * float(odds[token] / odds.sum())
        return Pick(0, probability, 1.0, ())

    def read(self, text: str) -> Generator[Pause, None, None]:
        """Have `text` in the cache, but for its last token, which more words may change."""
        head, tail = _cut(text)
        yield from self._run((self._start + self._tokenize(head) + self._tokenize(tail))[:-1], predict=False)

    def _run(self, tokens: list[int], *, predict: bool) -> Generator[Pause, None, Any]:
        while True:
            done, logits = self._feed(tokens, predict)
            if done and (logits is not None or not predict):
                return logits
            yield Pause.STEP


def _cut(text: str) -> tuple[str, str]:
    """Before its last line, so that only that is tokenized again for each option."""
    head, newline, tail = text.rpartition("\n")
    return head + newline, tail
