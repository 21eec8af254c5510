"""A character that the player can talk to."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, overload

from engine_plugin.core import checks, limits
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.slots import Message, copy_audio
from engine_plugin.dialogue import actions, saves
from engine_plugin.dialogue.character import Character
from engine_plugin.dialogue.delivery import Filter
from engine_plugin.dialogue.exchange import Exchange
from engine_plugin.dialogue.facts import Facts
from engine_plugin.dialogue.hands_free import HandsFree
from engine_plugin.dialogue.mind import Mind
from engine_plugin.dialogue.shared import REMARK_PRIORITY, TURN_PRIORITY, Shared
from engine_plugin.dialogue.stages import Stages
from engine_plugin.dialogue.turn import Turn
from engine_plugin.dialogue.voice import Face, Voice
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.runtime.events import Event, Handler, Handlers

Function = TypeVar("Function", bound=Callable[..., object])
Recording = Audio | str | os.PathLike[str]


class NPC:
    """Made by `Engine.npc`. Use it on the game's thread. It answers lines in the order they were given."""

    def __init__(self, shared: Shared, character: Character, book: Phrasebook) -> None:
        self.name = character.name
        self._voice, self._face = Voice(shared, character.voice, character.speed), Face(shared.now)
        self._shared = shared
        self._handlers = Handlers(shared.callbacks, ("heard", "text", "speech", "action", "done", "error"))
        self._mind = Mind(shared, character, book)
        self._stages = Stages(shared, self.name)
        self._filters: Sequence[Filter] = ()
        self._exchanges: deque[Exchange] = deque()
        self._listening: Exchange | None = None
        self._hands_free: HandsFree | None = None

    @property
    def voice(self) -> Voice:
        return self._voice

    @property
    def face(self) -> Face:
        return self._face

    @property
    def stages(self) -> Stages:
        return self._stages

    @property
    def facts(self) -> Facts:
        return self._mind.facts

    @property
    def history(self) -> list[Message]:
        """A copy of all that was said, as {"role": "user" or "assistant", "content": text}."""
        said = [pair for exchange in self._mind.exchanges for pair in zip(("user", "assistant"), exchange, strict=True)]
        return [{"role": role, "content": text} for role, text in said if text]

    @property
    def listening(self) -> bool:
        return self._is_hands_free or (self._listening is not None and not self._listening.ended)

    @property
    def speaking(self) -> bool:
        """Whether a reply has begun to reach the player and has not ended."""
        return bool(self._exchanges and self._exchanges[0].turn.reply)

    @overload
    def on(self, event: str) -> Callable[[Handler], Handler]: ...

    @overload
    def on(self, event: str, fn: Handler) -> Handler: ...

    def on(self, event: str, fn: Callable[[Event], object] | None = None) -> Any:
        """Call `fn` for each "heard", "text", "speech", "action", "done" or "error". Without `fn`, a decorator."""
        return self._handlers.on(event, fn)

    @overload
    def action(self, function: Function, /) -> Function: ...

    @overload
    def action(
        self, *examples: str, aliases: Mapping[Any, Iterable[str]] | None = None, name: str | None = None
    ) -> Callable[[Function], Function]: ...

    def action(
        self, *examples: Any, aliases: Mapping[Any, Iterable[str]] | None = None, name: str | None = None
    ) -> Any:
        """Decorate a function that the player can ask for, with phrases that would ask for it.

        It runs inside `begin_frame()`. It returns a sentence on what happened, or raises `Refused`.
        """
        if len(examples) == 1 and callable(examples[0]):
            return self.action(aliases=aliases, name=name)(examples[0])
        phrases, mind = [checks.text("Each example", example, empty=False) for example in examples], self._mind

        def register(function: Function) -> Function:
            own = actions.name_of(function) if name is None else checks.text("name", name, empty=False)
            if own in mind.actions:
                raise InputError(f"{self.name} already has an action named {own!r}. Give this one a name=.")
            written = mind.character.actions.get(own, [])
            mind.add_action(actions.Action(own, function, [*phrases, *written], aliases or {}, mind.book))
            return function

        return register

    def filter(self, function: Filter) -> Filter:
        """`function` gets each sentence before it is shown or spoken, and returns the text, or None to drop it."""
        checks.callback("A filter", function)
        self._filters = (*self._filters, function)
        return function

    def tell(self, text: str) -> Turn:
        """The player typed `text`."""
        line = checks.text("text", text).strip()
        return self._begin(lambda exchange: exchange.tell(line)).turn

    def hear(self, audio: Recording) -> Turn:
        """The player said this recording."""
        copy = copy_audio("audio", audio)
        return self._begin(lambda exchange: exchange.hear(copy)).turn

    def listen(self, hands_free: bool = False) -> Turn:
        """The talk key went down: interrupt the character, and record. Calling it again changes nothing.

        With `hands_free`, answer whatever the player says until `stop_listening()`. It returns the next line's turn.
        """
        self._check_open()
        self._stages._current.hearing()
        if hands_free:
            return self._listen_hands_free().turn
        if not self._listening or self._listening.ended:
            self._dismiss()
            self.interrupt()
            self._listening = self._begin(lambda exchange: exchange.listen())
        return self._listening.turn

    def stop_listening(self) -> Turn:
        """The talk key came up. Returns the turn of the last line, or an empty one if there was none."""
        exchange, self._listening = self._listening, None
        if exchange:
            exchange.release()
        if exchange := exchange or self._dismiss():
            return exchange.turn
        turn = Turn(lambda: None)
        turn.done = True
        return turn

    def interrupt(self) -> None:
        """Cancel every unfinished turn, and fall silent."""
        self._listening = None
        for exchange in tuple(self._exchanges):
            exchange.cancel()

    def say(self, text: str) -> Turn:
        """Speak these very words."""
        line = " ".join(checks.text("text", text).split())
        return self._begin(lambda exchange: exchange.say(line)).turn

    def play(self, audio: Recording, text: str = "") -> Turn:
        """Speak a recorded line, with its face animated, and `text` as its subtitle."""
        copy, line = copy_audio("audio", audio), " ".join(checks.text("text", text).split())
        return self._begin(lambda exchange: exchange.play(copy, line)).turn

    def remark(self, topic: str) -> Turn:
        """Say something about `topic` unasked, at low priority. A line from the player cancels it."""
        cue = self._mind.book.prompt["remark"].format(topic=checks.text("topic", topic, empty=False))
        return self._muse(cue).turn

    def prepare(self) -> None:
        """Get ready to answer at once. Call it as the player comes near."""
        self._check_open()
        self._mind.warm_up()

    def save(self) -> dict[str, Any]:
        """What was said and how the facts have changed, as plain JSON data."""
        return saves.character(self.name, self._mind.exchanges, self.facts.save())

    def load(self, state: object) -> None:
        """Interrupt the character and go back to a saved state. Bad data raises InputError and changes nothing."""
        exchanges, facts = saves.read_character(state, self.name)
        self.interrupt()
        self.facts.load(facts)
        self._mind.restore(exchanges)

    def __repr__(self) -> str:
        return f"<NPC {self.name}>"

    @property
    def _turn(self) -> Turn | None:
        """The oldest that is unfinished."""
        return self._exchanges[0].turn if self._exchanges else None

    @property
    def _is_hands_free(self) -> bool:
        return self._hands_free is not None and self._shared.audio.intake.watcher is self._hands_free

    def _listen_hands_free(self) -> Exchange:
        def begin(exchange: Exchange | None) -> Exchange:
            self.interrupt()
            return self._begin(lambda _: None, exchange or Exchange(self))

        if not (self._hands_free and self._is_hands_free):
            self.stop_listening()
            self._hands_free = HandsFree(Exchange(self), begin)
            self._shared.audio.intake.watch(self._hands_free)
            self._mind.prepare()
        return self._hands_free.exchange

    def _dismiss(self) -> Exchange | None:
        if not (self._hands_free and self._is_hands_free):
            return None
        self._shared.audio.intake.watch(None)
        return self._hands_free.exchange

    def _muse(self, cue: str, said: str = "") -> Exchange:
        return self._begin(lambda exchange: exchange.muse(cue, said), Exchange(self, REMARK_PRIORITY))

    def _begin(self, start: Callable[[Exchange], None], exchange: Exchange | None = None) -> Exchange:
        self._check_open()
        limits.QUEUED_TURNS.check(self.name, len(self._exchanges) + 1)
        exchange = exchange or Exchange(self)
        start(exchange)
        if exchange.priority == TURN_PRIORITY:
            for other in [other for other in self._exchanges if other.priority < TURN_PRIORITY]:
                other.cancel()
        self._exchanges.append(exchange)
        self._shared.callbacks.post(exchange.advance)
        return exchange

    @property
    def _closed(self) -> bool:
        return self._shared.gpt.closed

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError(f"{self.name} belongs to an engine that is closed. Make a new Engine().")

    def _emit(self, event: Event) -> None:
        event.turn._wake()
        if not self._handlers.emit(event) and event.error:
            self._shared.report(event.error)

    def _is_next(self, exchange: Exchange) -> bool:
        return self._exchanges[0] is exchange

    def _ended(self, exchange: Exchange, *, later: bool) -> None:
        """With `later`, the game ended the turn from outside a frame, where no handler may run."""
        if exchange not in self._exchanges:  # Hands-free, and the player never spoke.
            exchange.turn.done = exchange.turn.cancelled = True
            exchange.turn._wake()
            return
        self._exchanges.remove(exchange)
        if later:
            self._shared.callbacks.post(self._announce, exchange)
        else:
            self._announce(exchange)

    def _announce(self, exchange: Exchange) -> None:
        turn = exchange.turn
        turn.done, turn.cancelled, turn.error = True, exchange.cancelled, exchange.error
        turn.timings["done_ms"] = (self._shared.now() - exchange.started) * 1000
        self._shared.on_turn(self.name, turn, exchange.started)
        if turn.error:
            self._emit(Event("error", str(turn.error), error=turn.error, turn=turn))
        self._emit(Event("done", turn.reply, turn=turn))
        if exchange.then:
            exchange.then(turn)
        if self._exchanges:
            self._shared.callbacks.post(self._exchanges[0].advance)
        elif turn.heard:
            self._mind.prepare()
