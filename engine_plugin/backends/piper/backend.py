"""A TTS job: speak a text sentence by sentence, and say when each sound and word falls."""

import dataclasses
import re

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.backends.base import BackendSetup, Pause, Steps, Task
from engine_plugin.backends.piper.timing import word_starts
from engine_plugin.backends.piper.voice import Timed, VoiceModel
from engine_plugin.core.audio import Audio, Samples
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.clip import Word
from engine_plugin.core.options import TtsOptions
from engine_plugin.core.results import Result, State, Values

_AUDIBLE = 0.01
_LEAD_S, _TAIL_S = 0.01, 0.04
_PAUSES_S = {**dict.fromkeys(".!?…。！？", 0.3), **dict.fromkeys(",;:—，、；：", 0.12)}  # noqa: RUF001


@dataclasses.dataclass
class _Spoken:
    parts: list[Samples] = dataclasses.field(default_factory=list)
    phonemes: Timed = dataclasses.field(default_factory=list)
    words: list[Word] = dataclasses.field(default_factory=list)
    seconds: float = 0.0

    def extend(self, other: "_Spoken") -> None:
        self.parts += other.parts
        self.phonemes += other.phonemes
        self.words += [Word(text, self.seconds + start_s) for text, start_s in other.words]
        self.seconds += other.seconds


class PiperBackend:
    def __init__(self, setup: BackendSetup) -> None:
        self._voice, self._gate = VoiceModel(setup.path, setup.frame_threads), setup.gate

    def run(self, task: Task) -> Steps:
        whole = _Spoken()
        for sentence in SentenceSplitter().sentences(task.inputs["text"], last=True):
            if task.background:
                self._gate.wait(0.0, lambda: task.background, lambda: task.cancelled)
            with self._gate.unsliced("speak", urgent=not task.background, alone=task.priority > 0):
                part = self._speak(sentence, task.options)
            whole.extend(part)
            yield Result(State.PENDING, self._outputs(part)) if task.options.pieces else Pause.STEP
        return self._outputs(whole)

    def _speak(self, text: str, options: TtsOptions) -> _Spoken:
        voice, spoken = self._voice, _Spoken()
        ending = text.rstrip().rstrip("\"'”’)")[-1:]  # noqa: RUF001
        # Text that breaks off is given a comma, or the voice would fall as at the end of a sentence.
        runs = voice.phonemes(text if ending in _PAUSES_S else text + ",")
        if phonemes := [symbol for run in runs for symbol in (" ", *run)][1:]:
            samples, timed = voice.speak(phonemes, options)
            spoken = self._trimmed(samples, timed, _PAUSES_S.get(ending, 0.0) / options.speed)
        words = re.findall(r"\s*\S+", text)
        alone = [[symbol for run in voice.phonemes(word) for symbol in run] for word in words]
        spoken.words = list(map(Word, words, word_starts(alone, spoken.phonemes)))
        return spoken

    def _trimmed(self, samples: Samples, timed: Timed, pause_s: float) -> _Spoken:
        """Voices begin with up to half a second of silence, which the player would wait through."""
        rate, loud = self._voice.rate, np.flatnonzero(np.abs(samples) > _AUDIBLE)
        if not len(loud):
            return _Spoken()
        first, last = max(0, loud[0] - int(_LEAD_S * rate)), min(len(samples), loud[-1] + int(_TAIL_S * rate))
        kept = np.pad(samples[first:last], (0, int(pause_s * rate)))
        edges = np.cumsum([0, *(seconds for _, seconds in timed)]).clip(first / rate, last / rate)
        phonemes = [*zip((symbol for symbol, _ in timed), np.diff(edges).tolist(), strict=True)]
        return _Spoken([kept], [*phonemes, ("$", int(pause_s * rate) / rate)], [], len(kept) / rate)

    def _outputs(self, spoken: _Spoken) -> Values:
        timed = visemes.from_phonemes(spoken.phonemes)
        audio = Audio(np.concatenate([np.zeros(0, np.float32), *spoken.parts]), self._voice.rate)
        return {"audio": audio, "words": spoken.words, "visemes": timed, "mouth": visemes.mouth(timed)}


load = PiperBackend
