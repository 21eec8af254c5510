"""Listening without a key: the start of the player's speech stands for its press, and a silence for its release."""

from engine_plugin.turn.flow import Flow
from engine_plugin.turn.queue import Queue


class HandsFree:
    def __init__(self, queue: Queue) -> None:
        self.flow = queue.new()
        self._queue = queue
        self._speaking = False

    def on_speech(self, position: int) -> None:
        before, self._speaking = self.flow, True
        recording = before.hearing.recording if before.hearing else None
        # If nothing has been answered yet, the player only paused for thought, and this is the same line.
        resumed = recording if not before.ended and not before.committed else None
        unused = not (before.hearing or before.ended)
        self._queue.clear()
        self.flow = before if unused else self._queue.new()
        record(self._queue, self.flow, resumed.start if resumed else position, again=bool(resumed))

    def on_quiet(self) -> None:
        if self._speaking:
            self._speaking = False
            self.flow.release(by_key=False)

    def on_dismissed(self) -> None:
        """A line that is being spoken is still answered."""
        if not self.flow.hearing:
            self.flow.cancel()


def record(queue: Queue, flow: Flow, since: int | None = None, *, again: bool = False) -> Flow:
    hearing = flow.new_hearing()
    hearing.listen(since, again=again)
    return queue.add(flow, lambda: flow.answer(hearing))
