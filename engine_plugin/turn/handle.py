"""One exchange as the game sees it."""

from collections.abc import AsyncIterator, Callable, Generator
from typing import Any

from engine_plugin.core.errors import Error
from engine_plugin.turn.why import Why


class Turn:
    """One line and its reply. It changes only inside `begin_frame()`, just before the event that says so. In asyncio,
    `await` gives the whole reply and `async for` its pieces.
    """

    def __init__(self, cancel: Callable[[], None], waiting: list[Callable[[], object]]) -> None:
        self.done = False
        """Whether it has ended, in any way."""
        self.cancelled = False
        """Whether it was interrupted."""
        self.npc: Any = None
        """The character who answers. In a group it is None until one has been chosen."""
        self.heard = ""
        """What the player said or typed. It is empty if a recording held no speech."""
        self.reply = ""
        """What the character has answered so far."""
        self.error: Error | None = None
        """Why it failed, or None. A failed turn leaves nothing in the history, unless an action had run."""
        self.timings: dict[str, float] = {}
        """Milliseconds from the key's release, or from `tell` or `hear`, to each stage that was reached:
        speech_end_ms (so usually negative), transcript_ms, decided_ms, first_word_ms, first_sound_ms and done_ms."""
        self.why = Why()
        """Its `Why`, which is filled in once decided_ms is in `timings`."""
        self._cancel, self._waiting = cancel, waiting

    def cancel(self) -> None:
        """Stop it. No more of its text arrives, and the history keeps what was shown."""
        self._cancel()

    def __await__(self) -> Generator[Any, None, str]:
        """In asyncio, gives the whole reply, or raises `error`. Cancelling the task cancels the turn."""
        return self._whole().__await__()

    async def __aiter__(self) -> AsyncIterator[str]:
        """In asyncio, gives the reply in pieces, from its start. It ends as `await` does."""
        given = 0
        while not self.done or given < len(self.reply):
            if piece := self.reply[given:]:
                given += len(piece)
                yield piece
            else:
                await self._change()
        if self.error:
            raise self.error

    async def _whole(self) -> str:
        return "".join([piece async for piece in self])

    async def _change(self) -> None:
        import asyncio  # Too slow an import for the games that never use it.

        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        self._waiting.append(lambda: loop.call_soon_threadsafe(changed.set))
        try:
            await changed.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise

    def __repr__(self) -> str:
        return f"Turn(done={self.done}, heard={self.heard!r}, reply={self.reply!r}, error={self.error!r})"
