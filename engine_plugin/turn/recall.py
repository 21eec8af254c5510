"""Shortlists the facts and memories that bear on a line, and says how near it each action is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine_plugin.characters.agent import Agent, Snapshot
from engine_plugin.characters.memory import said
from engine_plugin.core import mentions
from engine_plugin.core.options import EmbedOptions
from engine_plugin.core.results import Values
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.instance import Instance
from engine_plugin.turn.tasks import start_job

LINE_CHARACTERS = 600
"""Only so much of the end of a line is searched for and judged."""

_FACTS, _MEMORIES = 3, 2
_LEAST_FACT, _LEAST_EVENT, _LEAST_MEMORY, _ABOUT_PROMISES = 0.2, 0.3, 0.45, 0.35
_LEAST_NEWS = 0.25
_BEHIND_THE_BEST = 0.15
_CONTEXT_WEIGHT, _NAME_WEIGHT, _NAME_FADES = 0.3, 0.2, 0.8
_RANKED = 12
_CONTEXT_EXCHANGES = 2
_FRESH_EXCHANGES = 4  # These are in the prompt anyway.


@dataclass(frozen=True)
class Recalled:
    facts: list[str] = field(default_factory=list)
    memories: list[str] = field(default_factory=list)
    speakers: tuple[str, ...] = ()
    news: str = ""
    """Both as in `Brief`."""
    nearness: tuple[float, ...] = ()
    """Of each offer to the line."""
    context: tuple[float, ...] = ()
    """Of each offer to the exchange before."""


async def recall(embed: Instance, agent: Agent, view: Snapshot, line: str, priority: int) -> Recalled:
    """A fact also gains by its likeness to the last exchanges, and by a name from them: "Is it far?" names nothing."""
    groups = [action.texts if (action := agent.actions.get(one.name)) else [one.name] for one in view.offers]
    examples, old = [text for group in groups for text in group], view.history[:-_FRESH_EXCHANGES]
    heard, replies = [one.heard for one in old if one.heard], [one.reply for one in old if one.reply]
    notes = [*view.notes, agent.language.prompt["promises"]] if view.notes else []
    if not (texts := [*examples, *view.facts, *heard, *replies, *view.events, *notes]):
        return Recalled()
    queries = [line[-LINE_CHARACTERS:], *said(view.history[-_CONTEXT_EXCHANGES:])]
    inputs: Values = {"queries": queries, "texts": texts}
    if not isinstance(embed, Stage):
        inputs["needed"] = len(examples)  # The reply does not wait for a backlog of the others.
    outputs = await start_job(embed, inputs, EmbedOptions(), priority).outputs()
    scores = np.asarray(outputs["scores"])
    to_line, to_context = scores[0], scores[1:].max(axis=0, initial=0)
    to_last = scores[len(scores) - len(said(view.history[-1:])) :].max(axis=0, initial=0)
    facts = slice(len(examples), len(examples) + len(view.facts))
    fitness, talk = to_line[facts] + _CONTEXT_WEIGHT * to_context[facts], said(view.history[-_FRESH_EXCHANGES:])
    for index in np.argpartition(-fitness, min(_RANKED, len(fitness) - 1))[:_RANKED] if talk and view.facts else ():
        names = mentions.names(view.facts[index], agent.language)[:1]
        ages = (
            age
            for age, text in enumerate(reversed(talk))
            if names and names[0] in text and fitness[index] > _LEAST_FACT
        )
        fitness[index] += _NAME_WEIGHT * _NAME_FADES ** next(ages, np.inf)
    starts = np.cumsum([0, *map(len, groups)])[:-1]
    to_lines, to_events, to_notes = np.split(to_line[facts.stop :], np.cumsum([len(heard + replies), len(view.events)]))
    lines = _best([*heard, *replies], to_lines, _LEAST_MEMORY, _MEMORIES)
    promised = _promises(view.notes, to_notes)
    lines = [text for text in lines if not any(text in note for note in promised)]
    memories = {text: "player_said" if text in heard else "you_said" for text in lines}
    memories |= dict.fromkeys(_best(view.events, to_events, _LEAST_EVENT, _MEMORIES), "it_happened")
    memories |= dict.fromkeys(promised, "promised")
    return Recalled(
        _best(view.facts, fitness, _LEAST_FACT, _FACTS),
        list(memories),
        tuple(memories.values()),
        _news(agent, view, to_line[facts]),
        *(
            tuple(np.maximum.reduceat(row[: facts.start], starts).tolist()) if groups else ()
            for row in (to_line, to_last)
        ),
    )


def _news(agent: Agent, view: Snapshot, scores: Any) -> str:
    """The line must be near it by itself, or it would be told again after a "thank you"."""
    nearest = _best(view.facts, scores, _LEAST_NEWS, 1) if view.history else []
    return next((text for text in nearest if agent.facts.is_news(text) or agent.world.facts.is_news(text)), "")


def _promises(notes: list[str], scores: Any) -> list[str]:
    """The last score is for promises as a subject. A line on that subject gets the best notes, however far they are."""
    least = 0 if notes and scores[-1] >= _ABOUT_PROMISES else _LEAST_MEMORY
    return _best(notes[::-1], scores[-2::-1], least, _FACTS)


def _best(texts: list[str], scores: Any, least: float, most: int) -> list[str]:
    good = np.flatnonzero(scores >= max(least, scores.max(initial=0) - _BEHIND_THE_BEST))
    return list(dict.fromkeys(texts[index] for index in good[np.argsort(-scores[good], kind="stable")][:most]))
