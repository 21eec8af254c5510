"""The second half of a turn: from the reply as it is written to what the player reads and hears."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from engine_plugin.audio import visemes
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE, Audio, AudioFile
from engine_plugin.core.clauses import Clauses, ends_phrase
from engine_plugin.core.clip import Clip, Word
from engine_plugin.core.errors import Error, InputError
from engine_plugin.core.options import TtsOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.dialogue.performance import Audience, Performance
from engine_plugin.dialogue.shared import Shared
from engine_plugin.dialogue.stages import Layout
from engine_plugin.dialogue.voice import Face, Voice
from engine_plugin.graph.sites import Driven

Filter = Callable[[str], str | None]

_LEAST_WORDS = 3  # Fewer would be over before the next piece is ready.
_PATIENCE_S = 0.3  # A fast model finishes its clause within this, and then no phrase need be cut.
_MARGIN_S = 0.25
_IN_STEP_S = 0.02


class Listener(Audience, Protocol):
    def on_delivered(self) -> None: ...

    def on_failure(self, error: Error | None) -> None: ...


class Speaking(Protocol):
    _voice: Voice
    _face: Face
    _shared: Shared
    _filters: Sequence[Filter]


class Delivery:
    """A whole sentence sounds best. Less is only sent to the voice when it would otherwise fall silent."""

    def __init__(
        self, npc: Speaking, layout: Layout, listener: Listener, joiners: frozenset[str], priority: int
    ) -> None:
        self._npc, self._listener, self._joiners, self._priority = npc, listener, joiners, priority
        self._shared, self._filters = npc._shared, tuple(npc._filters)
        self._performance = Performance(npc._shared, npc._voice, npc._face, listener)
        self._layout, self._voiced = layout, bool(npc._voice.model) or layout.has_own_voice
        self._whole_sentences = bool(self._filters) or layout.rewords
        self._clauses = Clauses()
        self._unspoken: deque[str] = deque()
        self._unworded: deque[str] = deque()
        self._job: Driven | None = None
        self._rewording: Driven | None = None
        self._held_since = 0.0
        self._written = self._ticking = self._ended = self._any = self._mute = self._analysing = False

    def feed(self, piece: str, *, last: bool) -> None:
        if self._voiced or self._whole_sentences:
            if not self._clauses.held:
                self._held_since = self._shared.now()
            for sentence in self._clauses.sentences(piece, last=last):
                if self._layout.rewords:
                    self._unworded.append(sentence)
                else:
                    self._pass_on(self._filtered(sentence))
        else:
            self._pass_on(piece)
        self._written = last
        self._advance()

    def open_with(self, words: str) -> None:
        """Whole words that begin the reply. They can be spoken while the model is still reading its prompt."""
        self.feed(words, last=False)
        said = self._clauses.held.split()
        enough = len(said) >= _LEAST_WORDS and ends_phrase(said[-1], self._joiners)
        if self._voiced and not self._whole_sentences and enough:
            self._pass_on(self._clauses.everything())
            self._advance()

    def play(self, recording: Audio | AudioFile, text: str) -> None:
        self._written = self._analysing = True
        self._shared.audio.output.analyse(recording, text, self._on_analysis)

    def stop(self) -> None:
        self._ended = True
        self._performance.stop()
        for run in filter(None, (self._job, self._rewording)):
            run.cancel()

    def _filtered(self, sentence: str) -> str:
        """A filter that raises, or returns anything but text, drops the sentence."""
        if not self._filters or not sentence:
            return sentence
        text = sentence.strip()
        for function in self._filters:
            result = self._shared.callbacks.call(function, text) if text and not self._ended else None
            text = checks.text("", result).strip() if isinstance(result, str) else ""
        return " " * (self._any and (sentence[0].isspace() or text.isascii())) + text if text else ""

    def _pass_on(self, text: str) -> None:
        if text and not self._ended:
            self._any, self._held_since = True, self._shared.now()
            if self._voiced:
                self._unspoken.append(text)
            else:
                self._listener.on_words(text)

    def _tick(self) -> None:
        self._ticking = False
        self._advance()

    def _advance(self) -> None:
        if self._ended:
            return
        if self._unworded and not self._rewording:
            self._reword(self._unworded.popleft())
        if self._voiced and not self._job and not self._analysing:
            if not self._unspoken and self._clauses.held and not self._whole_sentences:
                self._pass_on(self._early_piece())
            if self._unspoken:
                self._synthesise(self._unspoken.popleft())
        self._performance.advance()
        busy = (
            self._job
            or self._rewording
            or self._unworded
            or self._unspoken
            or self._analysing
            or not self._performance.finished
        )
        if self._ended:
            return
        if self._written and not busy:
            self._listener.on_delivered()
        elif (busy or (self._voiced and self._clauses.held)) and not self._ticking:
            self._ticking = True
            self._shared.callbacks.post(self._tick)

    def _early_piece(self) -> str:
        clauses, left_s = self._clauses, self._performance.seconds_left
        if left_s > len(clauses.held) * self._npc._voice._seconds_per_character + _MARGIN_S:
            return ""
        if (piece := clauses.clauses(_LEAST_WORDS)) or self._shared.now() - self._held_since < _PATIENCE_S:
            return piece
        return clauses.words(self._joiners, _LEAST_WORDS)

    def _reword(self, sentence: str) -> None:
        def receive(result: Result) -> None:
            if result.state is State.DONE:
                self._rewording, text = None, result.outputs["value"]["text"]
                self._pass_on(self._filtered(text if self._any else text.lstrip()))
                self._advance()
            elif result.state.terminal:  # The sentence as it was may be just what the stage was to keep back.
                self._listener.on_failure(result.error)

        self._rewording = self._layout.start(self._layout.rewording(), [sentence], self._priority, receive)
        self._rewording.proceed(tell=False)

    def _synthesise(self, text: str) -> None:
        voice, asked = self._npc._voice, self._shared.now()

        def receive(result: Result) -> None:
            if not result.state.terminal:
                return
            self._job = None
            if result.state is State.DONE:
                cost, usual = (self._shared.now() - asked) / len(text), voice._seconds_per_character
                voice._seconds_per_character += (min(cost, 2 * usual) - usual) / 3
                self._perform(text, **result.outputs["value"])
            else:
                self._fall_mute(text, result.error)
            self._advance()

        if not self._mute and (self._layout.has_own_voice or (voice._tts and not voice._tts.closed)):
            arguments = text, TtsOptions(speed=voice.speed, pieces=False)
            self._job = self._layout.start(self._layout.speaking(voice._tts), arguments, self._priority, receive)
            self._job.proceed(tell=False)
        else:
            self._performance.add(_silent(text))

    def _perform(self, text: str, audio: object, spoken: Values) -> None:
        """The voice's own timings hold unless a later stage has changed the length. Otherwise the sound gives them."""
        timed = all(value is not None for value in spoken.values())
        if not isinstance(audio, Audio):
            self._fall_mute(text, InputError(f"The speak stage must give an Audio, not {type(audio).__name__}."))
        elif timed and abs(audio.seconds - spoken["audio"].seconds) < _IN_STEP_S:
            self._performance.add(Clip(audio, spoken["words"], spoken["visemes"], spoken["mouth"]))
        elif audio.seconds:
            self._analysing = True
            self._shared.audio.output.analyse(audio, text, self._on_analysis)
        else:
            self._performance.add(_silent(text))

    def _fall_mute(self, text: str, error: Error | None) -> None:
        """The line still reaches the player, as text."""
        self._mute = True
        self._performance.add(_silent(text))
        if error:
            self._shared.report(error)

    def _on_analysis(self, analysed: Clip | Error) -> None:
        self._analysing = False
        if isinstance(analysed, Error):
            self._listener.on_failure(analysed)
        elif not self._ended:
            self._performance.add(analysed)
            self._advance()


def _silent(text: str) -> Clip:
    return Clip(Audio(np.zeros(0), SPEECH_RATE), [Word(text, 0.0)], [], visemes.mouth([]))
