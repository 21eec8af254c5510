"""How a character moves: turning, blinking and the mouth. Pure, and stepped by the world."""

import math
import random
from collections.abc import Mapping
from typing import Any

MOUTH_SHAPES = "open", "wide", "round", "closed", "teeth"

_NOTICE_RANGE = 6.5
_NECK = math.radians(55)
_BLINK_S = 0.18


class Actor:
    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.name: str = data["name"]
        self.at: list[float] = list(data["at"])
        self.mouth: Mapping[str, float] = {}
        """Weights from 0 to 1 for any of MOUTH_SHAPES. Set it each frame: it is shown as given, with no easing."""
        self.speaking = False
        self.turn = self.gaze = self.rest = math.radians(data["turn"])
        """Of the body, and of the head. Radians, with 0 facing +z."""
        self.gesture = 0.0
        """Rises to 1 while speaking."""
        self._chance = random.Random(self.name)
        self.age_s = self._chance.uniform(0, 10)
        self._blink_in_s = self._chance.uniform(1, 3)

    @property
    def position(self) -> tuple[float, float, float]:
        """Of the mouth, for spatial sound."""
        return self.at[0], 1.55 * self.data["look"]["height"], self.at[1]

    @property
    def weights(self) -> list[float]:
        """MOUTH_SHAPES, then the blink."""
        blink = math.sin(math.pi * max(0.0, -self._blink_in_s) / _BLINK_S)
        return [*(min(1.0, max(0.0, self.mouth.get(shape, 0.0))) for shape in MOUTH_SHAPES), blink]

    def update(self, seconds: float, player_x: float, player_z: float) -> None:
        self.age_s += seconds
        east, south = player_x - self.at[0], player_z - self.at[1]
        noticed = math.hypot(east, south) < _NOTICE_RANGE
        goal = math.atan2(east, south) if noticed else self.rest
        wander = 0.0 if noticed else 0.6 * math.sin(self.age_s * 0.5) * math.sin(self.age_s * 0.23)
        # The head leads and the body follows.
        self.turn += math.remainder(goal - self.turn, math.tau) * _ease(2.5, seconds)
        self.gaze += math.remainder(goal + wander - self.gaze, math.tau) * _ease(8, seconds)
        self.gaze = self.turn + min(_NECK, max(-_NECK, math.remainder(self.gaze - self.turn, math.tau)))
        self.gesture += (self.speaking - self.gesture) * _ease(4, seconds)
        self._blink_in_s -= seconds
        if self._blink_in_s < -_BLINK_S:
            self._blink_in_s = self._chance.uniform(1.5, 5)


def mumble(seconds: float) -> dict[str, float]:
    """Mouth weights for a reply that has no sound to follow."""
    vowel = math.sin(seconds * 5.3)
    return {"open": 0.35 + 0.35 * math.sin(seconds * 19), "wide": max(0, vowel) / 2, "round": max(0, -vowel) / 2}


def _ease(rate: float, seconds: float) -> float:
    return 1 - math.exp(-rate * seconds)
