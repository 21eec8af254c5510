"""The village's state, and walking in it."""

import math
import tomllib
from dataclasses import dataclass
from typing import Any

from sample_game import read
from sample_game.actor import Actor
from sample_game.quest import Quest

TALK_RANGE = 3.2
GATE_HALF_WIDTH = 1.7
EYE_HEIGHT = 1.6

_SPEED = 3.2
_BODY = 0.35
_PERSONAL_SPACE = 0.8
_FACE_TO_FACE = 1.9
_SINGED = 1.3
_SWING_S = 3.0
_ROAD = 2.5
"""How far beyond the gate the game is won."""


@dataclass
class Player:
    x: float
    z: float
    yaw: float
    """Radians. 0 looks north, along -z, and turning left increases it."""

    @property
    def position(self) -> tuple[float, float, float]:
        return self.x, EYE_HEIGHT, self.z

    @property
    def forward(self) -> tuple[float, float, float]:
        return -math.sin(self.yaw), 0.0, -math.cos(self.yaw)

    def bearing(self, at: list[float]) -> float:
        return math.atan2(self.x - at[0], self.z - at[1])

    def distance(self, at: list[float]) -> float:
        return math.hypot(self.x - at[0], self.z - at[1])


class World:
    def __init__(self) -> None:
        self.scene: dict[str, Any] = tomllib.loads(read("assets/village.toml"))
        self.actors = {data["name"]: Actor(data) for data in self.scene["characters"]}
        start = self.scene["player"]
        self.player = Player(start["at"][0], start["at"][1], math.radians(start["turn"]))
        self.quest = Quest()
        self.swing = 0.0
        """The gate, from 0 (shut) to 1 (wide open)."""
        self.age_s = 0.0
        self._posts = [(prop["at"], prop["reach"]) for prop in self.scene["props"]]

    def update(self, seconds: float) -> None:
        self.age_s += seconds
        self.swing = min(1.0, self.swing + seconds / _SWING_S) if self.quest.gate_open else 0.0
        self._place_actors()
        for actor in self.actors.values():
            actor.update(seconds, self.player.x, self.player.z)
        if self.player.z < -self.scene["radius"] - _ROAD:
            self.quest.leave()

    def restore(self, player: Player, quest: Quest) -> None:
        """The quest object stays the same one, so that what is bound to its methods stays bound."""
        self.player, self.swing = player, float(quest.gate_open)
        vars(self.quest).update(vars(quest))
        self._place_actors()

    def walk(self, forward: float, right: float, seconds: float) -> None:
        player, step = self.player, _SPEED * seconds / max(1.0, math.hypot(forward, right))
        sin, cos = math.sin(player.yaw), math.cos(player.yaw)
        east, south = (right * cos - forward * sin) * step, -(right * sin + forward * cos) * step
        if not east and not south:
            return
        # Trying the step at wider and wider angles slides the player along whatever is in the way.
        for angle in (0, 0.5, -0.5, 1.0, -1.0, 1.3, -1.3):
            sin, cos = math.sin(angle), math.cos(angle)
            x, z = player.x + (east * cos - south * sin) * cos, player.z + (east * sin + south * cos) * cos
            if self.free(x, z, gate_open=self.swing > 0.5):
                player.x, player.z = x, z
                return

    def free(self, x: float, z: float, *, gate_open: bool) -> bool:
        """Whether the player can stand there."""
        radius = self.scene["radius"]
        on_road = gate_open and abs(x) < GATE_HALF_WIDTH - _BODY and -radius - 2 * _ROAD < z < 0
        if math.hypot(x, z) > radius - 2 * _BODY and not on_road:
            return False
        for house in self.scene["houses"]:
            east, south, turn = x - house["at"][0], z - house["at"][1], math.radians(house["turn"])
            across = east * math.cos(turn) - south * math.sin(turn)
            along = east * math.sin(turn) + south * math.cos(turn)
            if abs(across) < house["size"][0] / 2 + _BODY and abs(along) < house["size"][2] / 2 + _BODY:
                return False
        # Someone may have come to stand where an older save has its player, who can then still walk away.
        people = [
            (one.at, _PERSONAL_SPACE)
            for one in self.actors.values()
            if self.player.distance(one.at) >= _PERSONAL_SPACE + _BODY
        ]
        return all(math.hypot(x - at[0], z - at[1]) >= reach + _BODY for at, reach in [*self._posts, *people])

    def approach(self, name: str) -> None:
        """Put the player face to face with a character."""
        self._place_actors()
        actor = self.actors[name]
        turn = actor.rest
        x, z = actor.at[0] + _FACE_TO_FACE * math.sin(turn), actor.at[1] + _FACE_TO_FACE * math.cos(turn)
        self.player = Player(x, z, turn)

    def head_for_gate(self) -> None:
        """Put the player on the road, facing out."""
        self.player = Player(0, min(self.player.z, 4 - self.scene["radius"]), 0)

    def nearest(self) -> str | None:
        """The character close enough to talk to."""
        actor = min(self.actors.values(), key=lambda actor: self.player.distance(actor.at))
        return actor.name if self.player.distance(actor.at) < TALK_RANGE else None

    @property
    def at_inn(self) -> list[str]:
        """Who is there, and so hears whatever is said there."""
        return ["Mira", "Brom"] if self.quest.lantern_hung else ["Mira"]

    @property
    def at_fire(self) -> bool:
        return self.player.distance(self.scene["fire"]) < _SINGED

    def _place_actors(self) -> None:
        """Brom takes his cider to the inn, while the player is away at the gate."""
        brom = self.actors["Brom"]
        place = brom.data["at_inn"] if self.quest.lantern_hung else brom.data
        brom.at[:], brom.rest = place["at"], math.radians(place["turn"])
