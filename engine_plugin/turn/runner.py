"""A turn, from top to bottom."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from engine_plugin.characters.agent import PendingCalls, Snapshot
from engine_plugin.characters.triggers import OpenQuestion
from engine_plugin.core import checks
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error
from engine_plugin.core.events import Event
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Cancellable
from engine_plugin.core.situation import LIKELY, WORTH_ASKING, Exchange
from engine_plugin.turn import turn_taking
from engine_plugin.turn.acting import ActionExecutor
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.draft import Decision, Draft, unprompted
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.hearing import Transcription
from engine_plugin.turn.output import Mark, ReplyOutput
from engine_plugin.turn.tasks import CancelPoint, FrameTask, Inbox, Stopped, next_frame
from engine_plugin.turn.timeline import Timeline
from engine_plugin.turn.triggering import TriggerWatch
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


class TurnOwner(Protocol):
    """The queue of a character or a group."""

    context: NpcContext

    def hints(self) -> list[str]: ...

    async def answerer(self, line: str, priority: int) -> NpcContext: ...

    def assign(self, runner: "TurnRunner", context: NpcContext) -> None: ...

    def emit(self, event: Event) -> None: ...

    def on_end(self, runner: "TurnRunner", by_game: bool) -> None:
        """With `by_game` the game has cancelled it, and may be outside a frame."""


class TurnRunner:
    """The game's own code may cancel it at any point. All of its ways to end lead through `_end`."""

    def __init__(self, owner: TurnOwner, priority: int) -> None:
        self.context = context = owner.context
        """Of whoever answers, or in a group is expected to."""
        self.number = 0
        """Its place among the turns of its room."""
        self.question: OpenQuestion | None = None
        """The game's, if it is to ask one."""
        self.remembered: Exchange | None = None
        self._waiters: list[Callable[[], object]] = []
        self.turn, self.priority, self.phase = Turn(self.cancel, self._waiters), priority, Phase.NEW
        self.error: Error | None = None
        self.cancelled = self.is_next = False
        self.started = context.services.now()
        """What the timings count from."""
        self.timeline = Timeline(context.services.now)
        self._quiet_since: float | None = None
        """Hands-free, when the player fell silent."""
        self.hearing: Transcription | None = None
        self.go: Inbox[None] = Inbox()
        """Gets an item when the turns before this one are over."""
        self.then: Callable[[Turn], None] | None = None
        """Called after the "done" event."""
        self._owner, self._layout = owner, context.layout
        self._task: FrameTask | None = None
        self._draft: Draft | None = None
        self._acting: ActionExecutor | None = None
        self._output: ReplyOutput | None = None
        self._triggers: TriggerWatch | None = None
        self._answered = self._is_scripted = False
        """The line has answered the game's question, and the game has then given the character its next words."""
        self._line = ""
        """The player's line as the model got it, which is what the history keeps."""

    async def answer(self, line: str | Transcription) -> None:
        if isinstance(line, Transcription):
            line = await self._hear(line)
        await self._wait_for_turn()
        if line:
            self._take(await self._owner.answerer(line, self.priority))
            self._owner.assign(self, self.context)
            await CancelPoint()
            output = self._new_output()
            await self._reply(self._draft_for(line, await self._view()), output, from_player=True)

    async def remark(self, cue: str, said: str) -> None:
        """Answer `cue`, which is not the player's and so can ask for no action, without repeating `said`."""
        await self._wait_for_turn()
        output, view = self._new_output(), unprompted(await self._view(), said)
        self._draft = Draft(self.context, self._layout, cue, view, self.priority, self.timeline, from_player=False)
        await self._reply(self._draft, output, from_player=False)

    async def say(self, text: str) -> None:
        await self._wait_for_turn()
        self.phase, output = Phase.SPEAKING, self._new_output()
        output.feed(text, whole=True)
        await output.finish()

    async def play(self, recording: Audio | AudioFile, text: str) -> None:
        await self._wait_for_turn()
        self.phase, output = Phase.SPEAKING, self._new_output()
        output.play(recording, text)
        await output.finish()

    async def _hear(self, hearing: Transcription) -> str:
        self.phase = Phase.HEARING
        while not (heard := await hearing.next()).final:
            await self._work_ahead(heard.text, paused=heard.paused)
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

    async def _work_ahead(self, text: str, *, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        context = self.context
        if not (context.drafts and self.is_next and context.warmer.is_free and not self._layout.metered):
            return
        if paused and text:
            self._take(await self._owner.answerer(text, self.priority))
            if self.context.drafts and not self._layout.metered:
                self._draft_for(text, await self._view())
            return
        self._drop_draft()
        if (stable := text.rpartition(" ")[0]) and self._layout.plain_prompt:  # Its last word may be cut off.
            context.warmer.prepare(stable)

    async def _wait_for_turn(self) -> None:
        self.phase = Phase.WAITING
        await self.go
        self.phase = Phase.THINKING

    async def _reply(self, draft: Draft, output: ReplyOutput, *, from_player: bool) -> None:
        thought = await draft.thought
        brief, self.turn.why = thought.brief, draft.why
        self._mark("decided_ms")
        if not brief.line:
            return
        if from_player:
            await self._let_the_player_finish(thought)
            brief = await self._act(draft, thought)
        self.phase, writing = Phase.SPEAKING, None if self._is_scripted else draft.write(brief)
        if from_player and self.context.agent.triggers:
            self._triggers = TriggerWatch(self.context, self._line, draft.why)
            self._triggers.start(self.priority - 1)  # Behind the reply.
        while writing and (piece := await writing.pieces) is not None:
            if isinstance(piece, Mark):
                output.mark(piece)
            else:
                self._mark("first_word_ms")
                output.feed(piece, whole=writing.is_checked)
            await CancelPoint()
        await output.finish()
        if self._triggers:
            await self._triggers.finished

    async def _let_the_player_finish(self, thought: Decision) -> None:
        """If they go on meanwhile, this turn gives way to one for the whole line."""
        if self._quiet_since is not None:
            acts = thought.choice is not None or any(call.confidence >= WORTH_ASKING for call in thought.proposals)
            unfinished = turn_taking.breaks_off(self.turn.heard, self.context.agent.language)
            wait_s = turn_taking.AFTER_HALF_A_LINE_S if unfinished else turn_taking.TO_ACT_S if acts else 0.0
            while self.context.services.now() < self._quiet_since + wait_s:
                await next_frame(self.context.services.callbacks)

    async def _act(self, draft: Draft, thought: Decision) -> Brief:
        """Run the game's functions that the line calls for. Returns what the reply then has to say."""
        agent, brief, result = self.context.agent, thought.brief, ""
        self.phase, self._line = Phase.ACTING, thought.line
        agent.wait_for(PendingCalls())  # This line is the answer, however its turn ends.
        if (question := agent.question) and question is draft.view.question:
            agent.question, draft.why.answer = None, thought.choice
            self._answered, scripted = thought.choice is not None, self.context.scripted
            result = self._settle(question, thought.choice)
            self._is_scripted = self._answered and self.context.scripted > scripted
            await CancelPoint()
        self._acting = ActionExecutor(agent, self.context.services.callbacks, draft.why, self._announce)
        brief = await self._acting.act(thought.proposals, draft.view.pending, brief)
        if self._acting.ran or question:
            done = (result,) if result and self._answered else brief.done
            brief = dataclasses.replace(brief, state=agent.read_state(), done=done)
            draft.why.state = dict(brief.state)
            await CancelPoint()
        return brief

    def _settle(self, question: OpenQuestion, choice: str | None) -> str:
        value, callbacks = None if choice is None else question.choices[choice], self.context.services.callbacks
        result = callbacks.call(question.on_answer, value) if question.on_answer else None
        self.emit("answer", choice or "", name=question.text)
        return checks.text("", result) if isinstance(result, str) else ""

    def _take(self, context: NpcContext) -> None:
        if context is not self.context:
            self.context, self._layout = context, context.layout

    def _new_output(self) -> ReplyOutput:
        self._output = ReplyOutput(self.context, self._layout, self, self.priority, self.timeline)
        return self._output

    async def _view(self) -> Snapshot:
        while self.context.agent.world.reading:
            await next_frame(self.context.services.callbacks)
        view = self.context.agent.view()
        await CancelPoint()
        return view

    @property
    def ended(self) -> bool:
        return self.phase is Phase.ENDED

    @property
    def committed(self) -> bool:
        """Whether something of the answer has reached the player or the game."""
        return bool(self.turn.reply) or self._has_acted

    @property
    def _has_acted(self) -> bool:
        triggered = any(odds >= LIKELY for odds in self.turn.why.triggers.values())
        return self._answered or triggered or bool(self._acting and self._acting.ran)

    @property
    def exchange(self) -> Exchange:
        """So far."""
        calls = tuple((proposal, call.result) for proposal, call in self._acting.ran) if self._acting else ()
        return Exchange(self._line, self.turn.reply, calls)

    @property
    def pending(self) -> PendingCalls:
        """Calls only wait for an answer if the player has got their question."""
        asked = self._output and self._output.has_asked(self.turn.reply)
        return self._acting.pending if self._acting and asked else PendingCalls()

    def start(self, steps: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """From the next frame on, as the game may be outside one."""

        async def whole() -> None:
            await steps()
            self._end()

        self._task = FrameTask(whole(), self.on_failure)
        self.context.services.callbacks.post(self._task.resume)

    def new_hearing(self) -> Transcription:
        self.context = self._owner.context
        self._layout = self.context.layout  # Hands-free, this turn was made long before the player spoke.
        options = AsrOptions(language=self.context.agent.language.code, hotwords=f"{', '.join(self._owner.hints())}.")
        self.hearing = Transcription(self._layout, self, options)
        return self.hearing

    def release(self, *, by_key: bool = True) -> None:
        self.started = self.context.services.now()
        self._quiet_since = None if by_key else self.started - self.context.services.audio.input.end_of_turn_s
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
        if not self._draft or (self._draft.context, self._draft.heard, self._draft.view) != (self.context, line, view):
            self._drop_draft()
            self._draft = Draft(self.context, self._layout, line, view, self.priority, self.timeline, from_player=True)
            if self.ended:  # By a stage of the game's that ran at once.
                self._draft.cancel()
        return self._draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self.timeline.discard(self._draft.began)
            self._draft = None

    def _announce(self, call: ActionCall) -> None:
        history = self.context.agent.history
        if history and history[-1] is self.remembered:  # The action ended its own turn, before it had a result.
            history[-1] = self.remembered = self.exchange
        self.emit("action", call.result, name=call.name, arguments=call.arguments, refused=call.refused)

    def emit(self, kind: str, text: str, **fields: Any) -> None:
        self.wake()
        self._owner.emit(Event(kind, text, turn=self.turn, **fields))

    def _mark(self, name: str, at: float | None = None) -> None:
        self.turn.timings.setdefault(name, ((at or self.context.services.now()) - self.started) * 1000)

    def _end(self, *, by_game: bool = False) -> None:
        if self.ended:
            return
        self.phase = Phase.ENDED
        parts: tuple[Cancellable | None, ...] = self._task, self.hearing, self._draft, self._output, self._triggers
        for part in filter(None, parts):
            part.cancel()
        if self.committed and (not self.error or self._has_acted):
            self._remember()
        if self.question:
            self._pose(self.question)
        self._owner.on_end(self, by_game)

    def _remember(self) -> None:
        context, writing = self.context, self._draft and self._draft.writing
        context.prompts.forget(writing.forgotten if writing else 0)
        self.remembered = self.exchange
        context.agent.memory.remember(self.remembered)
        if context.agent.memory.trim():
            context.summariser.cancel()
            context.prompts.reset()
        context.agent.wait_for(self.pending)

    def _pose(self, question: OpenQuestion) -> None:
        """It replaces any that was open. If the player got none of it, it is over itself."""
        agent = self.context.agent
        agent.question, over = (question, agent.question) if self.remembered else (agent.question, question)
        loads = self.context.loads
        if over:
            self.context.services.callbacks.post(lambda: self.context.loads == loads and self._settle(over, None))
