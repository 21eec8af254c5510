"""Listening without a key: the start of the player's speech stands for its press, and a silence for its release."""

from collections.abc import Callable

from engine_plugin.dialogue.exchange import Exchange


class HandsFree:
    def __init__(self, first: Exchange, begin: Callable[[Exchange | None], Exchange]) -> None:
        """`begin` interrupts the character and queues an exchange, or a new one."""
        self.exchange = first
        self._begin = begin
        self._speaking = False

    def on_speech(self, position: int) -> None:
        before, self._speaking = self.exchange, True
        recording = before.hearing.recording if before.hearing else None
        # If nothing has been answered yet, the player only paused for thought, and this is the same line.
        resumed = recording if not before.ended and not before.committed else None
        self.exchange = self._begin(None if before.hearing or before.ended else before)
        self.exchange.listen(resumed.start if resumed else position, again=bool(resumed))

    def on_quiet(self) -> None:
        if self._speaking:
            self._speaking = False
            self.exchange.release(by_key=False)

    def on_dismissed(self) -> None:
        """A line that is being spoken is still answered."""
        if not self.exchange.hearing:
            self.exchange.cancel()
