"""The first half of a turn: from the player's voice to their line. Runs on the game's thread."""

from typing import Protocol

from engine_plugin.audio.intake import POST_ROLL_S, Recording
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.errors import Error, InputError, MicrophoneError
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Result, State
from engine_plugin.dialogue.stage import TURN_PRIORITY, Stage
from engine_plugin.runtime.instance import Instance
from engine_plugin.runtime.job import Job, Stream


class Listener(Protocol):
    def on_partial(self, text: str, paused: bool) -> None: ...

    def on_line(self, text: str, speech_end: float | None) -> None: ...

    def on_hint(self, hint: MicrophoneError) -> None: ...

    def on_failure(self, error: Error | None) -> None: ...


class Hearing:
    def __init__(self, stage: Stage, listener: Listener, options: AsrOptions) -> None:
        self._asr, self._stage, self._listener, self._options = asr_of(stage), stage, listener, options
        self._job: Job | None = None
        self.recording: Recording | None = None
        self._recorded_from = 0.0
        self._committed = ""
        self.on_failure = listener.on_failure

    def hear(self, audio: Audio | AudioFile) -> None:
        self._job = self._asr._open(Job, self._on_transcript, {"audio": audio}, self._options, TURN_PRIORITY)

    def listen(self, since: int | None, *, again: bool) -> None:
        self._job = job = self._asr._open(Stream, self._on_transcript, {}, self._options, TURN_PRIORITY)
        self.recording = self._stage.audio.intake.record(self, since, again=again)
        job._link.send(job, "follow", self.recording.start)

    def release(self, *, by_key: bool) -> None:
        if self.recording:
            self.recording.stop(POST_ROLL_S if by_key else 0.0)

    def cancel(self) -> None:
        job, self._job = self._job, None
        if job:
            job.cancel()
        if self.recording:
            self._stage.audio.intake.discard(self.recording)

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        if self._job and self.recording:
            self._job._link.send(self._job, "stop", end)
            self._recorded_from = at - (end - self.recording.start) / SPEECH_RATE
            if hint:
                self._listener.on_hint(hint)

    def _on_transcript(self, result: Result) -> None:
        if not self._job:
            return
        if result.state is State.DONE:
            text, speech_end = result.outputs["text"], self._recorded_from + result.outputs["speech_end_s"]
            if self.recording and self._stage.aloud.echoed(text, self._recorded_from, speech_end):
                text = ""
            self._listener.on_line(text, speech_end if self.recording and text else None)
        elif result.state.terminal:
            self.on_failure(result.error)
        else:
            text = self._committed + result.outputs["text"]
            if result.state is State.PENDING:
                self._committed = text
            if self.recording:
                self._listener.on_partial(text, result.outputs["paused"])


def asr_of(stage: Stage) -> Instance:
    if not stage.asr:
        raise InputError("This engine was made with asr=None, so it cannot hear. Use tell(), or name a model.")
    return stage.asr
