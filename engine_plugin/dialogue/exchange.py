"""Drives one turn from the player's voice to the end of the reply. Runs on the game's thread."""

from time import perf_counter
from typing import Protocol

from engine_plugin.audio.microphone import Microphone, Recording
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.errors import Error, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Result, State
from engine_plugin.dialogue.draft import Draft
from engine_plugin.dialogue.mind import TURN_PRIORITY, Mind
from engine_plugin.dialogue.speech import Speech
from engine_plugin.dialogue.turn import Turn
from engine_plugin.runtime.events import Event
from engine_plugin.runtime.instance import Instance
from engine_plugin.runtime.job import Job, Stream

_LISTEN = AsrOptions()


class Owner(Protocol):
    """The character whose turn it is."""

    name: str
    _mind: Mind

    def _emit(self, event: Event) -> None: ...

    def _is_next(self, exchange: "Exchange") -> bool: ...

    def _ended(self, exchange: "Exchange", *, later: bool) -> None: ...


class Exchange:
    def __init__(self, owner: Owner) -> None:
        self.turn = Turn(self.cancel)
        self.ended = False
        self.error: Error | None = None
        self.cancelled = False
        self.started = perf_counter()
        """What the timings count from."""
        self._owner = owner
        self._speech = Speech(owner.name)
        self._hearing: Job | None = None
        self._recording: tuple[Microphone, Recording] | None = None
        self._recorded_from = 0.0
        self._committed = ""
        self._last_words: list[str] = []
        self._line: str | None = None
        self._draft: Draft | None = None
        self._answering = False

    def tell(self, text: str) -> None:
        self.turn.heard = self._line = text

    def hear(self, asr: Instance, audio: Audio | AudioFile) -> None:
        self._hearing = asr._open(Job, self._on_transcript, {"audio": audio}, _LISTEN, TURN_PRIORITY)

    def listen(self, asr: Instance, microphone: Microphone) -> None:
        self._hearing = job = asr._open(Stream, self._on_transcript, {}, _LISTEN, TURN_PRIORITY)
        recording = microphone._record(self)
        self._recording = microphone, recording
        job._link.send(job, "follow", recording.start)

    def release(self) -> None:
        self.started = perf_counter()
        if self._recording:
            self._recording[1].stop()

    def advance(self) -> None:
        """Start the reply, if the player's line is known and the turns before this one are over."""
        if self._line is None or self._answering or self.ended or not self._owner._is_next(self):
            return
        if not self._line:
            self._end()
            return
        self._answering = True
        self._draft_for(self._line).adopt(self._on_reply)

    def cancel(self) -> None:
        if not self.ended:
            self.cancelled = True
            self._end(later=True)

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        assert self._hearing and self._recording
        self._hearing._link.send(self._hearing, "stop", end)
        self._recorded_from = at - (end - self._recording[1].start) / SPEECH_RATE
        if hint and not self.ended:
            # The turn does not fail: a headset with a noise gate sounds the same when nothing is said.
            self._owner._emit(Event("error", str(hint), error=hint, turn=self.turn))

    def on_failure(self, error: Error | None) -> None:
        if not self.ended:
            self.error, self.cancelled = error, error is None
            self._end()

    def _on_transcript(self, result: Result) -> None:
        if self.ended:
            return
        if result.state is State.DONE:
            self._on_line(result.outputs["text"], result.outputs["speech_end_s"])
        elif result.state.terminal:
            self.on_failure(result.error)
        else:
            text = self._committed + result.outputs["text"]
            if result.state is State.PENDING:
                self._committed = text
            if self._recording:
                self._work_ahead(text, result.outputs["paused"])
                if text != self.turn.heard:
                    self.turn.heard = text
                    self._owner._emit(Event("heard", text, final=False, turn=self.turn))

    def _work_ahead(self, text: str, paused: bool) -> None:
        """Use the time while the key is still down. None of this is shown unless the line stands."""
        if not self._owner._is_next(self) or not self._owner._mind.available:
            return
        if paused and text:
            self._draft_for(text)
            return
        self._drop_draft()
        # Words that two guesses in a row agree on seldom change again.
        words, stable = text.split(), []
        for word, before in zip(words, self._last_words, strict=False):
            if word != before:
                break
            stable.append(word)
        self._last_words = words
        if stable:
            self._owner._mind.prepare(" ".join(stable))

    def _on_line(self, text: str, speech_end_s: float) -> None:
        if self._recording and text:
            self._mark("speech_end_ms", self._recorded_from + speech_end_s)
        self._mark("transcript_ms", perf_counter())
        self.turn.heard = self._line = text
        if text:
            self._owner._emit(Event("heard", text, turn=self.turn))
        self.advance()

    def _on_reply(self, result: Result) -> None:
        if self.ended:
            return
        if result.state is State.PENDING or result.state is State.DONE:
            last = result.state is State.DONE
            if said := self._speech.feed("" if last else result.outputs["text"], last=last):
                if not self.turn.reply:
                    self._mark("first_word_ms", perf_counter())
                self.turn.reply += said
                self._owner._emit(Event("text", said, turn=self.turn))
            if not self.ended and (last or self._speech.ended):
                self._end(dropped=result.outputs.get("dropped", 0))
        else:
            self.on_failure(result.error)

    def _draft_for(self, line: str) -> Draft:
        if not self._draft or self._draft.heard != line:
            self._drop_draft()
            self._draft = Draft(self._owner._mind, line)
        return self._draft

    def _drop_draft(self) -> None:
        if self._draft:
            self._draft.cancel()
            self._draft = None

    def _mark(self, stage: str, at: float) -> None:
        self.turn.timings[stage] = (at - self.started) * 1000

    def _end(self, *, dropped: int = 0, later: bool = False) -> None:
        self.ended = True
        self._drop_draft()
        if self._hearing:
            self._hearing.cancel()
        if self._recording:
            self._recording[0]._discard(self._recording[1])
        if self.turn.reply and not self.error:
            self._owner._mind.remember(self.turn.heard, self.turn.reply, dropped)
        self._owner._ended(self, later=later)
