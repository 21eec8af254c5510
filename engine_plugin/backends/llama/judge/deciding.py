"""Whether a line asks for a call, and for which. Pure."""

import dataclasses
import math
from collections.abc import Sequence

from engine_plugin.backends.llama.judge import asides, parts, transcript
from engine_plugin.backends.llama.judge.asides import Answer, LineKind
from engine_plugin.backends.llama.judge.calls import calls_of, doubted, leaves_out
from engine_plugin.backends.llama.judge.candidates import Candidates
from engine_plugin.backends.llama.judge.picking import Asking, MultipleChoice
from engine_plugin.core import mentions
from engine_plugin.core.languages import language
from engine_plugin.core.situation import DOUBT, SURE, WORTH_ASKING, Offer, Proposal, Situation

_BETWEEN_ACTIONS = 10.0
"""An action that is 0.1 nearer to the line than another starts with e^1 times its odds."""
_AGAINST_NONE, _USUAL_NEARNESS = 4.0, 0.4
"""The same against making no call, counted from this nearness."""
_PLAINLY_NEAR, _VERY_NEAR = 0.5, 0.6
_CONTEXT_WEIGHT = _EXPECTED_LEAD = 0.3
_BARE_ANSWER = 3  # Words.
_PLAINLY_ASKS, _MAY_ASK = 0.6, 0.25
"""How likely a line must be a request for its call to run, and to be asked about."""


class Judgement:
    def __init__(self, situation: Situation, before: str) -> None:
        """`before` is the transcript, up to where the player's line begins."""
        self._situation, self._before, self._line = situation, before, transcript.clipped(situation.line)
        self._text, self._candidates = f"{before} {self._line}\nCommand:", Candidates(situation)
        self._offers = {offer.name: offer for offer in situation.offers}
        self._nearness = dict(zip(self._offers, situation.nearness, strict=True))

    def proposals(self) -> Asking[list[Proposal]]:
        """An unlikely call is given too, for `turn.why`."""
        if not (asked := self._situation.asked):
            return (yield from self._unprompted())
        if self._offers[asked[0].name].missing(asked[0].arguments):
            return (yield from self._completed(asked[0]))
        return (yield from self._confirmed(asked))

    def _unprompted(self) -> Asking[list[Proposal]]:
        history = self._situation.history
        offer, confidence = yield from self._name()
        leans = not self._stands_alone(offer)
        answers = leans and history and history[-1].reply.endswith("?")
        offered = answers and self._situation.context[list(self._offers).index(offer.name)] >= _PLAINLY_NEAR
        if confidence < WORTH_ASKING and not offered:
            return [Proposal(offer.name, {}, confidence)]
        answer = (yield from asides.answer(self._line)) if answers else Answer.NEITHER
        if answer is Answer.NO:
            return []
        if answer is Answer.YES:
            calls = _at_most(max(confidence, DOUBT), (yield from calls_of(offer, self._situation, self._text, {})))
        else:
            calls = yield from self._requested(offer, confidence)
        # A line that names nothing, after the very call has run, may be thanks for it.
        ran = [call for past in history[-2:] for call, _ in past.calls] if leans else []
        if answer is Answer.YES and history[-1].calls and _among(calls[0], ran):
            return []
        return [doubted(call) if _among(call, ran) else call for call in calls]

    def _completed(self, asked: Proposal) -> Asking[list[Proposal]]:
        """The character has asked for an argument. To give it is to want the call."""
        offer, confidence = yield from self._name(asked.name)
        if offer.name != asked.name:
            return (yield from self._requested(offer, confidence))
        kind = yield from asides.kind(self._line)
        calls = yield from calls_of(offer, self._situation, self._text, asked.arguments)
        if len(offer.missing(calls[0].arguments)) == len(offer.missing(asked.arguments)):
            return _at_most(min(confidence, kind.request), calls)
        asks_back = not offer.is_lookup and kind.question >= (_MAY_ASK if self._line.endswith("?") else SURE)
        if asks_back or (kind.negation >= _PLAINLY_ASKS and confidence < SURE):
            return []
        return _at_most(1.0 if confidence >= WORTH_ASKING and kind.negation < SURE else DOUBT, calls)

    def _confirmed(self, asked: Sequence[Proposal]) -> Asking[list[Proposal]]:
        """The character has asked for a yes or a no. Either may come with a change, which is asked about in turn."""
        answer, offer = (yield from asides.answer(self._line)), self._offers[asked[0].name]
        if answer is Answer.NEITHER:
            return [call if self._stands_alone(offer) else doubted(call) for call in (yield from self._unprompted())]
        if not self._may_alter(asked, wordy=answer is Answer.YES):
            if answer is Answer.YES:
                return [call.as_agreed() for call in asked]
            others = any(near >= _PLAINLY_NEAR for name, near in self._nearness.items() if name != offer.name)
            return [call for call in (yield from self._unprompted()) if call.name != offer.name] if others else []
        calls = yield from calls_of(offer, self._situation, self._text, asked[0].arguments if len(asked) == 1 else {})
        if answer is Answer.NO:
            return [doubted(call) for call in calls if not _among(call, asked)]
        unchanged = len(calls) == len(asked) and all(_among(call, asked) and call.confidence >= SURE for call in calls)
        return [call.as_agreed() if unchanged else doubted(call) for call in calls]

    def _requested(self, offer: Offer, confidence: float, *, whole: bool = True) -> Asking[list[Proposal]]:
        """The line is on the subject of `offer`. It may still be a question, a remark or a refusal."""
        if confidence >= WORTH_ASKING:
            kind = yield from asides.kind(self._line)
            if whole and kind.negation < _PLAINLY_ASKS and (several := (yield from self._each_action())):
                return several
            confidence = min(confidence, (yield from self._support(offer, kind)))
        if confidence < WORTH_ASKING:
            return [Proposal(offer.name, {}, confidence)]
        return _at_most(confidence, (yield from calls_of(offer, self._situation, self._text, {})))

    def _each_action(self) -> Asking[list[Proposal]]:
        """For a line whose parts are about different actions. Empty if they turn out not to be."""
        situation, calls = self._situation, list[Proposal]()
        for name, part in parts.by_action(situation.offers, self._line, language(situation.language)):
            alone = Judgement(dataclasses.replace(situation, line=part), self._before)
            found = yield from alone._requested(*(yield from alone._name(name)), whole=False)
            calls += [call for call in found if call.name == name and call.confidence >= WORTH_ASKING]
        return calls if len({call.name for call in calls}) > 1 else []

    def _support(self, offer: Offer, kind: LineKind) -> Asking[float]:
        """The most confidence that a line of this kind allows. Besides requests, its nearest example's kind counts."""
        most = _ceiling(kind.request + (kind.question if offer.is_lookup else 0))
        most = min(most, DOUBT) if kind.negation >= _MAY_ASK else most
        if most < SURE and offer.examples and self._nearness[offer.name] >= _USUAL_NEARNESS:
            heard = set(mentions.words(self._line))
            own = yield from asides.kind(max(offer.examples, key=lambda one: len(heard & {*mentions.words(one)})))
            if own.request < _MAY_ASK:
                alike = _ceiling(kind.request + kind[own.index(max(own))])
                plain = self._nearness[offer.name] >= _VERY_NEAR and own.negation < max(own)
                most = max(most, alike if plain else min(alike, DOUBT))
        corrects = any(len(self._candidates.said(one)) > 1 for one in offer.parameters if one.kind in ("choice", "int"))
        return max(most, DOUBT) if corrects and kind.request + kind.negation >= _PLAINLY_ASKS else most

    def _name(self, expected: str = "") -> Asking[tuple[Offer, float]]:
        """Nearness can make a call worth asking about, and never makes it sure."""
        nearness, context = list(self._nearness.values()), self._situation.context
        if expected:
            nearness[list(self._offers).index(expected)] = max(*nearness, _PLAINLY_NEAR) + _EXPECTED_LEAD
        weights = [
            math.exp(_BETWEEN_ACTIONS * (near + _CONTEXT_WEIGHT * past))
            for near, past in zip(nearness, context, strict=True)
        ]
        pick = yield MultipleChoice(self._text, [*(f" {name}(" for name in self._offers), " none"], [*weights, 0])
        near, own = nearness[pick.option], pick.probability
        odds = own * math.exp(_AGAINST_NONE * (max(near, (near + context[pick.option]) / 2) - _USUAL_NEARNESS))
        return self._situation.offers[pick.option], min(odds / (odds + 1 - own), max(own, DOUBT))

    def _may_alter(self, asked: Sequence[Proposal], *, wordy: bool) -> bool:
        """Whether the line has a value that the question did not. With `wordy`, many words may be new free text."""
        offer = self._offers[asked[0].name]
        for one in offer.parameters:
            had = {call.arguments.get(one.name, one.default) for call in asked} | ({len(asked)} - {1})
            if one.kind in ("int", "float") and not had.issuperset(self._candidates.said(one)):
                return True
            if one.kind == "bool" and mentions.switched(one, self._line):
                return True
            if one.kind == "str" and wordy and len(self._line.split()) > _BARE_ANSWER:
                return True
        return leaves_out(offer, self._candidates, asked)

    def _stands_alone(self, offer: Offer) -> bool:
        return self._nearness[offer.name] >= _PLAINLY_NEAR or bool(self._candidates.choices(offer))


def _ceiling(asks: float) -> float:
    return 1.0 if asks >= _PLAINLY_ASKS else DOUBT if asks >= _MAY_ASK else asks


def _at_most(confidence: float, calls: Sequence[Proposal]) -> list[Proposal]:
    return [dataclasses.replace(call, confidence=min(confidence, call.confidence)) for call in calls]


def _among(call: Proposal, others: Sequence[Proposal]) -> bool:
    return any(call.is_same(other) for other in others)
