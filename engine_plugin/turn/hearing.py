"""From the player's voice to their line."""

from typing import NamedTuple, Protocol

from engine_plugin.audio.game.input import POST_ROLL_S, MicrophoneRecording
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.errors import Error, InputError, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import State, Values
from engine_plugin.graph.execution.calling import StreamedInput
from engine_plugin.turn.layout import StageLayout
from engine_plugin.turn.tasks import AwaitableJob


class Transcript(NamedTuple):
    text: str
    final: bool
    paused: bool = False
    speech_end: float | None = None


class TranscriptionListener(Protocol):
    def on_hint(self, hint: Error) -> None: ...

    def on_failure(self, error: Error | None) -> None: ...


class Transcription:
    def __init__(self, layout: StageLayout, listener: TranscriptionListener, options: AsrOptions) -> None:
        self._layout, self._services, self._options = layout, layout.services, options
        self._streams = layout.streams
        self._work = AwaitableJob()
        self._chunks: StreamedInput | None = None
        self.recording: MicrophoneRecording | None = None
        self._recorded_from = self._recorded_to = 0.0
        self._committed = ""
        self._again: Transcript | None = None
        self._cancelled = False
        self.on_failure, self._on_hint = listener.on_failure, listener.on_hint

    def hear(self, audio: Audio | AudioFile | StreamedInput) -> None:
        self._work.begin(self._layout.hear(audio, self._options))

    def listen(self, since: int | None, *, again: bool) -> None:
        if self._streams:
            self._chunks = StreamedInput()
            self.hear(self._chunks)
        self.recording = self._services.audio.input.record(self, since, again=again)
        if self._chunks:
            self._chunks.send("follow", self.recording.start)

    async def next(self) -> Transcript:
        """Guesses come only while the microphone is recording."""
        if again := self._again:
            self._again = None
            return again
        while (result := await self._work.next()).state is not State.DONE:
            if "text" in result.outputs:
                text = self._committed + result.outputs["text"]
                if result.state is State.PENDING:
                    self._committed = text
                if self.recording:
                    return Transcript(text, final=False, paused=result.outputs.get("paused", False))
        return self._line(result.outputs)

    def may_be_echo(self, guess: str) -> bool:
        """Whether a character has said those words since the recording began."""
        services, now = self._services, self._services.now()
        recorded = services.audio.input.ring.written - self.recording.start if self.recording else 0
        return services.echo_filter.echoed(guess, now - recorded / SPEECH_RATE, now)

    def put_back(self, heard: Transcript) -> None:
        self._again = heard

    def release(self, *, by_key: bool) -> None:
        if self.recording:
            self.recording.stop(POST_ROLL_S if by_key else 0.0)

    def cancel(self) -> None:
        self._cancelled = True
        self._work.cancel()
        if self.recording:
            self._services.audio.input.discard(self.recording)

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        if self._cancelled or not self.recording:
            return
        self._recorded_from, self._recorded_to = at - (end - self.recording.start) / SPEECH_RATE, at
        if self._chunks:
            self._chunks.send("stop", end)
        else:
            self.hear(Audio(self._services.audio.input.ring.read(self.recording.start, end), SPEECH_RATE))
        if hint:
            self._on_hint(hint)

    def _line(self, outputs: Values) -> Transcript:
        if not isinstance(text := outputs["text"] or "", str):
            raise InputError(f"The hear stage must give text, not {type(text).__name__}.")
        known = outputs.get("speech_end_s") is not None
        speech_end = self._recorded_from + outputs["speech_end_s"] if known else self._recorded_to
        if self.recording and self._services.echo_filter.echoed(text, self._recorded_from, speech_end):
            text = ""
        return Transcript(text, final=True, speech_end=speech_end if self.recording and text and known else None)
