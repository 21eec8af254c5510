"""A turn, from top to bottom."""

import enum
import itertools
from collections.abc import Callable, Coroutine
from typing import Any

from engine_plugin.characters.mind import Pending, View
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.situation import Exchange
from engine_plugin.runtime.events import Event
from engine_plugin.turn.acting import Acting
from engine_plugin.turn.actor import Actor
from engine_plugin.turn.delivery import Delivery, Mark
from engine_plugin.turn.draft import Draft, unprompted
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.hearing import Hearing
from engine_plugin.turn.tasks import Cancellable, Checkpoint, Inbox, Stopped, Task
from engine_plugin.turn.why import Call


class Phase(enum.Enum):
    NEW = enum.auto()
    HEARING = enum.auto()
    WAITING = enum.auto()
    """For the character's earlier turns."""
    THINKING = enum.auto()
    ACTING = enum.auto()
    SPEAKING = enum.auto()
    ENDED = enum.auto()


class Flow:
    """The game's own code may cancel it at any point. All of its ways to end lead through `_end`."""

    def __init__(
        self, actor: Actor, emit: Callable[[Event], None], on_end: Callable[["Flow", bool], None], priority: int
    ) -> None:
        """`on_end` is also told whether the turn was cancelled by the game, which may be outside a frame."""
        self.turn, self.priority, self.phase = Turn(self.cancel), priority, Phase.NEW
        self.error: Error | None = None
        self.cancelled = self.is_next = False
        self.started = actor.services.now()
        """What the timings count from."""
        self.hearing: Hearing | None = None
        self.go: Inbox[None] = Inbox()
        """Gets an item when the turns before this one are over."""
        self.then: Callable[[Turn], None] | None = None
        """Called after the "done" event."""
        self._actor, self._emit_event, self._on_end, self._layout = actor, emit, on_end, actor.stages._current
        self._task: Task | None = None
        self._draft: Draft | None = None
        self._acting: Acting | None = None
        self._delivery: Delivery | None = None
        self._remembered: Exchange | None = None
        self._line = ""
        """The player's line as the model got it, which is what the history keeps."""

    async def answer(self, line: str | Hearing) -> None:
        if isinstance(line, Hearing):
            line = await self._hear(line)
        delivery = await self._wait_for_turn()
        if line:
            draft = self._draft_for(line, await self._view())
            await self._reply(draft, delivery, from_player=True)

    async def muse(self, cue: str, said: str) -> None:
        """Answer `cue`, which is not the player's and so can ask for no action, without repeating `said`."""
        delivery = await self._wait_for_turn()
        view = unprompted(await self._view(), said)
        self._draft = Draft(self._actor, self._layout, cue, view, self.priority, from_player=False)
        await self._reply(self._draft, delivery, from_player=False)

    async def say(self, text: str) -> None:
        delivery = await self._wait_for_turn()
        self.phase = Phase.SPEAKING
        delivery.feed(text, whole=True)
        await delivery.finish()

    async def play(self, recording: Audio | AudioFile, text: str) -> None:
        delivery = await self._wait_for_turn()
        self.phase = Phase.SPEAKING
        delivery.play(recording, text)
        await delivery.finish()

    async def _hear(self, hearing: Hearing) -> str:
        self.phase, before = Phase.HEARING, list[str]()
        while not (heard := await hearing.next()).final:
            await self._work_ahead(heard.text, before, paused=heard.paused)
            before = heard.text.split()
            if heard.text != self.turn.heard:
                self.turn.heard = heard.text
                self._emit("heard", heard.text, final=False)
                await Checkpoint()
        if heard.speech_end:
            self._mark("speech_end_ms", heard.speech_end)
        self._mark("transcript_ms")
        self.turn.heard = heard.text
        if heard.text:
            self._emit("heard", heard.text)
            await Checkpoint()
        return heard.text

    async def _work_ahead(self, text: str, before: list[str], *, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        actor = self._actor
        if not (actor.stages.drafts and self.is_next and actor.warmer.is_free and not self._layout.metered):
            return
        if paused and text:
            self._draft_for(text, await self._view())
            return
        self._drop_draft()
        # Words that two guesses in a row agree on seldom change again.
        agreed = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(text.split(), before, strict=False))
        if (stable := " ".join(word for word, _ in agreed)) and self._layout.plain_prompt:
            actor.warmer.prepare(stable)

    async def _wait_for_turn(self) -> Delivery:
        self.phase = Phase.WAITING
        await self.go
        self.phase = Phase.THINKING
        self._delivery = Delivery(self._actor.services, self._actor.mouth, self._layout, self, self.priority)
        return self._delivery

    async def _reply(self, draft: Draft, delivery: Delivery, *, from_player: bool) -> None:
        thought = await draft.thought
        brief, self.turn.why = thought.brief, draft.why
        self._mark("decided_ms")
        if not brief.line:
            return
        if from_player:
            self.phase, self._line = Phase.ACTING, thought.line
            self._actor.mind.wait_for(Pending())  # This line is the answer, however its turn ends.
            self._acting = Acting(self._actor.mind, self._actor.services.callbacks, draft.why, self._announce)
            brief = await self._acting.act(thought.proposals, draft.view.pending, brief)
        self.phase, writing = Phase.SPEAKING, draft.write(brief)
        while (piece := await writing.pieces) is not None:
            if isinstance(piece, Mark):
                delivery.mark(piece)
            else:
                self._mark("first_word_ms")
                delivery.feed(piece, whole=writing.is_checked)
            await Checkpoint()
        await delivery.finish()

    async def _view(self) -> View:
        view = self._actor.mind.view()
        await Checkpoint()
        return view

    @property
    def ended(self) -> bool:
        return self.phase is Phase.ENDED

    @property
    def committed(self) -> bool:
        """Whether something of the answer has reached the player or the game."""
        return bool(self.turn.reply or (self._acting and self._acting.ran))

    def start(self, steps: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """From the next frame on, as the game may be outside one."""

        async def whole() -> None:
            await steps()
            self._end()

        self._task = Task(whole(), self.on_failure)
        self._actor.services.callbacks.post(self._task.resume)

    def new_hearing(self) -> Hearing:
        mind = self._actor.mind
        self._layout = self._actor.stages._current  # Hands-free, this turn was made long before the player spoke.
        self.hearing = Hearing(self._layout, self, AsrOptions(language=mind.language.code, hotwords=mind.hints()))
        return self.hearing

    def release(self, *, by_key: bool = True) -> None:
        self.started = self._actor.services.now()
        if self.hearing:
            self.hearing.release(by_key=by_key)

    def cancel(self) -> None:
        if not self.ended:
            self.cancelled = True
            self._end(by_game=True)

    def on_failure(self, error: Error | None) -> None:
        if not self.ended:
            self.error = None if isinstance(error, Stopped) else error
            self.cancelled = self.error is None
            self._end()

    def on_hint(self, hint: Error) -> None:
        # The turn does not fail: a headset with a noise gate sounds the same when nothing is said.
        self._emit("error", str(hint), error=hint)

    def on_words(self, text: str) -> None:
        self.turn.reply += text
        self._emit("text", text)

    def on_sound(self, clip: Clip) -> None:
        self._mark("first_sound_ms", clip.start)
        self._emit("speech", "".join(word.text for word in clip.words), audio=clip.audio, visemes=tuple(clip.visemes))

    def _draft_for(self, line: str, view: View) -> Draft:
        if not self._draft or (self._draft.heard, self._draft.view) != (line, view):
            self._drop_draft()
            self._draft = Draft(self._actor, self._layout, line, view, self.priority, from_player=True)
            if self.ended:  # By a stage of the game's that ran at once.
                self._draft.cancel()
        return self._draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self._draft = None

    def _announce(self, call: Call) -> None:
        history = self._actor.mind.history
        if history and history[-1] is self._remembered:  # The action ended its own turn, before it had a result.
            history[-1] = self._exchange()
        self._emit("action", call.result, name=call.name, arguments=call.arguments, refused=call.refused)

    def _emit(self, kind: str, text: str, **fields: Any) -> None:
        self._emit_event(Event(kind, text, turn=self.turn, **fields))

    def _mark(self, name: str, at: float | None = None) -> None:
        self.turn.timings.setdefault(name, ((at or self._actor.services.now()) - self.started) * 1000)

    def _end(self, *, by_game: bool = False) -> None:
        if self.ended:
            return
        self.phase = Phase.ENDED
        parts: tuple[Cancellable | None, ...] = self._task, self.hearing, self._draft, self._delivery
        for part in filter(None, parts):
            part.cancel()
        if self.committed and (not self.error or (self._acting and self._acting.ran)):
            self._remember()
        self._on_end(self, by_game)

    def _remember(self) -> None:
        """A question only waits for its answer if the player got it, and nothing was said after it."""
        actor, writing = self._actor, self._draft and self._draft.writing
        actor.prompts.forget(writing.forgotten if writing else 0)
        self._remembered = self._exchange()
        actor.mind.remember(self._remembered)
        asked = self._delivery and self._delivery.has_asked(self.turn.reply)
        actor.mind.wait_for(self._acting.pending if self._acting and asked else Pending())

    def _exchange(self) -> Exchange:
        calls = tuple((proposal, call.result) for proposal, call in self._acting.ran) if self._acting else ()
        return Exchange(self._line, self.turn.reply, calls)
