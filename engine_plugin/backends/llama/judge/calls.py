"""The calls of one action that a line asks for: one, or one for each of several things. Pure."""

import dataclasses
from collections.abc import Mapping, Sequence

from engine_plugin.backends.llama.judge import asides, parts, transcript
from engine_plugin.backends.llama.judge.arguments import fill
from engine_plugin.backends.llama.judge.candidates import Candidates
from engine_plugin.backends.llama.judge.picking import Asking
from engine_plugin.core.languages import language
from engine_plugin.core.situation import DOUBT, Argument, Offer, Proposal, Situation

_MOST_THINGS = 8
_UNWANTED = 0.25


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
        call = yield from fill(offer, candidates, text, kept)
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
