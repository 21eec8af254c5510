"""What a character and a group have in common: the player can speak to them."""

import os
from collections.abc import Callable
from typing import Any, overload

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.events import Event, Handler
from engine_plugin.core.slots import copy_audio
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.hands_free import HandsFree, record
from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.runner import TurnRunner

AudioSource = Audio | str | os.PathLike[str]

EVENTS = "heard", "text", "speech", "action", "answer", "done", "error"


class Addressee:
    def __init__(self, queue: TurnQueue) -> None:
        self._queue, self._input = queue, queue.context.services.audio.input
        self._listening: TurnRunner | None = None
        self._hands_free: HandsFree | None = None

    @property
    def listening(self) -> bool:
        """Whether it is recording the player."""
        return self._is_hands_free or (self._listening is not None and not self._listening.ended)

    @property
    def speaking(self) -> bool:
        """Whether a reply has begun to reach the player and has not ended."""
        return bool(self._queue.current and self._queue.current.reply)

    @property
    def closed(self) -> bool:
        """Whether it, or its engine, has been closed."""
        return self._queue.closed

    @overload
    def on(self, event: str) -> Callable[[Handler], Handler]: ...

    @overload
    def on(self, event: str, fn: Handler) -> Handler: ...

    def on(self, event: str, fn: Callable[[Event], object] | None = None) -> Any:
        """Call `fn` for each "heard", "text", "speech", "action", "answer", "done" or "error". Without `fn` it is a
        decorator.
        """
        return self._queue.events.on(event, fn, EVENTS)

    def tell(self, text: str) -> Turn:
        """Answer a line that the player typed."""
        line = checks.text("text", text).strip()
        turn = self._queue.add(self._queue.new(), lambda runner: runner.answer(line)).turn
        turn.heard = line
        return turn

    def hear(self, audio: AudioSource) -> Turn:
        """Answer a recording: an `Audio`, or the path of a WAV, FLAC, Ogg or MP3 file."""
        copy, runner = copy_audio("audio", audio), self._queue.new()
        hearing = runner.new_hearing()
        hearing.hear(copy)
        return self._queue.add(runner, lambda _: runner.answer(hearing)).turn

    def listen(self, hands_free: bool = False) -> Turn:
        """The talk key went down: interrupt whoever is speaking, and record. Calling it again changes nothing.

        With `hands_free`, answer whatever the player says until `stop_listening()`. It returns the next line's turn.
        """
        self._queue.check_open()
        self._queue.context.layout.check_hears()
        if hands_free:
            return self._listen_hands_free().turn
        if not self._listening or self._listening.ended:
            self._dismiss()
            self.interrupt()
            self._listening = record(self._queue, self._queue.new())
        return self._listening.turn

    def stop_listening(self) -> Turn:
        """The talk key came up. Returns the same turn as `listen`, or an empty one if there was none."""
        runner, self._listening = self._listening, None
        if runner:
            runner.release()
        if runner := runner or self._dismiss():
            return runner.turn
        turn = Turn(lambda: None, [])
        turn.done = True
        return turn

    def interrupt(self) -> None:
        """Cancel every unfinished turn, and fall silent."""
        self._listening = None
        self._queue.clear()

    @property
    def _is_hands_free(self) -> bool:
        return self._hands_free is not None and self._input.watcher is self._hands_free

    def _listen_hands_free(self) -> TurnRunner:
        if not (self._hands_free and self._is_hands_free):
            self.stop_listening()
            self._hands_free = HandsFree(self._queue)
            self._input.watch(self._hands_free)
            self._queue.context.warmer.prepare()
        return self._hands_free.runner

    def _dismiss(self) -> TurnRunner | None:
        if not (self._hands_free and self._is_hands_free):
            return None
        self._input.watch(None)
        return self._hands_free.runner


def queue_of(addressee: Addressee) -> TurnQueue:
    """For the plugin's own code."""
    return addressee._queue  # noqa: SLF001


def one_line(name: str, text: object, *, empty: bool = True) -> str:
    return " ".join(checks.text(name, text, empty=empty).split())
