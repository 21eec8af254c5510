"""A character's unfinished turns, in the order that they are answered, and the events that announce them."""

from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import ClosedError
from engine_plugin.core.events import Event, EventBus
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.runner import TurnRunner
from engine_plugin.turn.services import REMARK_PRIORITY, TURN_PRIORITY


class TurnQueue:
    def __init__(self, context: NpcContext) -> None:
        self.runners: deque[TurnRunner] = deque()
        self.context, self.name, self._services = context, context.agent.character.name, context.services
        self.events = EventBus(context.services.callbacks)

    @property
    def current(self) -> Turn | None:
        """The oldest that is unfinished."""
        return self.runners[0].turn if self.runners else None

    def new(self, priority: int = TURN_PRIORITY) -> TurnRunner:
        """Not yet in the queue."""
        self.check_open()
        limits.QUEUED_TURNS.check(self.name, len(self.runners) + 1)
        return TurnRunner(self.context, self._emit, self._ended, priority)

    def add(self, runner: TurnRunner, steps: Callable[[], Coroutine[Any, Any, None]]) -> TurnRunner:
        """A line from the player or the game cancels any remark."""
        for other in [other for other in self.runners if other.priority < runner.priority]:
            other.cancel()
        self.runners.append(runner)
        runner.start(steps)
        self._services.callbacks.post(self._call_next)
        return runner

    def remark(self, cue: str, fields: dict[str, str], said: str = "") -> TurnRunner:
        """Speak unasked. `cue` names one of the language's prompts, which `fields` fill."""
        runner, line = self.new(REMARK_PRIORITY), self.context.agent.language.prompt[cue].format(**fields)
        return self.add(runner, lambda: runner.remark(line, said))

    def clear(self) -> None:
        for runner in tuple(self.runners):
            runner.cancel()

    @property
    def closed(self) -> bool:
        return self._services.gpt.closed

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError(f"{self.name} belongs to an engine that is closed. Make a new Engine().")

    def _call_next(self) -> None:
        if self.runners and not self.runners[0].is_next:
            self.runners[0].is_next = True
            self.runners[0].go.put(None)

    def _emit(self, event: Event) -> None:
        if not self.events.emit(event) and event.error:
            self._services.events.report(event.error)

    def _ended(self, runner: TurnRunner, by_game: bool) -> None:
        if runner not in self.runners:  # Hands-free, and the player never spoke.
            runner.turn.done = runner.turn.cancelled = True
            runner.wake()
            return
        self.runners.remove(runner)
        if by_game:  # It may be outside a frame, where no handler is to run.
            self._services.callbacks.post(self._announce, runner)
        else:
            self._announce(runner)

    def _announce(self, runner: TurnRunner) -> None:
        turn = runner.turn
        turn.done, turn.cancelled, turn.error = True, runner.cancelled, runner.error
        turn.timings["done_ms"] = (self._services.now() - runner.started) * 1000
        self._services.events.publish("turn", self.name, turn.heard, turn.reply, runner.started, turn.timings)
        if turn.error:
            runner.emit("error", str(turn.error), error=turn.error)
        runner.emit("done", turn.reply)
        if runner.then:
            runner.then(turn)
        if self.runners:
            self._services.callbacks.post(self._call_next)
        elif turn.heard:
            self._services.callbacks.post(self.context.warmer.prepare)
