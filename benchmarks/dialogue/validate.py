"""Scores the planner on the tuning sets, each character with weights that were fitted without it.

No language model runs: a reply is judged by the opening that the planner gives it. The phrasebook and the thesaurus
were written with these lines in view, so new lines score lower.
"""

import functools
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.dialogue import cases, fit, quality
from benchmarks.dialogue.cases import Character, Comparing
from engine_plugin.language import plan, scorer

_FOLDS = 5
Marked = tuple[Character, dict[str, Any], plan.Plan, dict[str, bool]]


def marked(character: Character, compare: Comparing) -> Iterator[Marked]:
    situation = cases.situation(character)
    introduction = situation.book.lines["introduction"].format(name=situation.name)
    for case in character["lines"]:
        planned = cases.answered(plan.plan(case["text"], situation), compare)
        call = planned.action if planned.action and not planned.action[1].missing else None
        marks = quality.judge(character, case, planned.opening)
        if case["kind"] == "identity":
            marks["identity"] = planned.opening.startswith(introduction)
        if case["kind"] == "action":
            marks["action"] = call is not None and cases.is_wanted(case, call[0], call[1].arguments)
        else:
            marks["fired"] = call is not None
        yield character, case, planned, marks


def left_out(characters: Sequence[Character], compare: Comparing) -> Iterator[Marked]:
    spans, meanings = (
        fit.labelled(characters, label) for label in (fit.spans, functools.partial(fit.meanings, compare=compare))
    )
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(scorer, "FOLDER", Path(folder)):
        for fold in range(_FOLDS):
            fit.write(spans[at] + meanings[at] for at in range(len(characters)) if at % _FOLDS != fold)
            for character in characters[fold::_FOLDS]:
                yield from marked(character, compare)
    scorer.scorer.cache_clear()


def main() -> None:
    right, asked = Counter[str](), Counter[str]()
    with cases.comparing() as compare:
        for _, case, planned, marks in left_out(cases.load("tuning/*"), compare):
            asked.update(marks.keys())
            right.update(measure for measure, met in marks.items() if met)
            if marks.get("fired") or marks.get(case["kind"]) is False:
                print(case["kind"], case["text"], "->", planned.action or planned.opening, file=sys.stderr)
    for measure, title in quality.MEASURES.items():
        if asked[measure]:
            print(f"{title}: {right[measure] / asked[measure]:.1%} ({right[measure]} of {asked[measure]})")


if __name__ == "__main__":
    main()
