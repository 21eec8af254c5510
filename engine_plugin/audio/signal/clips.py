"""Joins clips of speech end to end. Pure."""

from collections.abc import Sequence

import numpy as np

from engine_plugin.audio.signal import visemes
from engine_plugin.core.audio import SPEECH_RATE, Audio, Samples
from engine_plugin.core.clip import Clip, Viseme, Word
from engine_plugin.core.results import Values


def joined(clips: Sequence[Clip], rate: int = SPEECH_RATE) -> Clip:
    """At the highest of their rates, or at `rate` if there are none."""
    rate = max((clip.audio.rate for clip in clips), default=rate)
    parts, at = [np.zeros(0, np.float32)], 0.0
    words: list[Word] = []
    shapes: list[Viseme] = []
    for clip in clips:
        end = at + clip.audio.seconds
        parts.append(_resampled(clip.audio, rate))
        words += [Word(text, at + start_s) for text, start_s in clip.words]
        shapes += [Viseme(name, at + a, min(at + b, end)) for name, a, b in clip.visemes if at + a < end]
        at = end
    return Clip(Audio(np.concatenate(parts), rate), words, shapes, visemes.mouth(shapes))


def outputs(clip: Clip) -> Values:
    """As a TTS job gives them."""
    return {"audio": clip.audio, "words": clip.words, "visemes": clip.visemes, "mouth": clip.mouth}


def _resampled(audio: Audio, rate: int) -> Samples:
    if audio.rate == rate:
        return audio.samples
    import soxr  # The game's process needs it only when two voices share a line.

    samples: Samples = soxr.resample(audio.samples, audio.rate, rate)
    return samples
