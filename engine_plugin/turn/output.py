"""From the reply as it is written to what the player reads and hears."""

import enum
from typing import Protocol

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.clauses import SentenceSplitter, first_clause
from engine_plugin.core.clip import Clip, Word
from engine_plugin.core.errors import Error, InputError
from engine_plugin.core.options import TtsOptions
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.layout import StageLayout
from engine_plugin.turn.playback import PlaybackListener, SpeechPlayback
from engine_plugin.turn.tasks import CancelPoint, FrameTask, Inbox, Stopped
from engine_plugin.turn.timeline import Timeline

_IN_STEP_S = 0.02
_TIMINGS = "words", "visemes", "mouth"


class Mark(enum.Enum):
    QUESTION = enum.auto()
    """What follows is the question that some calls wait on."""


class OutputListener(PlaybackListener, Protocol):
    def on_failure(self, error: Error | None) -> None: ...


class ReplyOutput:
    """It speaks one sentence while the next is being written, so it is a task of its own."""

    def __init__(
        self, context: NpcContext, layout: StageLayout, listener: OutputListener, priority: int, timeline: Timeline
    ) -> None:
        self._services, self._layout, self._listener, self._priority = context.services, layout, listener, priority
        self._voice, self._channel, self._filters = context.voice, context.channel, context.channel.filters
        self._playback = SpeechPlayback(context.services, context.voice, context.channel, listener)
        self._voiced = bool(context.voice.model) or layout.has_own_voice
        self._clauses = SentenceSplitter()
        self._pieces: Inbox[str | Mark | tuple[Audio | AudioFile, str] | None] = Inbox()
        self._finished: Inbox[None] = Inbox()
        self._mute, self._timeline = False, timeline
        self._length = 0
        """Of the reply so far, as filters and stages have left it."""
        self._question_at: int | None = None
        self._task = FrameTask(self._run(), listener.on_failure)
        self._task.resume()

    def feed(self, text: str, *, whole: bool) -> None:
        """`whole` says that the text ends with the end of a sentence."""
        by_sentence = self._voiced or self._filters or self._layout.rewords
        for piece in list(self._clauses.sentences(text, last=whole)) if by_sentence else [text]:
            self._pieces.put(piece)

    def mark(self, mark: Mark) -> None:
        self.feed("", whole=True)
        self._pieces.put(mark)

    def has_asked(self, shown: str) -> bool:
        """Whether `shown`, the reply as far as the player got it, holds most of the question."""
        return self._question_at is not None and len(shown) > (self._question_at + self._length) / 2

    def play(self, recording: Audio | AudioFile, text: str) -> None:
        self._pieces.put((recording, text))

    async def finish(self) -> None:
        """Returns when the last sound has ended."""
        self.feed("", whole=True)
        self._pieces.put(None)
        await self._finished

    def cancel(self) -> None:
        self._task.cancel()
        self._playback.stop()

    async def _run(self) -> None:
        while (piece := await self._pieces) is not None:
            if isinstance(piece, tuple):
                self._playback.add(await self._analysed(*piece))
            elif isinstance(piece, Mark):
                self._question_at = self._length
            elif text := await self._final(piece):
                await self._deliver(text)
            await CancelPoint()
        self._playback.when_finished(lambda: self._finished.put(None))

    async def _final(self, sentence: str) -> str:
        """A filter that raises, or returns anything but text, drops the sentence."""
        if self._layout.rewords and sentence:
            sentence = (await self._layout.reword(sentence, self._priority).outputs())["text"]
        text = sentence.strip() if self._filters else sentence
        for function in self._filters:
            result = self._services.callbacks.call(function, text) if text else None
            text = checks.text("", result).strip() if isinstance(result, str) else ""
            await CancelPoint()
        if self._filters and text:
            text = " " * (sentence[0].isspace() or text.isascii()) + text
        return text if self._length else text.lstrip()

    async def _deliver(self, text: str) -> None:
        """A whole sentence sounds best. Only if nothing is playing does its first clause go ahead alone."""
        self._length += len(text)
        if not self._voiced:
            self._listener.on_words(text)
            return
        cut = 0 if self._playback.seconds_left else first_clause(text)
        for piece in filter(None, (text[:cut], text[cut:])):
            self._playback.add(await self._spoken(piece))
            await CancelPoint()

    async def _spoken(self, text: str) -> Clip:
        """If the voice fails, the line still reaches the player, as text."""
        tts = self._channel.tts
        if self._mute or not (self._layout.has_own_voice or (tts and not tts.closed)):
            return _silent(text)
        try:
            options = TtsOptions(speed=self._voice.speed, pieces=False)
            with self._timeline.span("speak"):
                audio, own = await self._layout.speak(tts, text, options, self._priority)
            if not isinstance(audio, Audio):
                raise InputError(f"The speak stage must give an Audio, not {type(audio).__name__}.")
        except Error as error:
            self._mute = True
            if not isinstance(error, Stopped):
                self._services.events.report(error)
            return _silent(text)
        # The voice's own timings hold unless a later stage has changed the length. Otherwise the sound gives them.
        timed = all(own.get(name) is not None for name in ("audio", *_TIMINGS))
        if timed and abs(audio.seconds - own["audio"].seconds) < _IN_STEP_S:
            return Clip(audio, *(own[name] for name in _TIMINGS))
        return await self._analysed(audio, text) if audio.seconds else _silent(text)

    async def _analysed(self, audio: Audio | AudioFile, text: str) -> Clip:
        clip: Inbox[Clip] = Inbox()
        self._services.audio.output.analyse(audio, text, clip.put)
        return await clip


def _silent(text: str) -> Clip:
    return Clip(Audio(np.zeros(0), SPEECH_RATE), [Word(text, 0.0)], [], visemes.mouth([]))
