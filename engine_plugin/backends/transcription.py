"""An ASR job, wherever its model runs: find the phrases in the sound, and put their texts together."""

import abc
from collections import Counter, deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine_plugin.audio.signal.convert import SpeechResampler
from engine_plugin.audio.signal.detector import VoiceDetector
from engine_plugin.audio.signal.phrases import FRAME, FRAME_S, STARTS_AT, Phrase, PhraseSegmenter
from engine_plugin.backends.base import Pause, Steps, Task
from engine_plugin.core.audio import Samples
from engine_plugin.core.clip import HeardWord
from engine_plugin.core.options import AsrOptions
from engine_plugin.core.results import Result, State, Values

# Of silence. A file is cut as seldom as can be, which is more accurate.
_COMMIT_AFTER_S, _COMMIT_IN_FILE_AFTER_S = 1.0, 30.0

Progress = Generator[Result | Pause, None, None]


@dataclass(frozen=True)
class PhraseText:
    text: str
    language: str
    words: tuple[HeardWord, ...]


class Transcriber(abc.ABC):
    def __init__(self, task: Task) -> None:
        self._task = task
        self._options: AsrOptions = task.options
        self._phrases = PhraseSegmenter(_COMMIT_AFTER_S if task.streaming else _COMMIT_IN_FILE_AFTER_S)
        self._detector = VoiceDetector()
        self._unread: deque[Any] = deque([] if task.streaming else [task.inputs["audio"]])
        self._blocks, self._exhausted = self._read(), False
        self._text = ""
        self._words: list[HeardWord] = []
        self._languages: Counter[str] = Counter()
        """How many characters were written in each."""
        self._shown, self._shown_paused = "", False

    @abc.abstractmethod
    def _transcribe(self, phrase: Phrase) -> Generator[Pause, None, PhraseText]:
        """The final text of a phrase that has ended."""

    @abc.abstractmethod
    def _work_ahead(self) -> Progress:
        """Called while a stream has no new sound. Guess at the open phrase, or else yield `Pause.INPUT`."""

    def run(self) -> Steps:
        while True:
            caught_up = self._listen()
            if self._phrases.closed:
                yield from self._commit(self._phrases.closed.popleft())
            elif self._exhausted:
                return self._outputs()
            elif caught_up:
                yield from self._work_ahead()
            else:
                yield Pause.STEP

    def _listen(self) -> bool:
        """Detect speech in the next second of input. True if all of it has been seen."""
        for block in self._blocks:
            if block is None:
                return True
            for frame, chance in self._detector.frames(block):
                self._phrases.add(frame, chance * STARTS_AT / self._options.speech_threshold)
            return False
        self._phrases.close()
        self._exhausted = True
        return True

    def _read(self) -> Iterator[Samples | None]:
        """The input as it arrives, with None whenever there is no more for now."""
        converter, task = SpeechResampler(streaming=self._task.streaming), self._task
        while True:
            ended = task.ended or not task.streaming  # Read before the chunks, so that none is left behind it.
            self._collect()
            if self._unread:
                yield from converter.blocks(self._unread.popleft())
            elif ended:
                break
            else:
                yield None
        yield np.pad(converter.flush(), (0, FRAME - 1))

    def _collect(self) -> None:
        """A task runs again for as long as it has chunks. A None among them is only there to wake it."""
        while self._task.chunks:
            if (chunk := self._task.chunks.popleft()) is not None:
                self._unread.append(chunk)

    def _commit(self, phrase: Phrase) -> Progress:
        heard = yield from self._transcribe(phrase)
        piece, words = self._spaced(heard.text), list(heard.words)
        if words and not self._text:
            words[0] = words[0]._replace(text=words[0].text.lstrip())
        self._text += piece
        self._words += words
        if piece and heard.language:
            self._languages[heard.language] += len(heard.text)
        if piece or self._shown:
            self._shown, self._shown_paused = "", not self._phrases.has_speech
            outputs = {"text": piece, "paused": self._shown_paused, "speech_end_s": phrase.end * FRAME_S}
            yield Result(State.PENDING, outputs | ({"words": words} if self._options.word_times else {}))

    def _show(self, guess: str, *, paused: bool) -> Result:
        self._shown, self._shown_paused = guess, paused
        return Result(State.PARTIAL, {"text": self._spaced(guess), "paused": paused})

    def _spaced(self, text: str) -> str:
        return f" {text}" if text and self._text else text

    def _outputs(self) -> Values:
        outputs: Values = {"text": self._text, "speech_end_s": self._phrases.speech_end * FRAME_S}
        if self._languages:
            outputs["language"] = self._languages.most_common()[0][0]
        return outputs | ({"words": self._words} if self._options.word_times else {})
