"""A piece of speech, with what is needed to animate and subtitle it. Times are seconds from its start."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from engine_plugin.core.audio import Audio

SHAPES = ("open", "wide", "round", "closed", "teeth")
MOUTH_RATE = 100

Mouth = npt.NDArray[np.float32]
"""A row for each 1/MOUTH_RATE s, with a weight from 0 to 1 for each of SHAPES."""


class Viseme(NamedTuple):
    """A shape of the mouth, and the seconds into its clip between which it is held."""

    name: str
    """One of those that `Face.viseme` gives."""
    start_s: float
    """When it begins, in seconds into the sound."""
    end_s: float
    """When it ends."""


class Word(NamedTuple):
    """A spoken word, and the seconds into its clip at which it starts."""

    text: str
    """With the space before it, so that a clip's words join up to its text."""
    start_s: float


class HeardWord(NamedTuple):
    """A recognised word, with its times in seconds and how sure the model is of it, from 0 to 1."""

    text: str
    """With the space before it, as for a `Word`."""
    start_s: float
    end_s: float
    probability: float


@dataclass(eq=False)
class Clip:
    audio: Audio
    words: list[Word]
    visemes: list[Viseme]
    mouth: Mouth
    start: float | None = None
    """The `perf_counter()` time at which it is heard, once that is known."""
