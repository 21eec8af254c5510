"""The village's data, and walking in it."""

import math
import tomllib
from dataclasses import dataclass
from typing import Any

from sample_game import read

TALK_RANGE = 3.2
_SPEED = 3.2
_BODY = 0.35


@dataclass
class Player:
    x: float
    z: float
    yaw: float
    """Radians. 0 looks north, along -z, and turning left increases it."""

    def bearing(self, at: list[float]) -> float:
        return math.atan2(self.x - at[0], self.z - at[1])

    def distance(self, at: list[float]) -> float:
        return math.hypot(self.x - at[0], self.z - at[1])


class World:
    def __init__(self) -> None:
        self.scene: dict[str, Any] = tomllib.loads(read("assets/village.toml"))
        self.characters: list[dict[str, Any]] = self.scene["characters"]
        start = self.scene["player"]
        self.player = Player(start["at"][0], start["at"][1], math.radians(start["turn"]))
        self._obstacles = [
            (self.scene["fire"], 0.8),
            *((house["at"], math.hypot(house["size"][0], house["size"][2]) / 2) for house in self.scene["houses"]),
            *((at, 0.4) for at in self.scene["barrels"]),
            *((character["at"], 1.2) for character in self.characters),
        ]

    def walk(self, forward: float, right: float, seconds: float) -> None:
        player, step = self.player, _SPEED * seconds / max(1.0, math.hypot(forward, right))
        sin, cos = math.sin(player.yaw), math.cos(player.yaw)
        x, z = (
            player.x + (right * cos - forward * sin) * step,
            player.z - (right * sin + forward * cos) * step,
        )
        blocked = any(math.hypot(x - at[0], z - at[1]) < radius + _BODY for at, radius in self._obstacles)
        if not blocked and math.hypot(x, z) < self.scene["radius"]:
            player.x, player.z = x, z

    def nearest(self) -> str | None:
        """The character close enough to talk to."""
        character = min(self.characters, key=lambda character: self.player.distance(character["at"]))
        return str(character["name"]) if self.player.distance(character["at"]) < TALK_RANGE else None
