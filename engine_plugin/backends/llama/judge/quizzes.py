"""Answers a `Quiz`, each kind after examples of just that. Pure."""

from engine_plugin.backends.llama.judge import asides
from engine_plugin.backends.llama.judge.asides import LESSONS
from engine_plugin.backends.llama.judge.picking import Asking, Continuation, MultipleChoice
from engine_plugin.backends.llama.judge.transcript import clipped
from engine_plugin.core import mentions
from engine_plugin.core.situation import Quiz

_NO_LINE = "..."
_WORDS_AFTER = 3
_ASKS_FOR_IT, _CLEAR = 0.5, 0.75
_TELLING = 33.0
"""A description fits a line that makes it so many times as likely."""


def lessons(quiz: Quiz) -> list[str]:
    return ["answers"] if _is_yes_or_no(quiz) else [quiz.kind, "kinds"] if quiz.kind == "choices" else [quiz.kind]


def odds(quiz: Quiz) -> Asking[list[float]]:
    return (yield from {"conditions": _conditions, "choices": _choice, "addressees": _addressees}[quiz.kind](quiz))


def _addressees(quiz: Quiz) -> Asking[list[float]]:
    """One who is spoken to is written between commas, and a model knows well where those go."""
    heard, found = mentions.words(quiz.line), []
    for name in quiz.options:
        own = mentions.words(name)
        places = [at for at, word in enumerate(heard) if any(len(one) > 2 and mentions.alike(one, word) for one in own)]
        start = end = places[0] if places else 0
        while end in places:
            end += 1
        before, after = " ".join(heard[:start]).capitalize(), " ".join(heard[end : end + _WORDS_AFTER])
        chances = []
        for gap in ", ", " ":
            rest = gap * bool(before) + " ".join(heard[start:end]).title() + (gap + after) * bool(after)
            chances.append((yield Continuation(f'{LESSONS[quiz.kind]}"{before}', rest, quiz.kind)).probability)
        found.append(chances[0] / sum(chances) if places and chances[0] else 0.0)
    return found


def _conditions(quiz: Quiz) -> Asking[list[float]]:
    """Asked whether a description is true, a 1.7B model says yes to a third of the lines that it does not fit. It is
    much better at describing a line, so this measures how much the line makes it expect that description.
    """
    found = []
    for line in _NO_LINE, clipped(quiz.line) or _NO_LINE:
        for option in quiz.options:
            text = f'{LESSONS[quiz.kind]}"{line}"\n'
            found.append((yield Continuation(text, clipped(option).rstrip("."), quiz.kind)).probability)
    return [
        given / (given + _TELLING * usual) if given else 0.0
        for usual, given in zip(found, found[len(quiz.options) :], strict=False)
    ]


def _choice(quiz: Quiz) -> Asking[list[float]]:
    labels = [clipped(label) for label in quiz.options]
    if _is_yes_or_no(quiz):
        answer = yield from asides.answer(quiz.line)
        return [float(label.lower() == answer.value.strip()) for label in labels]
    if "?" in quiz.line and (yield from asides.kind(quiz.line)).request < _ASKS_FOR_IT:
        return [0.0] * len(labels)
    listed = "" if all(label.lower() in quiz.before.lower() for label in labels) else f" ({' or '.join(labels)})"
    text = f"{LESSONS['choices']}Host: {clipped(quiz.before)}{listed}\nGuest: {clipped(quiz.line)}\nThe guest chose"
    pick = yield MultipleChoice(text, [f" {one}.\n" for one in (*labels, "nothing")], aside="choices")
    return [pick.share * (index == pick.option and pick.share >= _CLEAR) for index in range(len(labels))]


def _is_yes_or_no(quiz: Quiz) -> bool:
    return quiz.kind == "choices" and {option.lower() for option in quiz.options} == {"yes", "no"}
