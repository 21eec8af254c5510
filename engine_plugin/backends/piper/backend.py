"""A TTS job: speak a text sentence by sentence, and say when each sound and word falls."""

import bisect
import difflib
import itertools
import re

import numpy as np

from engine_plugin.audio.signal import clips, visemes
from engine_plugin.backends.base import BackendSetup, Pause, Steps, Task
from engine_plugin.backends.piper.voice import Timed, VoiceModel
from engine_plugin.core.audio import Audio, Samples
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.clip import Clip, Word
from engine_plugin.core.options import TtsOptions
from engine_plugin.core.results import Result, State

_SILENCE: Samples = np.zeros(0, np.float32)
_AUDIBLE = 0.01
_LEAD_S, _TAIL_S = 0.01, 0.04
_PAUSES_S = {**dict.fromkeys(".!?…。！？", 0.3), **dict.fromkeys(",;:—，、；：", 0.12)}  # noqa: RUF001


class PiperBackend:
    def __init__(self, setup: BackendSetup) -> None:
        self._voice, self._gate = VoiceModel(setup.path, setup.frame_threads), setup.gate

    def run(self, task: Task) -> Steps:
        spoken = []
        for sentence in SentenceSplitter().sentences(task.inputs["text"], last=True):
            if task.background:
                self._gate.wait(0.0, lambda: task.background, lambda: task.cancelled)
            with self._gate.unsliced("speak", urgent=not task.background, alone=task.priority > 0):
                spoken.append(self._speak(sentence, task.options))
            yield Result(State.PENDING, clips.outputs(spoken[-1])) if task.options.pieces else Pause.STEP
        return clips.outputs(clips.joined(spoken, self._voice.rate))

    def _speak(self, text: str, options: TtsOptions) -> Clip:
        voice, samples, timed = self._voice, _SILENCE, Timed()
        ending = text.rstrip().rstrip("\"'”’)")[-1:]  # noqa: RUF001
        # Text that breaks off is given a comma, or the voice would fall as at the end of a sentence.
        if phonemes := voice.phonemes(text if ending in _PAUSES_S else text + ","):
            samples, timed = self._trimmed(*voice.speak(phonemes, options), _PAUSES_S.get(ending, 0.0) / options.speed)
        words = re.findall(r"\s*\S+", text)
        starts = _word_starts(list(map(voice.phonemes, words)), timed)
        shapes = visemes.from_phonemes(timed)
        return Clip(Audio(samples, voice.rate), list(map(Word, words, starts)), shapes, visemes.mouth(shapes))

    def _trimmed(self, samples: Samples, timed: Timed, pause_s: float) -> tuple[Samples, Timed]:
        """Voices begin with up to half a second of silence, which the player would wait through."""
        rate, loud = self._voice.rate, np.flatnonzero(np.abs(samples) > _AUDIBLE)
        if not len(loud):
            return _SILENCE, []
        first, last = max(0, loud[0] - int(_LEAD_S * rate)), min(len(samples), loud[-1] + int(_TAIL_S * rate))
        kept = np.pad(samples[first:last], (0, int(pause_s * rate)))
        edges = np.cumsum([0, *(seconds for _, seconds in timed)]).clip(first / rate, last / rate)
        phonemes = [*zip((symbol for symbol, _ in timed), np.diff(edges).tolist(), strict=True)]
        return kept, [*phonemes, ("$", int(pause_s * rate) / rate)]


def _word_starts(words: list[list[str]], spoken: Timed) -> list[float]:
    """Takes each word's phonemes as it is said alone, and the phonemes and seconds of the whole.

    Spaces cannot be counted instead: "$29.95" is said as five words, and "of the" as one.
    """
    alone = [symbol for word in words for symbol in (*word, " ")]
    times = list(itertools.accumulate((seconds for _, seconds in spoken), initial=0.0))
    edits = difflib.SequenceMatcher(None, alone, [symbol for symbol, _ in spoken], autojunk=False).get_opcodes()
    edits = [edit for edit in edits if edit[0] != "insert"]
    starts = []
    for index in itertools.accumulate((len(word) + 1 for word in words[:-1]), initial=0) if words else ():
        _, low, high, first, last = edits[bisect.bisect_right(edits, index, key=lambda edit: edit[1]) - 1]
        starts.append(times[first + (index - low) * (last - first) // (high - low)])
    return starts


load = PiperBackend
