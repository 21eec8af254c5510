"""A group's turns. Each is given to one member, and the others overhear it."""

import itertools
from collections.abc import Sequence

from engine_plugin.core.events import Event
from engine_plugin.core.languages import Language
from engine_plugin.turn import routing
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.queue import TurnQueue, TurnSteps
from engine_plugin.turn.runner import TurnRunner
from engine_plugin.turn.services import TURN_PRIORITY

_HINTS = 32


class GroupQueue(TurnQueue):
    """Its `context` is that of the member in focus, whose stages hear the next line."""

    def __init__(self, members: Sequence[TurnQueue]) -> None:
        super().__init__(members[0].context)
        self.members, self.name = list(members), f"The group of {', '.join(one.name for one in members[:5])}"
        self._founders = tuple(members)
        """One that has left is still owed the last events of its turn."""
        self.focus: NpcContext | None = None
        for member in members:
            member.neighbours.add(self)
            self.neighbours.add(member)

    def new(self, priority: int = TURN_PRIORITY) -> TurnRunner:
        runner = super().new(priority)
        runner.turn.npc = None
        return runner

    def add_for(self, member: TurnQueue, steps: TurnSteps, priority: int = TURN_PRIORITY) -> TurnRunner:
        runner = self.add(self.new(priority), steps)
        runner.context, runner.turn.npc = member.context, member.context.npc
        member.runners.append(runner)
        self.look_at(member.context)
        return runner

    def look_at(self, member: NpcContext | None) -> None:
        self.focus, self.context = member, member or self.members[0].context

    def clear(self) -> None:
        super().clear()
        for member in self.members:
            member.clear()

    def close(self) -> None:
        super().close()
        self.members = []

    def leave(self, other: TurnQueue) -> None:
        super().leave(other)
        self.members.remove(other)
        if not self.members:
            self.close()
        elif self.context is other.context:
            self.look_at(None)

    def hints(self) -> list[str]:
        names = [member.name for member in self.members]
        terms = [term for member in self.members for term in member.context.agent.character.terms]
        every = dict.fromkeys([*names, *terms, *self.context.agent.hints()])
        return list(itertools.islice(every, max(_HINTS, len(names) + len(terms))))

    async def answerer(self, line: str, priority: int) -> NpcContext:
        while True:
            contexts = [member.context for member in self.members]
            chosen = await routing.answerer(contexts, self.focus, line, priority)
            if not chosen.closed:
                return chosen

    def assign(self, runner: TurnRunner, context: NpcContext) -> None:
        runner.turn.npc = context.npc
        self.look_at(context)
        member = next(one for one in self.members if one.context is context)
        member.runners.appendleft(runner)
        if runner.hearing:
            member.events.emit(Event("heard", runner.turn.heard, turn=runner.turn))

    def on_end(self, runner: TurnRunner, by_game: bool) -> None:
        for member in self.members:
            if runner in member.runners:
                member.runners.remove(runner)
            elif runner.remembered:
                member.context.agent.memory.notice(overheard(runner, member.context.agent.language))
        super().on_end(runner, by_game)

    def _deliver(self, event: Event) -> bool:
        handled = [one.events.emit(event) for one in self._founders if one.context.npc is event.turn.npc]
        return super()._deliver(event) or any(handled)


def overheard(runner: TurnRunner, language: Language) -> str:
    """A turn, so far, as a bystander remembers it."""
    name, exchange = runner.context.agent.character.name, runner.exchange
    parts = ("player_told", exchange.heard), ("other_said", exchange.reply)
    return " ".join(language.prompt[cue].format(name=name, line=line) for cue, line in parts if line)
