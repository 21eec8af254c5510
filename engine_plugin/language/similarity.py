"""How pure code asks for embeddings: it is a generator that yields a `Compare` and is sent the scores."""

from collections.abc import Generator, Iterable, Sequence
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
    def __init__(self, queries: Sequence[str], texts: Sequence[str], scores: Scores) -> None:
        self._scores = scores
        self._rows = {query: row for row, query in enumerate(queries)}
        self._columns = {text: column for column, text in enumerate(texts)}
        self._named: list[list[float]] = scores[:, : len(texts)].tolist()  # Lists are quicker for a few cells.

    def best(self, queries: Iterable[str], texts: Iterable[str]) -> float:
        """The cosine of the closest pair, or 0 if there is none."""
        rows, columns = [self._named[self._rows[query]] for query in queries], [self._columns[text] for text in texts]
        return max([row[column] for row in rows for column in columns], default=0.0)

    def bulk(self, query: str) -> Scores:
        """The query's cosine to each text of the bulk, in order."""
        return self._scores[self._rows[query], len(self._columns) :]


def compare(queries: Iterable[str], texts: Iterable[str], bulk: Sequence[str]) -> Asking[Similarity]:
    """It costs the turn a frame. `bulk` may be thousands of texts, so Python never looks at them one by one."""
    asked, named = list(dict.fromkeys(queries)), list(dict.fromkeys(texts))
    return Similarity(asked, named, (yield Compare(asked, [*named, *bulk])))
