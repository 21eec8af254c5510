"""The village as a whole, built from the scene's data."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sample_game import buildings, props
from sample_game.mesh import Mesh, Paint, Surface, Triple
from sample_game.quest import Quest
from sample_game.world import GATE_HALF_WIDTH

_GROUND = Paint((1, 1, 1), Surface.GROUND)


@dataclass
class Piece:
    """A thing that the quest shows and hides."""

    mesh: Mesh
    shown: Callable[[Quest], bool]
    carried: bool = False
    """It is placed relative to the player's eyes."""


def scenery(scene: dict[str, Any], *, fine: bool) -> Mesh:
    """Roughly near to far, so that the depth test spares the work on what is hidden."""
    mesh, chance = Mesh(fine=fine), random.Random(4)
    for prop in scene["props"]:
        mesh.place(prop["at"][0], prop["at"][1], prop["turn"])
        props.KINDS[prop["kind"]](mesh)
    for house in scene["houses"]:
        buildings.house(mesh, house)
    buildings.palisade(mesh, scene["radius"])
    _forest(mesh, chance, scene["radius"])
    mesh.place(0, 0)
    if fine:
        _grass(mesh, chance, scene["radius"])
    else:
        _marks(mesh, chance, scene)
    _ground(mesh)
    _hills(mesh, chance)
    return mesh


def pieces(scene: dict[str, Any], *, fine: bool) -> list[Piece]:
    places = {prop["kind"]: (*prop["at"], prop["turn"]) for prop in scene["props"]}
    places |= {"gate": (0, -scene["radius"], 0), "hand": (0, 0, 0)}
    made = []

    def add(where: str, shown: Callable[[Quest], bool]) -> Mesh:
        made.append(Piece(mesh := Mesh(fine=fine), shown, where == "hand"))
        mesh.place(*places[where])
        return mesh

    props.mug(add("table", lambda quest: "cider" not in quest.items and not quest.traded), (0.45, 0.86, 0.15))
    props.mug(add("hand", lambda quest: "cider" in quest.items), (0.36, -0.31, -0.62))
    props.mug(add("anvil", lambda quest: quest.traded), (0.17, 0.81, 0.04))
    props.bread(add("table", lambda quest: "bread" not in quest.items), (0.05, 0.86, 0))
    props.sword(add("rack", lambda quest: "sword" not in quest.items), (0.6, 0.35, 0.08))
    props.shield(add("rack", lambda quest: "shield" not in quest.items), (0.1, 0.95, 0.09))
    props.lantern(add("rack", lambda quest: not quest.traded), (-0.5, 1.55, 0), 0)
    props.lantern(add("hand", lambda quest: "lantern" in quest.items), (-0.62, -0.55, -1.0), 0)
    props.lantern(add("gate", lambda quest: quest.lantern_hung), (GATE_HALF_WIDTH - 0.85, 2.14, 0.97), 7.0)
    return made


def sky() -> Mesh:
    """A dome around the eye, with most of its rings where the colour changes fastest."""
    mesh = Mesh(fine=False)
    heights = 90, 40, 24, 13, 6, -2
    profile = [(round(150 * math.cos(math.radians(up)), 3), 150 * math.sin(math.radians(up))) for up in heights]
    mesh.lathe((0, 0, 0), profile, _GROUND, 14)
    return mesh


def _forest(mesh: Mesh, chance: random.Random, radius: float) -> None:
    count, tiers = (170, 4) if mesh.fine else (44, 2)
    for index in range(count):
        angle, distance = (index + chance.random()) * math.tau / count, radius + chance.uniform(4, 24)
        x, z = distance * math.sin(angle), distance * math.cos(angle)
        # The road is kept clear, and so is the way by which the low sun reaches the square.
        if z < 0 and (abs(x) < 4.5 or (x < 0 and abs(x - 0.42 * z) < 5)):
            continue
        mesh.place(x, z, chance.uniform(0, 90))
        size, green = chance.uniform(1.5, 2.5), Paint((0.13, chance.uniform(0.26, 0.38), 0.22), Surface.ROUGH)
        mesh.rod((0, 0, 0), (0, size, 0), (0.25, 0.2), props.TIMBER, 3)
        for tier in range(tiers):
            share = tier / tiers
            cone = [(size * (1.1 - 0.8 * share), 0), (0, size * (0.7 + 3 / tiers))]
            mesh.lathe((0, size * (0.7 + 2.9 * share), 0), [(0, 0.2), *cone] if mesh.fine else cone, green, 3 + tiers)


def _grass(mesh: Mesh, chance: random.Random, radius: float) -> None:
    for _ in range(1500):
        angle, distance = chance.uniform(0, math.tau), chance.uniform(7.2, radius)
        x, z = distance * math.sin(angle), distance * math.cos(angle)
        green = Paint((chance.uniform(0.28, 0.42), chance.uniform(0.42, 0.5), 0.2))
        for _ in range(0 if z < 0 and abs(x) < 2.2 else 3):
            east, south = chance.uniform(-0.12, 0.12), chance.uniform(-0.12, 0.12)
            tip = x + east, chance.uniform(0.12, 0.32), z + south
            blade = [(x - south / 4, 0, z + east / 4), (x + south / 4, 0, z - east / 4), tip]
            mesh.face(blade, green, [(0, 1, 0)] * 3)
            mesh.face(blade[::-1], green, [(0, 1, 0)] * 3)


def _marks(mesh: Mesh, chance: random.Random, scene: dict[str, Any]) -> None:
    """Flat stand-ins for what pixels would draw: the campfire's shadows, and the cobbles."""
    casters = [(one["at"], 0.33, 1.3) for one in scene["characters"]]
    casters += [(one["at"], one["reach"], 0.6) for one in scene["props"] if one["at"] != scene["fire"]]
    for (x, z), width, length in casters:
        mesh.place(x, z, math.degrees(math.atan2(x - scene["fire"][0], z - scene["fire"][1])))
        outline = (-1, 0), (-0.9, 1.4), (0, 2), (0.9, 1.4), (1, 0), (0, -0.25 / length)
        mesh.face([(a * width, 0.02, b * length) for a, b in outline], _GROUND._replace(colour=[0.7] * 3))
    for _ in range(110):
        angle, distance = chance.uniform(0, math.tau), 6.8 * math.sqrt(chance.random())
        mesh.place(distance * math.sin(angle), distance * math.cos(angle), chance.uniform(0, 90))
        size, tint = chance.uniform(0.1, 0.2), chance.choice((0.86, 1.12, 1.2))
        stone = (-1, 0.1), (-0.4, 0.9), (0.8, 0.7), (1, -0.5), (-0.2, -0.9)
        mesh.face([(a * size, 0.01, b * size) for a, b in stone], _GROUND._replace(colour=[tint] * 3))
    mesh.place(0, 0)


def _ground(mesh: Mesh) -> None:
    """Rings, because baked light needs vertices in the square and hardly any outside the palisade."""
    radii = 110, 30, 15, 12.5, 10, 7.8, 6, 4.3, 2.7, 1.3, 0
    mesh.lathe((0, 0, 0), [(radius, 0) for radius in radii], _GROUND, 20)


def _hills(mesh: Mesh, chance: random.Random) -> None:
    count = 70 if mesh.fine else 28
    for distance, tallest in ((75, 11), (105, 23))[0 if mesh.fine else 1 :]:
        peaks = [tallest * (0.6 + 0.22 * math.sin(9 * step / count * math.pi) ** 2) for step in range(count)]
        peaks = [peak * chance.uniform(0.75, 1.15) for peak in peaks]
        for (step, left), (following, right) in itertools.pairwise(enumerate([*peaks, peaks[0]])):
            corners = (following, 0), (step, 0), (step, left), (following, right)
            mesh.face([_around(distance, y, at / count) for at, y in corners], Paint((0.14, 0.16, 0.26)))


def _around(radius: float, y: float, share: float) -> Triple:
    return radius * math.sin(share * math.tau), y, radius * math.cos(share * math.tau)
