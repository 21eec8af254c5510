"""Puts calls that wait for the player into words. Pure."""

from collections.abc import Sequence

from engine_plugin.characters.agent import Agent, PendingCalls
from engine_plugin.core.mentions import spoken
from engine_plugin.core.situation import Proposal
from engine_plugin.turn.brief import Question

_LISTED_CHOICES = 4


def ask_about(agent: Agent, waiting: Sequence[Proposal]) -> tuple[Question, PendingCalls]:
    """One question, about the first call and as many after it as the same yes can cover."""
    first, prompt = waiting[0], agent.language.prompt
    action = agent.actions[first.name]
    if missing := action.offer.missing(first.arguments):
        names = [spoken(one.name) for one in missing]
        if len(missing) == 1 and 0 < len(missing[0].labels) <= _LISTED_CHOICES:
            choices = _listed([spoken(label) for label in missing[0].labels], prompt["or"])
            question = Question(prompt["plain_choice"].format(choices=choices))
        else:
            fields = {"names": _listed(names, prompt["and"]), "call": spoken(first.name)}
            plain, note = prompt["plain_lacking"].format(**fields), prompt["lacking"].format(**fields)
            question = Question(
                plain, note, prompt["lacking_opening"], tuple(name.split()[0] for name in names if name)
            )
        return question, PendingCalls((first,), tuple(waiting[1:]))
    if isinstance(action.confirm, str) and action.confirm:
        return Question(action.confirm), PendingCalls((first,), tuple(waiting[1:]))
    count = next((index for index, call in enumerate(waiting) if _has_own_question(agent, call)), len(waiting))
    asked = waiting[:count]
    call = _listed([described(one) for one in asked], prompt["and"])
    covers = [text for one in asked for text in (*spoken(one.name).split()[:1], *_values(one))]
    question = Question(
        prompt["plain_check"].format(call=call),
        prompt["check"].format(call=call),
        prompt["check_opening"],
        tuple(covers),
    )
    return question, PendingCalls(tuple(asked), tuple(waiting[count:]))


def described(call: Proposal) -> str:
    """Such as "sell 2 iron sword"."""
    return f"{spoken(call.name)} {', '.join(_values(call))}".strip()


def _values(call: Proposal) -> list[str]:
    """Numbers first, and a switch by its name."""
    texts = []
    for name, value in sorted(call.arguments.items(), key=lambda item: type(item[1]) not in (int, float)):
        texts.append(f"{spoken(name)}{'' if value else ': no'}" if isinstance(value, bool) else spoken(str(value)))
    return texts


def _has_own_question(agent: Agent, call: Proposal) -> bool:
    action = agent.actions[call.name]
    return bool(action.offer.missing(call.arguments) or (isinstance(action.confirm, str) and action.confirm))


def _listed(texts: Sequence[str], last: str) -> str:
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else texts[0]
