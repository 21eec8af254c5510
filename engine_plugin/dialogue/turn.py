"""One exchange as the game sees it."""

from collections.abc import Callable

from engine_plugin.core.errors import Error


class Turn:
    """Its fields change only inside `begin_frame()`, just before the event that announces the change."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self.done = False
        self.cancelled = False
        self.heard = ""
        """What the player said or typed."""
        self.reply = ""
        """What the character has answered so far."""
        self.error: Error | None = None
        self.timings: dict[str, float] = {}
        """Milliseconds from the key's release, or from `tell` or `hear`, to each stage that was reached:
        speech_end_ms (so usually negative), transcript_ms, first_word_ms and done_ms."""
        self._cancel = cancel

    def cancel(self) -> None:
        """Stop it. No more of its text arrives, and the history keeps what was shown."""
        self._cancel()

    def __repr__(self) -> str:
        return f"Turn(done={self.done}, heard={self.heard!r}, reply={self.reply!r}, error={self.error!r})"
