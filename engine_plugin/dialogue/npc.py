"""A character that the player can talk to."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, overload

from engine_plugin.audio.microphone import Microphone
from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import ClosedError, Error, InputError
from engine_plugin.core.slots import Message, copy_audio
from engine_plugin.dialogue.exchange import Exchange
from engine_plugin.dialogue.mind import Mind
from engine_plugin.dialogue.turn import Turn
from engine_plugin.runtime.callbacks import Callbacks
from engine_plugin.runtime.events import Event, Handler, Handlers
from engine_plugin.runtime.instance import Instance


@dataclass(frozen=True)
class Stage:
    """What an engine's characters share."""

    asr: Instance | None
    gpt: Instance
    microphone: Microphone
    callbacks: Callbacks
    report: Callable[[Error], None]
    on_turn: Callable[[str, Turn, float], None]
    """Takes the character's name, a finished turn, and the time that its timings count from."""


class NPC:
    """Made by `Engine.npc`. Use it on the game's thread. It answers lines in the order they were given."""

    def __init__(self, stage: Stage, name: str, persona: str, knows: list[str]) -> None:
        self.name = name
        self._stage = stage
        self._handlers = Handlers(stage.callbacks, ("heard", "text", "done", "error"))
        self._mind = Mind(stage.gpt, name, persona, knows, stage.report)
        self._exchanges: deque[Exchange] = deque()
        self._listening: Exchange | None = None

    @property
    def history(self) -> list[Message]:
        """A copy of all that was said, as {"role": "user" or "assistant", "content": text}."""
        return [dict(message) for message in self._mind.history]

    @property
    def listening(self) -> bool:
        return self._listening is not None and not self._listening.ended

    @overload
    def on(self, event: str) -> Callable[[Handler], Handler]: ...

    @overload
    def on(self, event: str, fn: Handler) -> Handler: ...

    def on(self, event: str, fn: Callable[[Event], object] | None = None) -> Any:
        """Call `fn` for each "heard", "text", "done" or "error". Without `fn`, this is a decorator."""
        return self._handlers.on(event, fn)

    def tell(self, text: str) -> Turn:
        """The player typed `text`."""
        line = checks.text("text", text).strip()
        exchange = self._begin(lambda exchange: exchange.tell(line))
        if line:
            exchange.advance()
        else:
            self._stage.callbacks.post(exchange.advance)
        return exchange.turn

    def hear(self, audio: Audio | str | os.PathLike[str]) -> Turn:
        """The player said this recording."""
        asr, copy = self._asr(), copy_audio("audio", audio)
        return self._begin(lambda exchange: exchange.hear(asr, copy)).turn

    def listen(self, hands_free: bool = False) -> Turn:
        """The talk key went down: interrupt the character, and record. Calling it again changes nothing."""
        if hands_free:
            raise InputError("This version has push to talk only. Call listen(), then stop_listening().")
        if not self._listening or self._listening.ended:
            asr = self._asr()
            self.interrupt()
            self._listening = self._begin(lambda exchange: exchange.listen(asr, self._stage.microphone))
        return self._listening.turn

    def stop_listening(self) -> Turn:
        """The talk key came up. Returns the same turn as `listen`, or an empty one if there was none."""
        exchange, self._listening = self._listening, None
        if exchange:
            exchange.release()
            return exchange.turn
        turn = Turn(lambda: None)
        turn.done = True
        return turn

    def interrupt(self) -> None:
        """Cancel every unfinished turn."""
        self._listening = None
        for exchange in tuple(self._exchanges):
            exchange.cancel()

    def __repr__(self) -> str:
        return f"<NPC {self.name}>"

    def _asr(self) -> Instance:
        if not self._stage.asr:
            raise InputError("This engine was made with asr=None, so it cannot hear. Use tell(), or name a model.")
        return self._stage.asr

    def _begin(self, start: Callable[[Exchange], None]) -> Exchange:
        if self._closed:
            raise ClosedError(f"{self.name} belongs to an engine that is closed. Make a new Engine().")
        exchange = Exchange(self)
        start(exchange)
        self._exchanges.append(exchange)
        return exchange

    @property
    def _closed(self) -> bool:
        return self._stage.gpt._supervisor.closed

    def _emit(self, event: Event) -> None:
        if not self._handlers.emit(event) and event.error:
            self._stage.report(event.error)

    def _is_next(self, exchange: Exchange) -> bool:
        return self._exchanges[0] is exchange

    def _ended(self, exchange: Exchange, *, later: bool) -> None:
        """With `later`, the game ended the turn from outside a frame, where no handler may run."""
        self._exchanges.remove(exchange)
        if later:
            self._stage.callbacks.post(self._announce, exchange)
        else:
            self._announce(exchange)

    def _announce(self, exchange: Exchange) -> None:
        turn = exchange.turn
        turn.done, turn.cancelled, turn.error = True, exchange.cancelled, exchange.error
        turn.timings["done_ms"] = (perf_counter() - exchange.started) * 1000
        self._stage.on_turn(self.name, turn, exchange.started)
        if turn.error:
            self._emit(Event("error", str(turn.error), error=turn.error, turn=turn))
        self._emit(Event("done", turn.reply, turn=turn))
        if self._exchanges:
            self._exchanges[0].advance()
        else:
            self._prepare()

    def _prepare(self) -> None:
        if self._mind.available:
            self._mind.prepare()


def facts(knows: Iterable[str]) -> list[str]:
    if isinstance(knows, str):
        knows = [knows]
    if not isinstance(knows, Iterable):
        raise InputError(f"knows must be a list of sentences, not {type(knows).__name__}.")
    return [fact for item in knows if (fact := checks.text("Each fact in knows", item).strip())]
