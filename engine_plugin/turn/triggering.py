"""Judges a line against a character's triggers, and runs those that it sets off."""

from engine_plugin.core.errors import Error
from engine_plugin.core.situation import LIKELY, Quiz
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.recall import LINE_CHARACTERS
from engine_plugin.turn.tasks import CancelPoint, FrameTask, Inbox, Stopped
from engine_plugin.turn.why import Why


class TriggerWatch:
    """A task of its own, so that the reply neither waits for it nor fails with it."""

    def __init__(self, context: NpcContext, line: str, why: Why) -> None:
        self.finished: Inbox[None] = Inbox()
        self._context, self._line, self._why = context, line[-LINE_CHARACTERS:], why
        self._task: FrameTask | None = None

    def start(self, priority: int) -> None:
        self._task = FrameTask(self._run(priority), self._on_error)
        self._task.resume()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _run(self, priority: int) -> None:
        agent = self._context.agent
        live = [one for one in list(agent.triggers.values()) if one.when is None or agent.world.holds(one.when)]
        await CancelPoint()
        if live:
            before = agent.history[-1].reply if agent.history else ""
            quiz = Quiz("conditions", self._line, tuple(map(agent.description_of, live)), before)
            for trigger, odds in zip(live, await self._context.decider.weigh(quiz, priority), strict=True):
                self._why.triggers[trigger.name] = odds
                if odds >= LIKELY:
                    trigger.run(agent.world.callbacks)
                    await CancelPoint()
        self.finished.put(None)

    def _on_error(self, error: Error) -> None:
        if not isinstance(error, Stopped):
            self._context.services.events.report(error)
        self.finished.put(None)
