"""Listening without a key: the start of the player's speech stands for its press, and a silence for its release."""

from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.runner import TurnRunner


class HandsFree:
    def __init__(self, queue: TurnQueue) -> None:
        self.runner = queue.new()
        self._queue = queue
        self._speaking = False

    def on_speech(self, position: int) -> None:
        before, self._speaking = self.runner, True
        recording = before.hearing.recording if before.hearing else None
        # If nothing has been answered yet, the player only paused for thought, and this is the same line.
        resumed = recording if not before.ended and not before.committed else None
        unused = not (before.hearing or before.ended)
        self._queue.clear()
        self.runner = before if unused else self._queue.new()
        record(self._queue, self.runner, resumed.start if resumed else position, again=bool(resumed))

    def on_quiet(self) -> None:
        if self._speaking:
            self._speaking = False
            self.runner.release(by_key=False)

    def on_dismissed(self) -> None:
        """A line that is being spoken is still answered."""
        if not self.runner.hearing:
            self.runner.cancel()


def record(queue: TurnQueue, runner: TurnRunner, since: int | None = None, *, again: bool = False) -> TurnRunner:
    hearing = runner.new_hearing()
    hearing.listen(since, again=again)
    return queue.add(runner, lambda _: runner.answer(hearing))
