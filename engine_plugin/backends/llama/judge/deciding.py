"""The questions that are put to the model, in order: which call, each argument, and whether another follows. Pure."""

import dataclasses
import math
from collections.abc import Generator
from typing import TypeVar

from engine_plugin.backends.llama.judge import transcript
from engine_plugin.backends.llama.judge.candidates import Candidates
from engine_plugin.backends.llama.judge.picking import Pick, Question
from engine_plugin.core.situation import WORTH_ASKING, Offer, Proposal, Situation, Value, missing

T = TypeVar("T")
Asking = Generator[Question, Pick, T]

MOST_CALLS = 6

_PRIOR = 6.0
"""Between actions, one that is 0.1 nearer to the line starts with e^0.6 times the odds."""
_ANSWERS = " yes", " no", " neither"


def decide(situation: Situation) -> Asking[list[Proposal]]:
    text = transcript.up_to_line(situation)
    offers = {offer.name: offer for offer in situation.offers}
    candidates, asked = Candidates(situation), situation.asked
    if asked and not missing(offers[asked[0].name], asked[0].arguments):
        index, confidence = yield Question(f"{text}\nYes or no:", _ANSWERS)
        changes = any(candidates.changes(offers[call.name], call.arguments) for call in asked)
        if index == 0 and not changes:
            return [dataclasses.replace(call, confidence=confidence, agreed=True) for call in asked]
        proposals = yield from _calls(situation, candidates, text)
        refused = [(call.name, call.arguments) for call in asked] if index == 1 else []
        return [call for call in proposals if (call.name, call.arguments) not in refused]
    return (yield from _calls(situation, candidates, text))


def _calls(situation: Situation, candidates: Candidates, text: str) -> Asking[list[Proposal]]:
    names = [f" {offer.name}(" for offer in situation.offers]
    weights = [math.exp(_PRIOR * nearness) for nearness in situation.nearness]
    text += "\nCommand:"
    index, confidence = yield Question(text, [*names, " none"], [*weights, 0])
    proposals: list[Proposal] = []
    while confidence >= WORTH_ASKING and len(proposals) < MOST_CALLS:
        offer = situation.offers[index]
        text, arguments, sureness = yield from _arguments(offer, candidates, text + names[index])
        proposals.append(Proposal(offer.name, arguments, min(confidence, sureness)))
        ending = text.removesuffix(")")
        _, more = yield Question(ending, [");", ")\n"], [1, 0])
        if more < WORTH_ASKING:
            break
        text += ";"
        index, confidence = yield Question(text, names)
        confidence = min(confidence, more)
    return proposals


def _arguments(offer: Offer, candidates: Candidates, text: str) -> Asking[tuple[str, dict[str, Value], float]]:
    """Returns the text with the call written out, the arguments that were said, and the least confidence in any."""
    arguments: dict[str, Value] = {}
    sureness = 1.0
    for number, parameter in enumerate(offer.parameters, 1):
        values, end = candidates.of(parameter), ")" if number == len(offer.parameters) else ", "
        options = [f"{transcript.literal(value)}{end.strip()}" for value in values]
        text += f"{parameter.name}="
        index, probability = yield Question(text, options)
        if (value := values[index]) is not None:
            arguments[parameter.name] = value
        sureness = min(sureness, candidates.confidence(parameter, value, probability))
        text += transcript.literal(value) + end
    return text if offer.parameters else text + ")", arguments, sureness
