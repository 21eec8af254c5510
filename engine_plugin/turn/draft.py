"""The part of a turn that has no side effects, and so may start before the player's line is final."""

import contextlib
import dataclasses
from dataclasses import dataclass

from engine_plugin.characters.agent import Snapshot
from engine_plugin.characters.triggers import OpenQuestion
from engine_plugin.core import mentions
from engine_plugin.core.situation import LIKELY, WORTH_ASKING, Proposal, Quiz, Situation
from engine_plugin.turn.address import unaddressed
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.layout import StageLayout
from engine_plugin.turn.recall import LINE_CHARACTERS, recall
from engine_plugin.turn.tasks import FrameTask, Inbox, next_frame
from engine_plugin.turn.timeline import Timeline
from engine_plugin.turn.why import Why
from engine_plugin.turn.writing import ReplyWriter


@dataclass(frozen=True)
class Decision:
    line: str
    """What was heard, as users' stages have left it. Empty if one has dropped it."""
    brief: Brief
    proposals: list[Proposal]
    choice: str | None = None
    """The label of the answer that the line gives to the game's question."""


class Draft:
    """One that is not adopted leaves no trace."""

    def __init__(
        self,
        context: NpcContext,
        layout: StageLayout,
        heard: str,
        view: Snapshot,
        priority: int,
        timeline: Timeline,
        *,
        from_player: bool,
    ) -> None:
        self.context, self.heard, self.view = context, heard, view
        self.began, self._timeline = context.services.now(), timeline
        self.why = Why(actions=[offer.name for offer in view.offers])
        self.thought: Inbox[Decision] = Inbox()
        self.writing: ReplyWriter | None = None
        """Begun at once if there is nothing to do but talk."""
        self._layout, self._priority, self._from_player = layout, priority, from_player
        self._task = FrameTask(self._run(), self.thought.put)
        self._task.resume()

    def write(self, brief: Brief) -> ReplyWriter:
        self.writing = self.writing or ReplyWriter(
            self.context, self._layout, brief, self.why, self._priority, self._timeline
        )
        return self.writing

    def cancel(self) -> None:
        self._task.cancel()
        if self.writing:
            self.writing.cancel()

    async def _run(self) -> None:
        thought = await self._think()
        only_talks = not self.view.question and all(call.confidence < WORTH_ASKING for call in thought.proposals)
        if thought.brief.line and only_talks:
            self.write(thought.brief)
        self.thought.put(thought)

    async def _think(self) -> Decision:
        context, view, priority = self.context, self.view, self._priority
        line = await self._layout.read(self.heard, priority) if self._from_player else self.heard
        choice = await self._choice(line, view.question) if line and view.question else None
        if not line or self._layout.has_own_plan:
            self.why.actions = []
            planned = line and await self._layout.plan(line, priority)
            return Decision(line, Brief(planned, self._from_player, state=view.state), [], choice)
        asked = unaddressed(context.agent.character.name, line[-LINE_CHARACTERS:])
        context.warmer.embed_all()
        with self._timeline.span("recall"):
            recalled = await recall(context.services.embed, context.agent, view, asked, priority)
        self.why.facts, self.why.state = [*recalled.facts, *recalled.memories], dict(view.state)
        known = tuple(recalled.facts), tuple(recalled.memories), recalled.speakers
        news = recalled.news if self._from_player and recalled.news in recalled.facts else ""
        brief = Brief(line, self._from_player, *known, view.state, news)
        if not self._from_player or choice is not None:
            return Decision(line, brief, [], choice)
        if view.offers:  # With many, this frame has had its share.
            await next_frame(context.services.callbacks)
        offered = {offer.name for offer in view.offers} & context.agent.actions.keys()
        situation = Situation(
            context.agent.language.code,
            view.offers,
            tuple(view.history),
            line[-LINE_CHARACTERS:],
            recalled.nearness,
            recalled.context,
            view.pending.asked if all(call.name in offered for call in view.pending.asked) else (),
        )
        with self._timeline.span("decide") if view.offers else contextlib.nullcontext():
            return Decision(line, brief, await context.decider.decide(situation, priority))

    async def _choice(self, line: str, question: OpenQuestion) -> str | None:
        heard, labels = mentions.words(line), list(question.choices)
        ways = [mentions.spoken(label) for label in labels]
        if "?" not in line and (same := [index for index, way in enumerate(ways) if mentions.words(way) == heard]):
            return labels[same[0]]
        quiz = Quiz("choices", line[-LINE_CHARACTERS:], tuple(ways), question.text)
        odds = await self.context.decider.weigh(quiz, self._priority)
        return labels[odds.index(max(odds))] if max(odds) >= LIKELY else None


def unprompted(view: Snapshot, said: str) -> Snapshot:
    """For a line that is not the player's: no actions, and no facts that have mostly been `said` already."""
    known = set(mentions.words(said))

    def is_new(fact: str) -> bool:
        own = [word for word in mentions.words(fact) if len(word) > 3]
        return 2 * sum(word in known for word in own) <= len(own)

    facts = list(filter(is_new, view.facts)) if said else view.facts
    return dataclasses.replace(view, offers=(), facts=facts, question=None)
