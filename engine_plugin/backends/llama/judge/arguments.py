"""Has the model write out one call, an argument at a time. Pure."""

from collections.abc import Mapping

from engine_plugin.backends.llama.judge import transcript
from engine_plugin.backends.llama.judge.candidates import Candidates
from engine_plugin.backends.llama.judge.picking import Asking, MultipleChoice
from engine_plugin.core.situation import DOUBT, SURE, WORTH_ASKING, Argument, Offer, Parameter, Proposal

_NAMED_ODDS = 8.0
"""A value that the line names starts with these odds against leaving it out."""
_LIKELY_NUMBER = 0.05
_LIKELY_WORDS, _SURE_WORDS = 0.25, 0.5
"""Free text's probability is shared out among the ways to cut it, so less is asked of it."""


def fill(offer: Offer, candidates: Candidates, text: str, kept: Mapping[str, Argument]) -> Asking[Proposal]:
    """Its confidence is its least sure argument's. `text` leads up to it, and `kept` was said on an earlier line."""
    arguments: dict[str, Argument] = {}
    text, least = f"{text} {offer.name}(", 1.0
    for parameter in offer.parameters:
        text += f"{parameter.name}="
        end = ")" if parameter is offer.parameters[-1] else ","
        value, confidence = yield from _value(parameter, candidates, text, end, kept.get(parameter.name))
        if parameter.kind == "choice" and value in candidates.said(parameter):
            loose = value in arguments.values() or candidates.is_misspelt(parameter, str(value))
            confidence = min(confidence, DOUBT) if loose else confidence
        if value is not None and value != parameter.default:
            arguments[parameter.name] = value
        least = min(least, confidence)
        text += f"{transcript.literal(value)}, "
    return Proposal(offer.name, arguments, least)


def _value(
    parameter: Parameter, candidates: Candidates, text: str, end: str, kept: Argument | None
) -> Asking[tuple[Argument | None, float]]:
    """A value from the line need only beat the others. One from elsewhere must beat all that the model could write."""
    unsaid, said = parameter.default if kept is None else kept, candidates.said(parameter)
    values: list[Argument | None] = list(said)
    named = said if parameter.kind == "choice" and not candidates.is_shared(parameter) else []
    if not (named and parameter.required):
        values = list(dict.fromkeys([unsaid, *said, *(candidates.implied(parameter) if kept is None else ())]))
    if len(values) == 1:
        return values[0], 1.0
    named = [True] if parameter.default is False else named
    weights = [_NAMED_ODDS if value in named else 1.0 for value in values]
    pick = yield MultipleChoice(text, [transcript.literal(value) + end for value in values], weights)
    value = values[pick.option]
    if parameter.kind == "str":
        if value == unsaid or pick.probability < _LIKELY_WORDS:
            return unsaid, 1.0
        return value, min(1.0, SURE * pick.probability / _SURE_WORDS)
    if parameter.required and (value is None or (not named and pick.probability < _LIKELY_NUMBER)):
        return None, 1.0
    if value == unsaid or value in said:
        return value, max(WORTH_ASKING, pick.share)
    if pick.probability < WORTH_ASKING:
        return unsaid, 1.0
    return value, pick.probability if candidates.meant(parameter) == [value] else min(pick.probability, DOUBT)
