"""Fits the weights in engine_plugin/language/evidence.py to the tuning sets, and prints them."""

from collections.abc import Iterator

import numpy as np

import engine_plugin as ep
from benchmarks.dialogue import cases
from engine_plugin.language import evidence
from engine_plugin.language.line import Line
from engine_plugin.language.phrasebook import phrasebook

_STEPS, _RATE, _SHRINK = 3000, 0.5, 0.004


def examples(embed: ep.Instance) -> Iterator[tuple[list[list[float]], int]]:
    """Each question's candidates' signs, and which is right. One past the last means that none is."""
    for character in cases.load("tuning*"):
        facts = character["knows"]
        for case in character["lines"]:
            if case["kind"] in ("fact", "unknown"):
                question = evidence.Question(Line(case["text"], phrasebook("en")), character["name"])
                scores = embed.evaluate(texts=facts, queries=[case["text"], question.text])["scores"]
                indices, signs = zip(*question.signs(facts, *scores), strict=True)
                right = [*indices, case.get("fact")].index(case.get("fact"))
                yield [[float(one[name]) for name in evidence.WEIGHTS] for one in signs], right


def main() -> None:
    with ep.Engine() as ai:
        rows, answers = zip(*examples(ai.create("embed", "minilm")), strict=True)
    signs, chosen = np.array(rows), np.eye(evidence.CANDIDATES + 1)[list(answers)]
    spread = signs.std(axis=(0, 1))
    scale = np.where(spread, spread, 1)
    weights = np.zeros(len(scale))
    for _ in range(_STEPS):
        odds = np.exp(np.pad(signs / scale @ weights, ((0, 0), (0, 1))))
        error = (odds / odds.sum(1, keepdims=True) - chosen)[:, :-1]
        weights -= _RATE * (
            np.einsum("nc,nck->k", error, signs / scale) / len(signs) + _SHRINK * weights * (spread > 0)
        )
    print(dict(zip(evidence.WEIGHTS, (weights / scale).round(1).tolist(), strict=True)))


if __name__ == "__main__":
    main()
