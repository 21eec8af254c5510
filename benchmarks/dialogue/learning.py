"""Fits a `Scorer` to choices among candidates, of which none may be right."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine_plugin.language import scorer
from engine_plugin.language.scorer import Cues

_STEPS, _RATE = 300, 0.03
_DIGITS = 3


class Choice(NamedTuple):
    candidates: Sequence[Cues]
    right: Sequence[bool]
    weight: float = 1.0


class Shape(NamedTuple):
    units: int
    shrink: float
    least_uses: int = 5


def fit(choices: Sequence[Choice], shape: Shape) -> dict[str, Any]:
    """Maximises the chance of the right candidates, by Adam. Gives what a file in weights/ holds."""
    choices = [one for one in choices if one.candidates]
    uses = Counter(name for one in choices for name in {k for cues in one.candidates for k, v in cues.items() if v})
    names = sorted(name for name, count in uses.items() if count >= shape.least_uses)
    rows = [cues for one in choices for cues in one.candidates]
    values, columns = np.zeros((len(rows), len(names)), np.float32), {name: at for at, name in enumerate(names)}
    for row, cues in zip(values, rows, strict=True):
        for name in cues.keys() & columns.keys():
            row[columns[name]] = cues[name]
    # Cues that are only 0 or 1 are left unscaled, so that a rare one stays cheap to ignore.
    graded = ~np.isin(values, (0, 1)).all(0)
    scale = np.where(graded, 2 * values.std(0) + 1e-3, 1).astype(np.float32)
    centre = np.where(graded, values.mean(0), 0).astype(np.float32)
    weights, output = _descend((values - centre) / scale, choices, shape, names.index("bias"))
    weights /= scale[:, None]
    weights[names.index("bias")] -= centre @ weights
    used = np.concatenate([[True], np.abs(output) > 10**-_DIGITS])
    table = weights[:, used].astype(float).round(_DIGITS).tolist()
    return {
        "format": scorer.FORMAT,
        "output": output[used[1:]].astype(float).round(_DIGITS).tolist(),
        "cues": dict(zip(names, table, strict=True)),
    }


def _descend(values: Any, choices: Sequence[Choice], shape: Shape, bias: int) -> tuple[Any, Any]:
    sizes = [len(one.candidates) for one in choices]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(sizes)), sizes)
    right = np.array([flag for one in choices for flag in one.right])
    share = np.array([one.weight for one in choices])[owner] / len(choices)
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.1, (values.shape[1], 1 + shape.units)).astype(np.float32)
    output = random.normal(0, 0.3, shape.units).astype(np.float32)
    shrink = np.full((len(weights), 1), shape.shrink, np.float32)
    shrink[bias] = 0
    moments = [[np.zeros_like(one), np.zeros_like(one)] for one in (weights, output)]
    for step in range(1, _STEPS + 1):
        sums = values @ weights
        active = np.maximum(sums[:, 1:], 0)
        odds = np.exp(np.clip(sums[:, 0] + active @ output, -50, 50).astype(float))
        wanted = odds * right / np.maximum(np.add.reduceat(odds * right, starts), 1e-300)[owner]
        error = (share * (odds / (1 + np.add.reduceat(odds, starts))[owner] - wanted)).astype(np.float32)
        back = np.column_stack([error, error[:, None] * output * (active > 0)])
        slopes = values.T @ back + shrink * weights, error @ active + shape.shrink * output
        rate = _RATE * min(1, 2 * (1 - step / _STEPS) + 0.02)
        for part, slope, (mean, square) in zip((weights, output), slopes, moments, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return weights, output
