"""Weighs named cues into log odds, with weights that `python -m benchmarks.dialogue.fit` writes to weights/."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

Cues = Mapping[str, float]
FOLDER = Path(__file__).parent / "weights"
FORMAT = 1
NAMES = ("spans", "actions", "facts", "identity", "enquiry")


class Scorer:
    """A linear term and one small layer of rectified units. A cue that the fit never saw counts for nothing."""

    def __init__(self, cues: Mapping[str, Sequence[float]], output: Sequence[float]) -> None:
        """Each cue has its linear weight, then one for each unit."""
        self._rows = {name: row for row, name in enumerate(cues)}
        self._linear = {name: weights[0] for name, weights in cues.items()}
        self._weights, self._output = np.array(list(cues.values())), np.array(output)

    def odds(self, candidates: Sequence[Cues]) -> list[float]:
        """Each one's log odds against none of them being right."""
        values = np.zeros((len(candidates), len(self._rows)))
        for row, cues in zip(values, candidates, strict=True):
            for name, value in cues.items():
                if value and name in self._rows:
                    row[self._rows[name]] = value
        sums = values @ self._weights
        odds: list[float] = (sums[:, 0] + np.maximum(sums[:, 1:], 0) @ self._output).tolist()
        return odds

    def total(self, names: Iterable[str]) -> float:
        """The linear term alone, of cues that are either there or not."""
        return sum([self._linear.get(name, 0.0) for name in names])


@functools.cache
def scorer(name: str) -> Scorer:
    data = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    return Scorer(data["cues"], data["output"])
