"""The part of a turn that has no side effects, and so may start before the player's line is final."""

import dataclasses
from dataclasses import dataclass

from engine_plugin.characters.agent import Snapshot
from engine_plugin.core import mentions
from engine_plugin.core.situation import WORTH_ASKING, Proposal, Situation
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.layout import StageLayout
from engine_plugin.turn.recall import LINE_CHARACTERS, recall
from engine_plugin.turn.tasks import FrameTask, Inbox, next_frame
from engine_plugin.turn.why import Why
from engine_plugin.turn.writing import ReplyWriter


@dataclass(frozen=True)
class Decision:
    line: str
    """What was heard, as users' stages have left it. Empty if one has dropped it."""
    brief: Brief
    proposals: list[Proposal]


class Draft:
    """One that is not adopted leaves no trace."""

    def __init__(
        self, context: NpcContext, layout: StageLayout, heard: str, view: Snapshot, priority: int, *, from_player: bool
    ) -> None:
        self.heard, self.view = heard, view
        self.why = Why(actions=[offer.name for offer in view.offers])
        self.thought: Inbox[Decision] = Inbox()
        self.writing: ReplyWriter | None = None
        """Begun at once if there is nothing to do but talk."""
        self._context, self._layout, self._priority, self._from_player = context, layout, priority, from_player
        self._task = FrameTask(self._run(), self.thought.put)
        self._task.resume()

    def write(self, brief: Brief) -> ReplyWriter:
        self.writing = self.writing or ReplyWriter(self._context, self._layout, brief, self.why, self._priority)
        return self.writing

    def cancel(self) -> None:
        self._task.cancel()
        if self.writing:
            self.writing.cancel()

    async def _run(self) -> None:
        thought = await self._think()
        if thought.brief.line and all(call.confidence < WORTH_ASKING for call in thought.proposals):
            self.write(thought.brief)
        self.thought.put(thought)

    async def _think(self) -> Decision:
        context, view, priority = self._context, self.view, self._priority
        line = await self._layout.read(self.heard, priority) if self._from_player else self.heard
        if not line or self._layout.has_own_plan:
            self.why.actions = []
            return Decision(line, Brief(line and await self._layout.plan(line, priority), self._from_player), [])
        recalled = await recall(context.services.embed, context.agent, view, line, priority)
        self.why.facts = [*recalled.facts, *recalled.memories]
        brief = Brief(line, self._from_player, tuple(recalled.facts), tuple(recalled.memories))
        if not self._from_player:
            return Decision(line, brief, [])
        if view.offers:  # With many, this frame has had its share.
            await next_frame(context.services.callbacks)
        offered = {offer.name for offer in view.offers}
        situation = Situation(
            context.agent.language.code,
            view.offers,
            tuple(view.history),
            line[-LINE_CHARACTERS:],
            recalled.nearness,
            recalled.context,
            view.pending.asked if all(call.name in offered for call in view.pending.asked) else (),
        )
        return Decision(line, brief, await context.decider.decide(situation, priority))


def unprompted(view: Snapshot, said: str) -> Snapshot:
    """For a line that is not the player's: no actions, and no facts that have mostly been `said` already."""
    known = set(mentions.words(said))

    def is_new(fact: str) -> bool:
        own = [word for word in mentions.words(fact) if len(word) > 3]
        return 2 * sum(word in known for word in own) <= len(own)

    return dataclasses.replace(view, offers=(), facts=list(filter(is_new, view.facts)) if said else view.facts)
