"""Has the model write out the calls of one action, an argument at a time: one, or one for each thing named. Pure."""

import dataclasses
from collections.abc import Mapping, Sequence

from engine_plugin.backends.llama.judge import asides, parts, transcript
from engine_plugin.backends.llama.judge.candidates import Candidates
from engine_plugin.backends.llama.judge.picking import Asking, MultipleChoice
from engine_plugin.core.languages import language
from engine_plugin.core.situation import DOUBT, SURE, WORTH_ASKING, Argument, Offer, Parameter, Proposal, Situation

_MOST_THINGS = 8
_UNWANTED = 0.25
_NAMED_ODDS = 8.0
"""A value that the line names starts with these odds against leaving it out."""
_LIKELY_NUMBER = 0.05
_LIKELY_WORDS, _SURE_WORDS = 0.25, 0.5
"""Free text's probability is shared out among the ways to cut it, so less is asked of it."""


def calls_of(offer: Offer, situation: Situation, text: str, kept: Mapping[str, Argument]) -> Asking[list[Proposal]]:
    """`text` leads up to the first call. Of two things with no "and" between them, the second corrects the first."""
    line, words = transcript.clipped(situation.line), language(situation.language)
    wanted = named = parts.by_thing(offer, line, words)[:_MOST_THINGS]
    is_list = parts.is_list(line, words)
    for part in named if len(named) > 1 else ():
        if len(wanted) > 1 and (yield from asides.kind(part)).negation >= _UNWANTED:
            wanted = [one for one in wanted if one is not part]
    calls: list[Proposal] = []
    for part in wanted if is_list else wanted[-1:]:
        candidates = Candidates(situation, part)
        call = yield from _fill(offer, candidates, text, kept)
        units = parts.by_unit(offer, call, part, words, more=is_list and leaves_out(offer, candidates, [call]))
        calls += [Proposal(offer.name, arguments, DOUBT) for arguments in units] or [call]
        text += f" {transcript.in_full(offer, call.arguments)}\nAlso:"
    least = min(call.confidence for call in calls)
    if leaves_out(offer, Candidates(situation), calls) or (len(named) > 1 and parts.is_loose(offer, line, words)):
        least = min(least, DOUBT)
    return [dataclasses.replace(call, confidence=least) for call in calls]


def leaves_out(offer: Offer, candidates: Candidates, calls: Sequence[Proposal]) -> bool:
    """Whether the line names a choice that none of the calls has."""
    used = {call.arguments.get(one.name, one.default) for call in calls for one in offer.parameters}
    return not used.issuperset(candidates.choices(offer))


def doubted(call: Proposal) -> Proposal:
    return dataclasses.replace(call, confidence=min(call.confidence, DOUBT))


def _fill(offer: Offer, candidates: Candidates, text: str, kept: Mapping[str, Argument]) -> Asking[Proposal]:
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
