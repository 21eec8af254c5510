"""Who in a group answers a line: the one addressed, or else the one best placed."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from engine_plugin.core import mentions
from engine_plugin.core.options import EmbedOptions
from engine_plugin.core.situation import LIKELY, Parameter, Quiz
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.recall import LINE_CHARACTERS
from engine_plugin.turn.tasks import start_job

_CLAUSE_END = re.compile(r"[,;:.!?…—–，。！？、]| - ")  # noqa: RUF001
_ON_TOPIC, _LAST_SPEAKERS_LEAD = 0.35, 0.15


async def answerer(members: Sequence[NpcContext], last: NpcContext | None, line: str, priority: int) -> NpcContext:
    if len(members) == 1:
        return members[0]
    line, names = line[-LINE_CHARACTERS:], [one.agent.character.name for one in members]
    set_off, named = addressed(names, line)
    if not set_off and named:  # "Mara where were you" is to her, and "Mara said that you were there" is not.
        odds = await (last or members[0]).decider.weigh(Quiz("addressees", line, tuple(named)), priority)
        set_off = [name for name, chance in zip(named, odds, strict=True) if chance >= LIKELY]
    if set_off:
        return members[names.index(set_off[0])]
    waiting = [one for one in members if one.agent.question or one.agent.pending.asked]
    if waiting:
        return last if last in waiting else waiting[0]
    # One who is spoken of is not the one spoken to, however much the line has to do with them.
    others = [one for one, name in zip(members, names, strict=True) if name not in named] or members
    return await _best_placed(others, last, line, priority)


def addressed(names: Sequence[str], line: str) -> tuple[list[str], list[str]]:
    """The names that have a clause to themselves, and all that the line has. A word of a name counts if it is that
    member's alone. Pure.
    """
    parts = Counter(word for name in set(names) for word in set(mentions.words(name)))
    ways = [(word, name) for name in names for word in mentions.words(name) if parts[word] == 1 and len(word) > 2]
    ways = [(word, name) for word, name in ways if word.capitalize() in name or name.islower()]
    parameter = Parameter("", "choice", labels=tuple(names), aliases=tuple(ways))
    named, set_off = mentions.named(parameter, line), []
    for clause in _CLAUSE_END.split(line) if named else ():
        for name in mentions.named(parameter, clause):
            own = mentions.words(name)
            if all(any(mentions.alike(word, heard) for word in own) for heard in mentions.words(clause)):
                set_off.append(name)
    return set_off, named


async def _best_placed(members: Sequence[NpcContext], last: NpcContext | None, line: str, priority: int) -> NpcContext:
    topics = [one.agent.topics() for one in members]
    inputs = {"queries": [line], "texts": [text for own in topics for text in own]}
    outputs = await start_job(members[0].services.embed, inputs, EmbedOptions(), priority).outputs()
    starts = np.cumsum([0, *map(len, topics)])[:-1]
    scores = np.maximum.reduceat(np.asarray(outputs["scores"])[0], starts)
    best = int(scores.argmax())
    if last and last in members and scores[best] < max(_ON_TOPIC, scores[members.index(last)] + _LAST_SPEAKERS_LEAD):
        return last
    return members[best]
