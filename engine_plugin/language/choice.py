"""Which action a line asks for, if any."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine_plugin.language import request_cues
from engine_plugin.language.intent import Match
from engine_plugin.language.request import Request
from engine_plugin.language.scorer import Cues, scorer
from engine_plugin.language.similarity import Similarity

_REQUEST_ODDS = -0.5
"""A complete request fires below even odds, as the tuning sets are crowded with requests that no action covers."""
_USUAL_RIVAL = {"near": 0.3, "near unmasked": 0.3, "names a value": 0.0, "example covered": 0.3, "deed likeness": 0.3}
_VERBATIM, _VERBATIM_ODDS = 0.93, 4.0
"""A clause this close to an example of its own mood fires whatever the fit says, so a writer can always add one."""
# Without a full phrasebook the fitted cues mean little, and cosines decide.
_REQUESTED, _SAME_MOOD, _NAMED, _ODDS_PER_COSINE = 0.52, 0.62, 0.35, 10


class Candidate(NamedTuple):
    name: str
    match: Match
    cues: dict[str, float]


def candidates(request: Request, similarity: Similarity, context: str, nearest_fact: float) -> list[Candidate]:
    """`nearest_fact` is a cosine, if the line also asks something: a fact may answer "May I bring my dog?"."""
    read = (request_cues.read(request, clause, similarity, context) for clause in request.clauses(similarity))
    return [Candidate(request.name, match, cues | {"near a fact": nearest_fact}) for match, cues in read]


def compete(candidates: Sequence[Candidate]) -> list[Cues]:
    """Their cues, with how each stands against the other actions."""
    found: list[Cues] = []
    for one in candidates:
        rivals = [other.cues for other in candidates if other.name != one.name]
        leads = {
            f"lead: {cue}": one.cues[cue] - max([rival[cue] for rival in rivals], default=usual)
            for cue, usual in _USUAL_RIVAL.items()
        }
        found.append(one.cues | leads)
    return found


def choose(candidates: Sequence[Candidate], *, fitted: bool) -> tuple[str, Match] | None:
    if not candidates:
        return None
    weighed = scorer("actions").odds(compete(candidates)) if fitted else [_unfitted(one.cues) for one in candidates]
    for at, one in enumerate(candidates):
        if one.cues["near in its mood"] >= _VERBATIM and not one.cues["strange words"]:
            weighed[at] = max(weighed[at], _VERBATIM_ODDS * one.cues["near in its mood"])
    likely = [(odds, one) for odds, one in zip(weighed, candidates, strict=True) if odds >= _least_odds(one, fitted)]
    best = max(likely, key=lambda pair: pair[0], default=None)
    if not best:
        return None
    same = (pair for pair in likely if pair[1].name == best[1].name)
    _, chosen = max(same, key=lambda pair: (not pair[1].match.missing, pair[0]))
    return chosen.name, chosen.match


def _least_odds(candidate: Candidate, fitted: bool) -> float:
    cues = candidate.cues
    return _REQUEST_ODDS if fitted and cues["request"] and not (cues["missing"] or cues["other verb"]) else 0.0


def _unfitted(cues: Mapping[str, float]) -> float:
    if cues["request"]:
        return _ODDS_PER_COSINE * (cues["near"] + _NAMED * cues["names a value"] - _REQUESTED)
    return _ODDS_PER_COSINE * (cues["near in its mood"] - _SAME_MOOD)
