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
from engine_plugin.core.errors import Error
from engine_plugin.core.options import TtsOptions
from engine_plugin.core.results import Result, State
from engine_plugin.dialogue.performance import Audience, Performance
from engine_plugin.dialogue.stage import Stage
from engine_plugin.dialogue.voice import Face, Voice
from engine_plugin.runtime.job import Job

Filter = Callable[[str], str | None]

_LEAST_WORDS = 3  # Fewer would be over before the next piece is ready.
_PATIENCE_S = 0.3  # A fast model finishes its clause within this, and then no phrase need be cut.
_MARGIN_S = 0.25


class Listener(Audience, Protocol):
    def on_delivered(self) -> None: ...

    def on_failure(self, error: Error | None) -> None: ...


class Speaking(Protocol):
    _voice: Voice
    _face: Face
    _stage: Stage
    _filters: Sequence[Filter]


class Delivery:
    """A whole sentence sounds best. Less is only sent to the voice when it would otherwise fall silent."""

    def __init__(self, npc: Speaking, listener: Listener, joiners: frozenset[str], priority: int) -> None:
        self._npc, self._listener, self._joiners, self._priority = npc, listener, joiners, priority
        self._stage, self._filters = npc._stage, tuple(npc._filters)
        self._performance = Performance(npc._stage, npc._voice, npc._face, listener)
        self._voiced = bool(npc._voice.model)
        self._clauses = Clauses()
        self._unspoken: deque[str] = deque()
        self._job: Job | None = None
        self._held_since = 0.0
        self._written = self._ticking = self._ended = self._any = self._mute = self._analysing = False

    def feed(self, piece: str, *, last: bool) -> None:
        if self._voiced or self._filters:
            if not self._clauses.held:
                self._held_since = self._stage.now()
            for sentence in self._clauses.sentences(piece, last=last):
                self._pass_on(self._filtered(sentence))
        else:
            self._pass_on(piece)
        self._written = last
        self._advance()

    def open_with(self, words: str) -> None:
        """Whole words that begin the reply. They can be spoken while the model is still reading its prompt."""
        self.feed(words, last=False)
        said = self._clauses.held.split()
        if self._voiced and not self._filters and len(said) >= _LEAST_WORDS and ends_phrase(said[-1], self._joiners):
            self._pass_on(self._clauses.everything())
            self._advance()

    def play(self, recording: Audio | AudioFile, text: str) -> None:
        self._written = self._analysing = True
        self._stage.audio.output.analyse(recording, text, self._on_analysis)

    def stop(self) -> None:
        self._ended = True
        self._performance.stop()
        if self._job:
            self._job.cancel()

    def _filtered(self, sentence: str) -> str:
        """A filter that raises, or returns anything but text, drops the sentence."""
        if not self._filters:
            return sentence
        text = sentence.strip()
        for function in self._filters:
            result = self._stage.callbacks.call(function, text) if text and not self._ended else None
            text = checks.text("", result).strip() if isinstance(result, str) else ""
        return " " * (self._any and (sentence[0].isspace() or text.isascii())) + text if text else ""

    def _pass_on(self, text: str) -> None:
        if text and not self._ended:
            self._any, self._held_since = True, self._stage.now()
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
        if self._voiced and not self._job:
            if not self._unspoken and self._clauses.held and not self._filters:
                self._pass_on(self._early_piece())
            if self._unspoken:
                self._synthesise(self._unspoken.popleft())
        self._performance.advance()
        busy = self._job or self._unspoken or self._analysing or not self._performance.finished
        if self._ended:
            return
        if self._written and not busy:
            self._listener.on_delivered()
        elif (busy or (self._voiced and self._clauses.held)) and not self._ticking:
            self._ticking = True
            self._stage.callbacks.post(self._tick)

    def _early_piece(self) -> str:
        clauses, left_s = self._clauses, self._performance.seconds_left
        if left_s > len(clauses.held) * self._npc._voice._seconds_per_character + _MARGIN_S:
            return ""
        if (piece := clauses.clauses(_LEAST_WORDS)) or self._stage.now() - self._held_since < _PATIENCE_S:
            return piece
        return clauses.words(self._joiners, _LEAST_WORDS)

    def _synthesise(self, text: str) -> None:
        voice, asked = self._npc._voice, self._stage.now()

        def receive(result: Result) -> None:
            self._job = None
            if self._ended:
                return
            if result.state is State.DONE:
                cost, usual = (self._stage.now() - asked) / len(text), voice._seconds_per_character
                voice._seconds_per_character += (min(cost, 2 * usual) - usual) / 3
                self._performance.add(Clip(**result.outputs))
            else:  # The line still reaches the player, as text.
                self._mute = True
                self._performance.add(_silent(text))
                if result.error:
                    self._stage.report(result.error)
            self._advance()

        if voice._tts and not self._mute and not voice._tts._runner.closed:
            options = TtsOptions(speed=voice.speed, pieces=False)
            self._job = voice._tts._open(Job, receive, {"text": text}, options, self._priority)
        else:
            self._performance.add(_silent(text))

    def _on_analysis(self, analysed: Clip | Error) -> None:
        self._analysing = False
        if isinstance(analysed, Error):
            self._listener.on_failure(analysed)
        elif not self._ended:
            self._performance.add(analysed)
            self._advance()


def _silent(text: str) -> Clip:
    return Clip(Audio(np.zeros(0), SPEECH_RATE), [Word(text, 0.0)], [], visemes.mouth([]))
