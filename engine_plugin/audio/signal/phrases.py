"""Groups frames of sound into phrases. Pure, and bounded in memory however long the stream is."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from engine_plugin.core.audio import SPEECH_RATE, Samples

FRAME = 512
FRAME_S = FRAME / SPEECH_RATE

STARTS_AT, ENDS_BELOW = 0.5, 0.35
_LEAD_IN = round(0.4 / FRAME_S)  # The detector is late for a soft first sound.
_PAUSE = round(0.13 / FRAME_S)
_MIN_SPEECH = round(0.1 / FRAME_S)  # Anything shorter is a click or a bark.
_LONG = round(15 / FRAME_S)  # From here on, any pause ends the phrase.
_LONGEST = round(28 / FRAME_S)  # Whisper hears 30 s at a time.


@dataclass(frozen=True)
class Phrase:
    samples: Samples
    end: int
    """The frame of the stream at which its speech ends. Phrases with the same end hold the same speech."""
    start: int
    """The frame at which its samples begin."""

    @property
    def seconds(self) -> float:
        return len(self.samples) / SPEECH_RATE


class PhraseSegmenter:
    def __init__(self, closing_pause_s: float) -> None:
        self.closed: deque[Phrase] = deque()
        """Phrases that will not grow any more, for the caller to take."""
        self.position = 0
        """Frames seen."""
        self.speech_end = 0
        self._closing_pause = closing_pause_s / FRAME_S
        self._frames: list[tuple[Samples, float]] = []
        self._spoken = 0
        self._quiet = 0

    @property
    def has_speech(self) -> bool:
        return self._spoken >= _MIN_SPEECH

    @property
    def speaking(self) -> bool:
        return self.has_speech and not self._quiet

    @property
    def paused(self) -> bool:
        return self.has_speech and self._quiet >= _PAUSE

    def add(self, frame: Samples, chance: float) -> None:
        self.position += 1
        self._frames.append((frame, chance))
        if chance >= (ENDS_BELOW if self._spoken and self._quiet < _PAUSE else STARTS_AT):
            unbroken = self.has_speech or not self._quiet  # Notes and barks must not add up to a word.
            self._spoken, self._quiet, self.speech_end = self._spoken * unbroken + 1, 0, self.position
        elif self._spoken:
            self._quiet += 1
        else:
            del self._frames[:-_LEAD_IN]
        if self._quiet >= (_PAUSE if len(self._frames) >= _LONG else self._closing_pause):
            self.close()
        elif len(self._frames) >= _LONGEST:
            self._split()

    def current(self) -> Phrase:
        """The open phrase so far."""
        return self._phrase(len(self._frames) - max(0, self._quiet - _PAUSE), self.speech_end)

    def close(self) -> None:
        if self.has_speech:
            self.closed.append(self.current())
        del self._frames[: len(self._frames) - min(self._quiet, _LEAD_IN)]
        self._spoken = self._quiet = 0

    def _split(self) -> None:
        """Cut speech that never pauses at its softest moment in the last few seconds."""
        frames = self._frames
        cut = min(range(_LONGEST * 3 // 4, _LONGEST - _PAUSE), key=lambda index: np.abs(frames[index][0]).mean())
        self.closed.append(self._phrase(cut, self.position - len(frames) + cut))
        del frames[:cut]

    def _phrase(self, length: int, end: int) -> Phrase:
        return Phrase(
            np.concatenate([frame for frame, _ in self._frames[:length]]), end, self.position - len(self._frames)
        )
