"""Between a character and its saved form."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from engine_plugin.characters import saves
from engine_plugin.characters.agent import TRAITS, PendingCalls
from engine_plugin.characters.saves import SavedCall, SavedCharacter, SavedProposal, SavedQuestion
from engine_plugin.characters.triggers import OpenQuestion
from engine_plugin.core.log import logger
from engine_plugin.core.situation import Exchange, Proposal
from engine_plugin.turn.group_queue import overheard
from engine_plugin.turn.queue import TurnQueue


def save(queue: TurnQueue) -> dict[str, Any]:
    """A turn that is under way counts as far as it has got, and a question from the game as asked."""
    agent = queue.context.agent
    history, pending, question = list(agent.history), agent.pending, agent.question
    for runner in queue.runners:
        if runner.question:
            history, pending, question = [*history, Exchange("", runner.question.text)], PendingCalls(), runner.question
        elif runner.committed:
            history, pending = [*history, runner.exchange], runner.pending
    traits = {name: getattr(agent.character, name) for name in TRAITS}
    traits = {
        name: one for name, one in traits.items() if one != getattr(agent.written, name) or name in agent.first_traits
    }
    groups = (runner for group in queue.neighbours for runner in group.runners)
    others = [runner for runner in groups if runner.committed and runner not in queue.runners]
    state = agent.state.save()
    saved = SavedCharacter(
        saves.FORMAT,
        queue.name,
        [(one.heard, one.reply) for one in history],
        agent.facts.save(),
        calls=[
            SavedCall(call.name, dict(call.arguments), index, result)
            for index, one in enumerate(history)
            for call, result in one.calls
        ],
        noticed=[*agent.memory.events, *((len(history), overheard(one, agent.language)) for one in others)],
        notes=list(agent.memory.notes),
        summarised=agent.memory.summarised,
        state=state if state.set or state.removed else None,
        deleted_actions=list(agent.deleted_actions),
        asked=[SavedProposal(call.name, dict(call.arguments)) for call in pending.asked],
        later=[SavedProposal(call.name, dict(call.arguments), call.confidence) for call in pending.later],
        question=SavedQuestion(question.text, list(question.choices), question.number, question.asker)
        if question
        else None,
        **{name: value.encode() if name == "private" else value for name, value in traits.items()},
    )
    return saves.plain(saved)


def load(queue: TurnQueue, saved: SavedCharacter | None) -> None:
    """Its turns must have been cancelled. With None, go back to how set-up left it."""
    context, agent = queue.context, queue.context.agent
    agent.facts.load(saved.facts if saved else None)
    agent.state.load(saved.state if saved else None)
    saved = saved or SavedCharacter(saves.FORMAT, queue.name, [], saves.SavedFacts(saves.FORMAT, {}, []))
    traits = {name: getattr(saved, name) for name in TRAITS if getattr(saved, name) is not None}
    if saved.private is not None:
        traits["private"] = saves.revealed(saved.private)
    agent.character = dataclasses.replace(agent.written, **agent.first_traits | traits)
    known = agent.actions | {name: action for name, action in agent.deleted_actions.items() if action}
    agent.deleted_actions = {name: known.pop(name, None) for name in saved.deleted_actions}
    agent.actions = known
    calls: dict[int, list[tuple[Proposal, str]]] = {}
    for call in saved.calls:
        calls.setdefault(call.exchange, []).append((Proposal(call.name, call.arguments), call.result))
    history = [Exchange(*said, tuple(calls.get(index, ()))) for index, said in enumerate(saved.exchanges)]
    context.summariser.cancel()
    agent.memory.restore(history, saved.noticed, saved.notes, saved.summarised)
    agent.wait_for(PendingCalls(tuple(map(_proposal, saved.asked)), tuple(map(_proposal, saved.later))))
    agent.question = _question(saved.question, agent.past_questions) if saved.question else None
    if agent.question and agent.question.asker and not (agent.question.on_answer or queue.events.is_handled("answer")):
        logger.warning(
            '%s waits for an answer, but a save cannot hold on_answer. Handle the "answer" event.', queue.name
        )
    context.loads += 1
    context.prompts.reset()
    context.warmer.on_change()


def _proposal(saved: SavedProposal) -> Proposal:
    return Proposal(saved.name, saved.arguments, saved.confidence)


def _question(saved: SavedQuestion, past: Iterable[OpenQuestion]) -> OpenQuestion:
    """A save cannot hold `on_answer`, so it has one only if this process has asked that very question."""
    for one in past:
        if SavedQuestion(one.text, list(one.choices), one.number, one.asker) == saved:
            return one
    return OpenQuestion(saved.text, {label: label for label in saved.choices}, None, saved.number, saved.asker)
