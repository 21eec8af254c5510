"""Who in a group answers a line: the one addressed, or else the one best placed."""

from collections.abc import Sequence

import numpy as np

from engine_plugin.core.options import EmbedOptions
from engine_plugin.core.situation import LIKELY, Quiz
from engine_plugin.turn.address import addressed
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.recall import LINE_CHARACTERS
from engine_plugin.turn.tasks import start_job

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
