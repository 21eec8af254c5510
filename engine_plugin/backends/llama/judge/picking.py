"""Has the model pick one of some texts, and says how likely it found that one."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine_plugin.backends.base import Pause
from engine_plugin.backends.llama.prompt import common_prefix

_LEAST_LOGIT = -60.0  # So that no option has odds of exactly 0.


@dataclass(frozen=True)
class Question:
    text: str
    options: Sequence[str]
    """Ways to go on. None may be the start of another."""
    weights: Sequence[float] = ()
    """How likely each is before the model is asked. One with 0 is never picked, and only counts against the others."""


Pick = tuple[int, float]
"""An option's index, and its probability."""


class Picker:
    def __init__(
        self,
        tokenize: Callable[[str], list[int]],
        start: list[int],
        feed: Callable[[list[int], bool], tuple[bool, Any]],
    ) -> None:
        """`feed` runs one batch toward some tokens, and returns whether they are all in and then any logits."""
        self._tokenize, self._start, self._feed = tokenize, start, feed

    def pick(self, question: Question) -> Generator[Pause, None, Pick]:
        """The model only runs where options part ways. Tokens that it would rather write count against them all."""
        head, tail = _cut(question.text)
        before = self._start + self._tokenize(head)
        running = {index: self._tokenize(tail + option) for index, option in enumerate(question.options)}
        probability = 1.0
        while True:
            first, last = min(running.values()), max(running.values())
            depth = common_prefix(first, last)
            if depth == len(first):
                return min(running, key=lambda index: len(running[index])), probability
            logits = yield from self._run(before + first[:depth], predict=True)
            odds = np.exp(np.maximum(logits - logits.max(), _LEAST_LOGIT))
            weights: dict[int, float] = {}
            for index, tokens in running.items():
                if weight := question.weights[index] if question.weights else 1.0:
                    weights[tokens[depth]] = max(weight, weights.get(tokens[depth], 0.0))
            weighed = {token: weight * odds[token] for token, weight in weights.items()}
            token = max(weighed, key=weighed.__getitem__)
            probability *= float(odds[list(weights)].sum() / odds.sum() * weighed[token] / sum(weighed.values()))
            running = {index: tokens for index, tokens in running.items() if tokens[depth] == token}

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
