"""A character's unfinished turns, in the order that they are answered, and the events that announce them."""

import itertools
import weakref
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

TurnSteps = Callable[[TurnRunner], Coroutine[Any, Any, None]]

_numbers = itertools.count()


class TurnQueue:
    """Queues that a group joins are one room, in which one turn runs at a time."""

    def __init__(self, context: NpcContext) -> None:
        self.runners: deque[TurnRunner] = deque()
        self.context, self.name, self._services = context, context.agent.character.name, context.services
        self.events = EventBus(context.services.callbacks)
        self.neighbours: weakref.WeakSet[TurnQueue] = weakref.WeakSet()
        """A character's groups, or a group's characters. A group that the game has let go of drops out."""
        self.typing: str | None = None
        """What the player is typing to it, for a dialogue box."""
        self.interruptions = 0
        """How often it has been interrupted, or given a line by the player or the game."""
        self._closed = False

    @property
    def current(self) -> Turn | None:
        """The oldest that is unfinished."""
        return self.runners[0].turn if self.runners else None

    def talking(self) -> TurnRunner | None:
        """The turn in the room whose reply has begun."""
        return next((one for queue in self._room() for one in queue.runners if one.turn.reply), None)

    def new(self, priority: int = TURN_PRIORITY) -> TurnRunner:
        """Not yet in the queue."""
        self.check_open()
        limits.QUEUED_TURNS.check(self.name, len(self.runners) + 1)
        runner = TurnRunner(self, priority)
        runner.turn.npc = self.context.npc
        return runner

    def add(self, runner: TurnRunner, steps: TurnSteps) -> TurnRunner:
        """A line from the player or the game cancels any remark in the room."""
        for other in [other for queue in self._room() for other in queue.runners if other.priority < runner.priority]:
            other.cancel()
        runner.number = next(_numbers)
        self.interruptions += runner.priority == TURN_PRIORITY
        self.runners.append(runner)
        runner.start(lambda: steps(runner))
        self._services.callbacks.post(self.call_next)
        return runner

    def remark(self, cue: str, said: str = "", **fields: str) -> TurnRunner:
        """Speak unasked. `cue` names one of the language's prompts, which `fields` fill."""
        line = self.context.agent.language.prompt[cue].format(**fields)
        return self.add(self.new(REMARK_PRIORITY), lambda runner: runner.remark(line, said))

    def clear(self) -> None:
        """The player breaks in."""
        self.cancel_own()

    def cancel_own(self) -> None:
        self.interruptions += 1
        for runner in tuple(self.runners):
            runner.cancel()

    def close(self) -> None:
        self._closed = True
        self.cancel_own()
        for other in tuple(self.neighbours):
            other.leave(self)

    def leave(self, other: "TurnQueue") -> None:
        self.neighbours.discard(other)
        other.neighbours.discard(self)
        for queue in self, other:
            self._services.callbacks.post(queue.call_next)

    @property
    def closed(self) -> bool:
        return self._closed or self._services.gpt.closed

    def check_open(self) -> None:
        if self._services.gpt.closed:
            raise ClosedError(f"{self.name} belongs to an engine that is closed. Make a new Engine().")
        if self._closed:
            raise ClosedError(f"{self.name} is closed. Make another. A closed character's save() still works.")

    def hints(self) -> list[str]:
        return self.context.agent.hints()

    async def answerer(self, line: str, priority: int) -> NpcContext:
        return self.context

    def assign(self, runner: TurnRunner, context: NpcContext) -> None:
        """`context` is to answer."""

    def emit(self, event: Event) -> None:
        if not self._deliver(event) and event.error:
            self._services.events.report(event.error)

    def on_end(self, runner: TurnRunner, by_game: bool) -> None:
        if runner not in self.runners:  # Hands-free, and the player never spoke.
            runner.turn.done = runner.turn.cancelled = True
            runner.wake()
            return
        self.runners.remove(runner)
        if by_game:  # It may be outside a frame, where no handler is to run.
            self._services.callbacks.post(self._announce, runner)
        else:
            self._announce(runner)

    def _deliver(self, event: Event) -> bool:
        return self.events.emit(event)

    def _room(self) -> list["TurnQueue"]:
        room = [self]
        for queue in room:
            room += [other for other in queue.neighbours if other not in room]
        return room

    def call_next(self) -> None:
        heads = [queue.runners[0] for queue in self._room() if queue.runners]
        if heads and not any(runner.is_next for runner in heads):
            first = min(heads, key=lambda runner: runner.number)
            first.is_next = True
            first.go.put(None)

    def _announce(self, runner: TurnRunner) -> None:
        turn, context = runner.turn, runner.context
        turn.done, turn.cancelled, turn.error = True, runner.cancelled, runner.error
        turn.timings["done_ms"] = (self._services.now() - runner.started) * 1000
        name = context.agent.character.name
        self._services.events.publish(
            "turn", name, turn.heard, turn.reply, runner.started, turn.timings, runner.timeline.spans
        )
        if turn.error:
            runner.emit("error", str(turn.error), error=turn.error)
        runner.emit("done", turn.reply)
        if runner.then:
            runner.then(turn)
        self._services.callbacks.post(self.call_next)
        if not self.runners:
            self._services.callbacks.post(context.rest, bool(turn.heard))
