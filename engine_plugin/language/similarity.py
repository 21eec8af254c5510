"""How pure code asks for embeddings: it is a generator that yields a `Compare` and is sent the scores."""

from collections.abc import Generator, Iterable
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt

Scores = npt.NDArray[np.float32]
T = TypeVar("T")


class Compare(NamedTuple):
    queries: list[str]
    texts: list[str]


Asking = Generator[Compare, Scores, T]


class Similarity:
    def __init__(self, asked: Compare, scores: Scores) -> None:
        self._scores = scores
        self._rows = {query: row for row, query in enumerate(asked.queries)}
        self._columns = {text: column for column, text in enumerate(asked.texts)}

    def each(self, query: str, texts: Iterable[str]) -> Scores:
        return self._scores[self._rows[query], [self._columns[text] for text in texts]]

    def best(self, queries: Iterable[str], texts: Iterable[str]) -> float:
        """The cosine of the closest pair, or 0 if there is none."""
        rows, columns = [self._rows[query] for query in queries], [self._columns[text] for text in texts]
        return float(self._scores[rows][:, columns].max(initial=0))


def compare(queries: Iterable[str], texts: Iterable[str]) -> Asking[Similarity]:
    """Each use costs the turn a frame, so ask for much at once."""
    asked = Compare(list(dict.fromkeys(queries)), list(dict.fromkeys(texts)))
    if asked.queries and asked.texts:
        return Similarity(asked, (yield asked))
    return Similarity(asked, np.zeros((len(asked.queries), len(asked.texts)), np.float32))
