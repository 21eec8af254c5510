"""Boils old talk down to notes of what was promised, when the model has nothing else to do.

A search finds an old line by its subject, but not "I'll bring the ring" by "What did I promise?". The model only picks
the lines, and a note quotes them: left to write a summary, a small model misses the promises and invents the rest.
"""

from engine_plugin.characters.agent import Agent
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.situation import LIKELY, Exchange, Quiz
from engine_plugin.turn.decider import Decider
from engine_plugin.turn.prompt import clipped
from engine_plugin.turn.services import IDLE_PRIORITY
from engine_plugin.turn.tasks import FrameTask, next_frame

_FRESH = 6
"""So many of the last exchanges are left alone, as they are in the prompt anyway."""
_BACKLOG = 500
_PROMISES = ("The player promises",)


class Summariser:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._task: FrameTask | None = None

    def start(self, decider: Decider) -> None:
        if not self._task:
            self._task = task = FrameTask(self._run(decider), lambda _: self.cancel())  # The next rest tries again.
            task.resume()

    def cancel(self) -> None:
        task, self._task = self._task, None
        if task:
            task.cancel()

    async def _run(self, decider: Decider) -> None:
        memory = self._agent.memory
        while (index := max(memory.summarised, len(memory.history) - _BACKLOG)) < len(memory.history) - _FRESH:
            memory.note(await self._notes(memory.history[index], decider), index + 1)
            await next_frame(self._agent.world.callbacks)
        self._task = None

    async def _notes(self, exchange: Exchange, decider: Decider) -> list[str]:
        language, line = self._agent.language, clipped(exchange.heard)
        notes = []
        if line and (await decider.weigh(Quiz("conditions", line, _PROMISES), IDLE_PRIORITY))[0] >= LIKELY:
            notes.append(language.prompt["player_promised"].format(line=line))
        own = filter(language.promise.search, SentenceSplitter().sentences(clipped(exchange.reply), last=True))
        return [*notes, *(language.prompt["you_promised"].format(line=one.strip()) for one in own)]
