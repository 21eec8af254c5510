"""What can be settled about a line with no model: whether it is an example, and whether to judge it at all. Pure."""

import dataclasses

from engine_plugin.characters.agent import Agent
from engine_plugin.core import mentions
from engine_plugin.core.situation import DOUBT, NEAR, Argument, Offer, Parameter, Proposal, Situation

_ALL_OFFERS, _NEAREST_OFFERS = 12, 5
_HISTORY_STEP = 3
_ON_TOPIC = 0.35
_WORD_START = 5


def example(agent: Agent, situation: Situation) -> Proposal | None:
    """The call for a line that is one of an action's own examples. It is in doubt if an argument takes any judging."""
    line, heard = situation.line, tuple(mentions.words(situation.line))
    for offer in situation.offers:
        action = agent.actions.get(offer.name)  # The game may have deleted it since.
        if not action or (marked := action.examples.match(line, heard)) is None:
            continue
        if (arguments := mentions.plain_arguments(offer, line, agent.language)) is None:
            return None
        arguments |= {
            one.name: marked[one.name] for one in offer.parameters if one.kind == "str" and one.name in marked
        }
        if marked.keys() <= arguments.keys():
            distinct = len(set(arguments.values())) == len(arguments)
            plain = distinct and all(_is_plain(one, arguments.get(one.name)) for one in offer.parameters)
            return Proposal(offer.name, arguments, 1.0 if plain else DOUBT)
    return None


def _is_plain(parameter: Parameter, value: Argument | None) -> bool:
    """Not "without milk" for a switch, the price in "that 40 gold sword" for a count, or "Rex please" for a name."""
    if parameter.kind == "bool":
        return value is None and parameter.default is False
    if parameter.kind == "str" and isinstance(value, str):
        return " " not in value or value.istitle()
    return value is None or parameter.kind == "choice" or parameter.required


def is_worth_judging(situation: Situation) -> bool:
    """The usual embedding model knows only English, so in another language its word is not taken."""
    if not situation.offers:
        return False
    last = situation.history[-1] if situation.history else None
    goes_on = last and (last.calls or max(situation.context) >= _ON_TOPIC)
    if situation.asked or goes_on or situation.language != "en" or max(situation.nearness) >= NEAR:
        return True
    starts = {word[:_WORD_START].removesuffix("s") for word in mentions.words(situation.line) if len(word) > 2}
    values = (
        " ".join(["", *(text for offer in situation.offers for text in _values(offer)), ""])
        .replace("_", " ")
        .casefold()
    )
    return any(
        f" {start}{end}" in values for start in starts for end in ([""] if len(start) == _WORD_START else [" ", "s "])
    )


def narrowed(situation: Situation) -> Situation:
    """What the model reads. It changes as seldom as it can, since what has not changed is not read again."""
    start = max(0, len(situation.history) // _HISTORY_STEP - 1) * _HISTORY_STEP
    if len(situation.offers) <= _ALL_OFFERS:
        return dataclasses.replace(situation, history=situation.history[start:])
    asked = {call.name for call in situation.asked}
    ranked = sorted(range(len(situation.offers)), key=lambda index: -situation.nearness[index])
    kept = sorted({*ranked[:_NEAREST_OFFERS], *(index for index in ranked if situation.offers[index].name in asked)})
    return dataclasses.replace(
        situation,
        offers=tuple(situation.offers[index] for index in kept),
        nearness=tuple(situation.nearness[index] for index in kept),
        context=tuple(situation.context[index] for index in kept),
        history=situation.history[-2:],
    )


def is_steady(offers: tuple[Offer, ...]) -> bool:
    """Whether the model gets the same offers whatever the line, and so can read them ahead."""
    return 0 < len(offers) <= _ALL_OFFERS


def _values(offer: Offer) -> list[str]:
    return [" ".join([*one.labels, *dict(one.aliases)]) for one in offer.parameters]
