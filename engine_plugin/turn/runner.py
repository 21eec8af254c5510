"""A turn, from top to bottom."""

import contextlib
import enum
import itertools
from collections.abc import Callable, Coroutine
from typing import Any

from engine_plugin.characters.agent import PendingCalls, Snapshot
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error
from engine_plugin.core.events import Event
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Cancellable
from engine_plugin.core.situation import Exchange
from engine_plugin.turn.acting import ActionExecutor
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.draft import Draft, unprompted
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.hearing import Transcription
from engine_plugin.turn.output import Mark, ReplyOutput
from engine_plugin.turn.tasks import CancelPoint, FrameTask, Inbox, Stopped
from engine_plugin.turn.why import ActionCall


class Phase(enum.Enum):
    NEW = enum.auto()
    HEARING = enum.auto()
    WAITING = enum.auto()
    """For the character's earlier turns."""
    THINKING = enum.auto()
    ACTING = enum.auto()
    SPEAKING = enum.auto()
    ENDED = enum.auto()


class TurnRunner:
    """The game's own code may cancel it at any point. All of its ways to end lead through `_end`."""

    def __init__(
        self,
        context: NpcContext,
        emit: Callable[[Event], None],
        on_end: Callable[["TurnRunner", bool], None],
        priority: int,
    ) -> None:
        """`on_end` is also told whether the turn was cancelled by the game, which may be outside a frame."""
        self._waiters: list[Callable[[], object]] = []
        self.turn, self.priority, self.phase = Turn(self.cancel, self._waiters), priority, Phase.NEW
        self.error: Error | None = None
        self.cancelled = self.is_next = False
        self.started = context.services.now()
        """What the timings count from."""
        self.hearing: Transcription | None = None
        self.go: Inbox[None] = Inbox()
        """Gets an item when the turns before this one are over."""
        self.then: Callable[[Turn], None] | None = None
        """Called after the "done" event."""
        self._context, self._emit_event, self._on_end, self._layout = context, emit, on_end, context.layout
        self._task: FrameTask | None = None
        self._draft: Draft | None = None
        self._acting: ActionExecutor | None = None
        self._output: ReplyOutput | None = None
        self._remembered: Exchange | None = None
        self._line = ""
        """The player's line as the model got it, which is what the history keeps."""

    async def answer(self, line: str | Transcription) -> None:
        if isinstance(line, Transcription):
            line = await self._hear(line)
        output = await self._wait_for_turn()
        if line:
            draft = self._draft_for(line, await self._view())
            await self._reply(draft, output, from_player=True)

    async def remark(self, cue: str, said: str) -> None:
        """Answer `cue`, which is not the player's and so can ask for no action, without repeating `said`."""
        output = await self._wait_for_turn()
        view = unprompted(await self._view(), said)
        self._draft = Draft(self._context, self._layout, cue, view, self.priority, from_player=False)
        await self._reply(self._draft, output, from_player=False)

    async def say(self, text: str) -> None:
        output = await self._wait_for_turn()
        self.phase = Phase.SPEAKING
        output.feed(text, whole=True)
        await output.finish()

    async def play(self, recording: Audio | AudioFile, text: str) -> None:
        output = await self._wait_for_turn()
        self.phase = Phase.SPEAKING
        output.play(recording, text)
        await output.finish()

    async def _hear(self, hearing: Transcription) -> str:
        self.phase, before = Phase.HEARING, list[str]()
        while not (heard := await hearing.next()).final:
            await self._work_ahead(heard.text, before, paused=heard.paused)
            before = heard.text.split()
            if heard.text != self.turn.heard:
                self.turn.heard = heard.text
                self.emit("heard", heard.text, final=False)
                await CancelPoint()
        if heard.speech_end:
            self._mark("speech_end_ms", heard.speech_end)
        self._mark("transcript_ms")
        self.turn.heard = heard.text
        if heard.text:
            self.emit("heard", heard.text)
            await CancelPoint()
        return heard.text

    async def _work_ahead(self, text: str, before: list[str], *, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        context = self._context
        if not (context.drafts and self.is_next and context.warmer.is_free and not self._layout.metered):
            return
        if paused and text:
            self._draft_for(text, await self._view())
            return
        self._drop_draft()
        # Words that two guesses in a row agree on seldom change again.
        agreed = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(text.split(), before, strict=False))
        if (stable := " ".join(word for word, _ in agreed)) and self._layout.plain_prompt:
            context.warmer.prepare(stable)

    async def _wait_for_turn(self) -> ReplyOutput:
        self.phase = Phase.WAITING
        await self.go
        self.phase = Phase.THINKING
        self._output = ReplyOutput(self._context, self._layout, self, self.priority)
        return self._output

    async def _reply(self, draft: Draft, output: ReplyOutput, *, from_player: bool) -> None:
        thought = await draft.thought
        brief, self.turn.why = thought.brief, draft.why
        self._mark("decided_ms")
        if not brief.line:
            return
        if from_player:
            self.phase, self._line = Phase.ACTING, thought.line
            self._context.agent.wait_for(PendingCalls())  # This line is the answer, however its turn ends.
            self._acting = ActionExecutor(
                self._context.agent, self._context.services.callbacks, draft.why, self._announce
            )
            brief = await self._acting.act(thought.proposals, draft.view.pending, brief)
        self.phase, writing = Phase.SPEAKING, draft.write(brief)
        while (piece := await writing.pieces) is not None:
            if isinstance(piece, Mark):
                output.mark(piece)
            else:
                self._mark("first_word_ms")
                output.feed(piece, whole=writing.is_checked)
            await CancelPoint()
        await output.finish()

    async def _view(self) -> Snapshot:
        view = self._context.agent.view()
        await CancelPoint()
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

        self._task = FrameTask(whole(), self.on_failure)
        self._context.services.callbacks.post(self._task.resume)

    def new_hearing(self) -> Transcription:
        agent = self._context.agent
        self._layout = self._context.layout  # Hands-free, this turn was made long before the player spoke.
        self.hearing = Transcription(
            self._layout, self, AsrOptions(language=agent.language.code, hotwords=agent.hints())
        )
        return self.hearing

    def release(self, *, by_key: bool = True) -> None:
        self.started = self._context.services.now()
        if self.hearing:
            self.hearing.release(by_key=by_key)

    def cancel(self) -> None:
        if not self.ended:
            self.cancelled = True
            self._end(by_game=True)

    def wake(self) -> None:
        """Tell the asyncio tasks that await the turn that it has changed."""
        while self._waiters:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                self._waiters.pop()()

    def on_failure(self, error: Error | None) -> None:
        if not self.ended:
            self.error = None if isinstance(error, Stopped) else error
            self.cancelled = self.error is None
            self._end()

    def on_hint(self, hint: Error) -> None:
        # The turn does not fail: a headset with a noise gate sounds the same when nothing is said.
        self.emit("error", str(hint), error=hint)

    def on_words(self, text: str) -> None:
        self.turn.reply += text
        self.emit("text", text)

    def on_sound(self, clip: Clip) -> None:
        self._mark("first_sound_ms", clip.start)
        self.emit("speech", "".join(word.text for word in clip.words), audio=clip.audio, visemes=tuple(clip.visemes))

    def _draft_for(self, line: str, view: Snapshot) -> Draft:
        if not self._draft or (self._draft.heard, self._draft.view) != (line, view):
            self._drop_draft()
            self._draft = Draft(self._context, self._layout, line, view, self.priority, from_player=True)
            if self.ended:  # By a stage of the game's that ran at once.
                self._draft.cancel()
        return self._draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self._draft = None

    def _announce(self, call: ActionCall) -> None:
        history = self._context.agent.history
        if history and history[-1] is self._remembered:  # The action ended its own turn, before it had a result.
            history[-1] = self._exchange()
        self.emit("action", call.result, name=call.name, arguments=call.arguments, refused=call.refused)

    def emit(self, kind: str, text: str, **fields: Any) -> None:
        self.wake()
        self._emit_event(Event(kind, text, turn=self.turn, **fields))

    def _mark(self, name: str, at: float | None = None) -> None:
        self.turn.timings.setdefault(name, ((at or self._context.services.now()) - self.started) * 1000)

    def _end(self, *, by_game: bool = False) -> None:
        if self.ended:
            return
        self.phase = Phase.ENDED
        parts: tuple[Cancellable | None, ...] = self._task, self.hearing, self._draft, self._output
        for part in filter(None, parts):
            part.cancel()
        if self.committed and (not self.error or (self._acting and self._acting.ran)):
            self._remember()
        self._on_end(self, by_game)

    def _remember(self) -> None:
        """A question only waits for its answer if the player got it, and nothing was said after it."""
        context, writing = self._context, self._draft and self._draft.writing
        context.prompts.forget(writing.forgotten if writing else 0)
        self._remembered = self._exchange()
        context.agent.remember(self._remembered)
        asked = self._output and self._output.has_asked(self.turn.reply)
        context.agent.wait_for(self._acting.pending if self._acting and asked else PendingCalls())

    def _exchange(self) -> Exchange:
        calls = tuple((proposal, call.result) for proposal, call in self._acting.ran) if self._acting else ()
        return Exchange(self._line, self.turn.reply, calls)
