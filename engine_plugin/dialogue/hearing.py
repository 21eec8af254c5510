"""The first half of a turn: from the player's voice to their line. Runs on the game's thread."""

from typing import Protocol

from engine_plugin.audio.intake import POST_ROLL_S, Recording
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.errors import Error, InputError, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.dialogue.shared import TURN_PRIORITY
from engine_plugin.dialogue.stages import Layout
from engine_plugin.graph.calling import Chunks
from engine_plugin.graph.sites import Driven


class Listener(Protocol):
    def on_partial(self, text: str, paused: bool) -> None: ...

    def on_line(self, text: str, speech_end: float | None) -> None: ...

    def on_hint(self, hint: MicrophoneError) -> None: ...

    def on_failure(self, error: Error | None) -> None: ...


class Hearing:
    def __init__(self, layout: Layout, listener: Listener, options: AsrOptions) -> None:
        self._layout, self._shared, self._listener, self._options = layout, layout.shared, listener, options
        self._part = layout.hearing()
        self._run: Driven | None = None
        self._chunks: Chunks | None = None
        self.recording: Recording | None = None
        self._recorded_from = self._recorded_to = 0.0
        self._committed = ""
        self._cancelled = False
        self.on_failure = listener.on_failure

    def hear(self, audio: Audio | AudioFile | Chunks) -> None:
        self._run = self._layout.start(self._part, [audio, self._options], TURN_PRIORITY, self._on_transcript)
        self._run.proceed(tell=False)  # The game may be outside a frame, where no handler is to run.

    def listen(self, since: int | None, *, again: bool) -> None:
        if self._layout.streams:
            self._chunks = Chunks()
            self.hear(self._chunks)
        else:  # The engine only watches the microphone while something is unfinished, and no job is yet.
            self._shared.places.pool.unfinished.add(-id(self))
        self.recording = self._shared.audio.intake.record(self, since, again=again)
        if self._chunks:
            self._chunks.send("follow", self.recording.start)

    def release(self, *, by_key: bool) -> None:
        if self.recording:
            self.recording.stop(POST_ROLL_S if by_key else 0.0)

    def cancel(self) -> None:
        self._cancelled = True
        self._shared.places.pool.unfinished.discard(-id(self))
        if self._run:
            self._run.cancel()
        if self.recording:
            self._shared.audio.intake.discard(self.recording)

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        if self._cancelled or not self.recording:
            return
        self._recorded_from, self._recorded_to = at - (end - self.recording.start) / SPEECH_RATE, at
        if self._chunks:
            self._chunks.send("stop", end)
        else:
            self.hear(Audio(self._shared.audio.intake.ring.read(self.recording.start, end), SPEECH_RATE))
        if hint:
            self._listener.on_hint(hint)

    def _on_transcript(self, result: Result) -> None:
        if result.state is State.DONE:
            self._on_line(result.outputs["value"])
        elif result.state.terminal:
            self.on_failure(result.error)
        elif "text" in result.outputs:
            text = self._committed + result.outputs["text"]
            if result.state is State.PENDING:
                self._committed = text
            if self.recording:
                self._listener.on_partial(text, result.outputs.get("paused", False))

    def _on_line(self, outputs: Values) -> None:
        if not isinstance(text := outputs["text"] or "", str):
            self.on_failure(InputError(f"The hear stage must give text, not {type(text).__name__}."))
            return
        known = outputs["speech_end_s"] is not None
        speech_end = self._recorded_from + outputs["speech_end_s"] if known else self._recorded_to
        if self.recording and self._shared.aloud.echoed(text, self._recorded_from, speech_end):
            text = ""
        self._listener.on_line(text, speech_end if self.recording and text and known else None)
