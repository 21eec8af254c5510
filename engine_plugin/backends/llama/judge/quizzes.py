"""Answers a `Quiz`, each kind after examples of just that. Pure."""

from engine_plugin.backends.llama.judge.asides import LESSONS
from engine_plugin.backends.llama.judge.picking import Asking, MultipleChoice
from engine_plugin.backends.llama.judge.transcript import clipped
from engine_plugin.core.situation import Quiz


def odds(quiz: Quiz) -> Asking[list[float]]:
    if quiz.kind == "choices":
        return (yield from _choice(quiz))
    found = []
    for option in quiz.options:
        if quiz.kind == "conditions":
            text, answers = f'Player: "{clipped(quiz.line)}"\nClaim: {clipped(option)}\nAnswer:', (" true", " false")
        else:
            text, answers = f'"{clipped(quiz.line)}"\n{clipped(option)} is spoken', (" to", " of")
        found.append((yield MultipleChoice(LESSONS[quiz.kind] + text, answers, aside=quiz.kind)).shares[0])
    return found


def _choice(quiz: Quiz) -> Asking[list[float]]:
    labels = [clipped(label) for label in quiz.options]
    text = f"Question: {clipped(quiz.before)}\nChoices: {', '.join(labels)}\nReply: {clipped(quiz.line)}\nChosen:"
    pick = yield MultipleChoice(LESSONS["choices"] + text, [*(f" {one}\n" for one in labels), " ?"], aside="choices")
    return [pick.share * (index == pick.option) for index in range(len(labels))]
