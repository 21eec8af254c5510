"""Two questions about a line on its own. Pure.

In the transcript a small model goes by the subject: it takes "Is the door locked?" for an order to lock it, and nearly
any answer for a yes. Asked just one thing, after examples of just that, it tells them apart.
"""

import enum
from pathlib import Path
from typing import NamedTuple

from engine_plugin.backends.llama.judge.picking import Asking, MultipleChoice
from engine_plugin.backends.llama.judge.transcript import clipped

FOR_ACTIONS = "answers", "kinds"
LESSONS = {
    name: Path(__file__).with_name(f"{name}.txt").read_text("utf-8")
    for name in (*FOR_ACTIONS, "choices", "conditions", "addressees")
}

_CLEAR_YES = 0.7


class Answer(enum.Enum):
    YES = " yes"
    NO = " no"
    NEITHER = " neither"


class LineKind(NamedTuple):
    """How likely a line is to be each of these."""

    request: float
    question: float
    statement: float
    negation: float


def answer(line: str) -> Asking[Answer]:
    text = f'{LESSONS["answers"]}"{clipped(line)}" means'
    pick = yield MultipleChoice(text, [one.value for one in Answer], aside="answers")
    picked = list(Answer)[pick.option]
    unclear = pick.share < _CLEAR_YES or line.rstrip().endswith("?")
    return Answer.NEITHER if picked is Answer.YES and unclear else picked


def kind(line: str) -> Asking[LineKind]:
    text = f"{LESSONS['kinds']}Sentence: {clipped(line)}\nLabel:"
    pick = yield MultipleChoice(text, [f" {name}" for name in LineKind._fields], aside="kinds")
    return LineKind(*pick.shares)
