"""A character's unfinished turns, in the order that they are answered, and the events that announce them."""

from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import ClosedError
from engine_plugin.runtime.events import Event, Handlers
from engine_plugin.turn.actor import Actor
from engine_plugin.turn.flow import Flow
from engine_plugin.turn.services import TURN_PRIORITY


class Queue:
    def __init__(self, actor: Actor) -> None:
        self.flows: deque[Flow] = deque()
        self.handlers = Handlers(actor.services.callbacks, ("heard", "text", "speech", "action", "done", "error"))
        self._actor, self._services, self._name = actor, actor.services, actor.mind.character.name

    def new(self, priority: int = TURN_PRIORITY) -> Flow:
        """Not yet in the queue."""
        self.check_open()
        limits.QUEUED_TURNS.check(self._name, len(self.flows) + 1)
        return Flow(self._actor, self._emit, self._ended, priority)

    def add(self, flow: Flow, steps: Callable[[], Coroutine[Any, Any, None]]) -> Flow:
        """A line from the player or the game cancels any remark."""
        for other in [other for other in self.flows if other.priority < flow.priority]:
            other.cancel()
        self.flows.append(flow)
        flow.start(steps)
        self._services.callbacks.post(self._call_next)
        return flow

    def clear(self) -> None:
        for flow in tuple(self.flows):
            flow.cancel()

    @property
    def closed(self) -> bool:
        return self._services.gpt.closed

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError(f"{self._name} belongs to an engine that is closed. Make a new Engine().")

    def _call_next(self) -> None:
        if self.flows and not self.flows[0].is_next:
            self.flows[0].is_next = True
            self.flows[0].go.put(None)

    def _emit(self, event: Event) -> None:
        event.turn._wake()
        if not self.handlers.emit(event) and event.error:
            self._services.report(event.error)

    def _ended(self, flow: Flow, by_game: bool) -> None:
        if flow not in self.flows:  # Hands-free, and the player never spoke.
            flow.turn.done = flow.turn.cancelled = True
            flow.turn._wake()
            return
        self.flows.remove(flow)
        if by_game:  # It may be outside a frame, where no handler is to run.
            self._services.callbacks.post(self._announce, flow)
        else:
            self._announce(flow)

    def _announce(self, flow: Flow) -> None:
        turn = flow.turn
        turn.done, turn.cancelled, turn.error = True, flow.cancelled, flow.error
        turn.timings["done_ms"] = (self._services.now() - flow.started) * 1000
        self._services.on_turn(self._name, turn, flow.started)
        if turn.error:
            self._emit(Event("error", str(turn.error), error=turn.error, turn=turn))
        self._emit(Event("done", turn.reply, turn=turn))
        if flow.then:
            flow.then(turn)
        if self.flows:
            self._services.callbacks.post(self._call_next)
        elif turn.heard:
            self._services.callbacks.post(self._actor.warmer.prepare)
