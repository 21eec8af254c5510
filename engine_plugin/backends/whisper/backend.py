"""An ASR job on a local model, which transcribes each phrase as early as it can."""

import dataclasses
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from time import perf_counter

from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.audio.signal.phrases import FRAME_S, Phrase
from engine_plugin.backends.base import BackendSetup, Pause, Steps, Task
from engine_plugin.backends.transcription import Progress, Transcriber
from engine_plugin.backends.whisper import gpus
from engine_plugin.backends.whisper.recogniser import WINDOW_S, Hypothesis, Recogniser
from engine_plugin.backends.whisper.router import DeviceRouter
from engine_plugin.core.options import AsrOptions
from engine_plugin.frame.policy import COMPUTE

_PADDING_S, _LONG_PADDING_S = 5.0, 12.0
_PARTIAL_PADDING_S = 1.0
_PARTIAL_EVERY_S = 0.8
_PARTIAL_SHARE = 0.3  # Of the tokens that a final pass may write. One that loops cannot be stopped.

_Pass = Generator[Pause, None, Hypothesis | None]


class WhisperBackend:
    def __init__(self, setup: BackendSetup) -> None:
        self.gate = setup.gate
        self._router: DeviceRouter | None = None
        VoiceDetector()  # Loads its model now, and not in the first job.
        if shares := setup.plan.shares:
            self._wide = self._narrow = Recogniser(setup.path, 1, card=shares[0].card)
            self._router = DeviceRouter(setup.gate, setup.plan, self._narrow)
            if not self._router.needs_cpu:
                return
        # CTranslate2 fixes a model's threads when it loads, and a pass cannot wait for the window.
        silence = self._router.on_card.silence if self._router else None
        self._wide = self._narrow = Recogniser(setup.path, setup.frame_threads, silence)
        if setup.threads != setup.frame_threads:
            with setup.steering.exempt():
                self._wide = Recogniser(setup.path, setup.threads, self._narrow.silence)
        self.recogniser.decode(self._narrow.silence, 0, AsrOptions())  # The first pass sets up its buffers.

    @property
    def recogniser(self) -> Recogniser:
        return self._narrow if self.gate.frames_running and self.gate.mode is not COMPUTE else self._wide

    @contextmanager
    def stage(self, kind: str, seconds: float, task: Task) -> Iterator[Recogniser]:
        """Wrap the encoding or decoding of `seconds` of audio, and give the recogniser to do it."""
        if self._router and self._router.takes(kind, seconds):
            with self._router.run(kind, seconds, task):
                yield self._router.on_card
        else:
            with self.gate.unsliced(kind, not task.background):
                yield self.recogniser

    def run(self, task: Task) -> Steps:
        self.recogniser.check(task.options)
        return (yield from _WhisperTranscriber(self, task).run())


class _WhisperTranscriber(Transcriber):
    def __init__(self, whisper: WhisperBackend, task: Task) -> None:
        super().__init__(task)
        self._whisper = whisper
        self._at_pause: tuple[int, Hypothesis] | None = None
        """The last pause's guess, and the frame at which its speech ended."""
        self._next_partial = 0.0

    def _transcribe(self, phrase: Phrase) -> Generator[Pause, None, Hypothesis]:
        guess = self._guess_for(phrase.end) or (yield from self._best(phrase))
        assert guess
        return guess

    def _best(self, phrase: Phrase, unless: str | None = None) -> _Pass:
        """A doubtful phrase gets a second try, with more padding. The full window would take twice as long again."""
        if self._options.full_window:
            return (yield from self._pass(phrase, WINDOW_S, unless))
        guess = yield from self._pass(phrase, _PADDING_S, unless)
        if guess and guess.doubtful and not (unless and self._has_resumed(phrase)):
            return (yield from self._pass(phrase, _LONG_PADDING_S, unless))
        return guess

    def _has_resumed(self, phrase: Phrase) -> bool:
        self._catch_up()
        return self._phrases.speech_end != phrase.end

    def _work_ahead(self) -> Progress:
        phrases = self._phrases
        if phrases.paused and not self._guess_for(phrases.speech_end):
            yield from self._on_pause(phrases.current())
        elif phrases.speaking and self._shown_paused:
            yield self._show(self._shown, paused=False)
        elif phrases.speaking and self._options.partials and phrases.position >= self._next_partial:
            yield from self._partial(phrases.current())
        else:
            yield Pause.INPUT

    def _catch_up(self) -> None:
        """Hear what has arrived during a pass, up to the end of a phrase."""
        while not self._listen() and not self._phrases.closed and not self._task.cancelled:
            pass

    def _on_pause(self, phrase: Phrase) -> Progress:
        """The player may have finished, so do now what the end of the stream would ask for."""
        if guess := (yield from self._best(phrase, unless="resumed")):
            self._at_pause = phrase.end, guess
            yield self._show(guess.text, paused=not self._has_resumed(phrase))

    def _partial(self, phrase: Phrase) -> Progress:
        start = perf_counter()
        if phrase.seconds > _PARTIAL_EVERY_S:
            guess = yield from self._pass(phrase, _PARTIAL_PADDING_S, unless="paused")
            if guess and guess.text:
                yield self._show(guess.text, paused=False)
        # Partial passes get a third of the time at most, so that one is seldom running when speech ends.
        wait_s = max(_PARTIAL_EVERY_S, 3 * (perf_counter() - start))
        self._next_partial = phrase.end + wait_s / FRAME_S

    def _pass(self, phrase: Phrase, padding_s: float, unless: str | None = None) -> _Pass:
        """Encode and decode. Neither can be stopped, so between them is the one chance to give up."""
        with self._whisper.stage("encode", min(WINDOW_S, phrase.seconds + padding_s), self._task) as recogniser:
            encoding = recogniser.encode(phrase.samples, padding_s)
        yield Pause.STEP
        if unless:
            resumed = self._has_resumed(phrase)
            if resumed if unless == "resumed" else not self._phrases.speaking:
                return None
        with self._whisper.stage("decode", phrase.seconds, self._task) as recogniser:
            if unless == "paused":  # A partial is never committed, and a second try would hold up the final pass.
                options = dataclasses.replace(self._options, hotwords="")
                return recogniser.decode(encoding, phrase.seconds * _PARTIAL_SHARE, options)
            guess = recogniser.decode(encoding, phrase.seconds, self._options)
            if not self._options.word_times or not guess.text:
                return guess
            words = recogniser.align(encoding, phrase, guess, self._options)
        return dataclasses.replace(guess, words=words)

    def _guess_for(self, end: int) -> Hypothesis | None:
        return self._at_pause[1] if self._at_pause and self._at_pause[0] == end else None


load, survey, needs = WhisperBackend, gpus.survey, gpus.needs
