"""Questions about a line on its own. Pure.

In the transcript a small model goes by the subject: it takes "Is the door locked?" for an order to lock it, and nearly
any answer for a yes. Asked just one thing, after examples of just that, it tells them apart.
"""

import enum
from pathlib import Path
from typing import NamedTuple

from engine_plugin.backends.llama.judge.picking import Asking, Continuation, MultipleChoice
from engine_plugin.backends.llama.judge.transcript import clipped

FOR_ACTIONS = "answers", "kinds", "conditions"
LESSONS = {
    name: Path(__file__).with_name(f"{name}.txt").read_text("utf-8") for name in (*FOR_ACTIONS, "choices", "addressees")
}

TELLING = 33.0
"""A description fits a line that makes it so many times as likely."""

_CLEAR_YES = 0.7
_BARE_ANSWER = 3  # Words.
_NO_LINE = "..."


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
    if picked is not Answer.YES or (not unclear and len(line.split()) <= _BARE_ANSWER):
        return picked
    # Any polite request sounds like a yes, and would run the call that the player has ignored.
    agrees = not unclear and (
        (yield from lift(line, "The player agrees")) > 1 or (yield from lift(line, "The player confirms")) > TELLING
    )
    return Answer.YES if agrees else Answer.NEITHER


def lift(line: str, description: str) -> Asking[float]:
    """How many times as likely the model is to describe `line` so, as to describe an empty line so.

    Asked whether a description is true, a 1.7B model says yes to a third of the lines that it does not fit.
    """
    chances = []
    for one in _NO_LINE, clipped(line) or _NO_LINE:
        text = f'{LESSONS["conditions"]}"{one}"\n'
        chances.append((yield Continuation(text, clipped(description).rstrip("."), "conditions")).probability)
    return chances[1] / chances[0] if chances[0] else 0.0


def kind(line: str) -> Asking[LineKind]:
    text = f"{LESSONS['kinds']}Sentence: {clipped(line)}\nLabel:"
    pick = yield MultipleChoice(text, [f" {name}" for name in LineKind._fields], aside="kinds")
    return LineKind(*pick.shares)
