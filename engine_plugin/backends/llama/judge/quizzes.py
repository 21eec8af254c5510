"""Answers a `Quiz`, each kind after examples of just that. Pure."""

from engine_plugin.backends.llama.judge import asides
from engine_plugin.backends.llama.judge.asides import LESSONS
from engine_plugin.backends.llama.judge.picking import Asking, Continuation, MultipleChoice
from engine_plugin.backends.llama.judge.transcript import clipped
from engine_plugin.core import mentions
from engine_plugin.core.situation import Quiz

_WORDS_AFTER = 3
_ASKS_FOR_IT, _CLEAR = 0.5, 0.75


def lessons(quiz: Quiz) -> list[str]:
    return (
        ["answers", "conditions"]
        if _is_yes_or_no(quiz)
        else [quiz.kind, "kinds"]
        if quiz.kind == "choices"
        else [quiz.kind]
    )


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
    found = []
    for description in quiz.options:
        lift = yield from asides.lift(quiz.line, description)
        found.append(lift / (lift + asides.TELLING))
    return found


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
