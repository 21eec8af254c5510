"""The village and its people, built from the scene's data."""

import itertools
import math
import random
from typing import Any

from sample_game.mesh import Mesh, Triple

_WOOD, _STONE, _LAMP = (0.30, 0.19, 0.11), (0.45, 0.44, 0.45), (1.0, 0.76, 0.36)
_EARTH, _GRASS = (0.52, 0.42, 0.30), (0.27, 0.42, 0.20)
_SKY = ((-2, (0.50, 0.36, 0.40)), (0, (0.50, 0.36, 0.40)), (5, (0.86, 0.52, 0.38)), (18, (0.36, 0.30, 0.50)),
        (70, (0.10, 0.12, 0.28)))  # fmt: skip


def scenery(scene: dict[str, Any]) -> Mesh:
    """Roughly near to far, so that the depth test spares the work on what is hidden."""
    mesh, chance = Mesh(), random.Random(scene["trees"]["seed"])
    mesh.place(*scene["fire"])
    for index in range(9):
        angle = index * math.tau / 9
        mesh.cone((0.6 * math.sin(angle), 0, 0.6 * math.cos(angle)), (0.19, 0.11), 0.17, _STONE)
    for at in scene["barrels"]:
        mesh.place(*at)
        mesh.cone((0, 0, 0), (0.3, 0.38), 0.45, (0.48, 0.31, 0.17))
        mesh.cone((0, 0.45, 0), (0.38, 0.3), 0.45, (0.48, 0.31, 0.17))
    for house in scene["houses"]:
        _house(mesh, house)
    trees = scene["trees"]
    for index in range(trees["count"]):
        angle = (index + chance.random()) * math.tau / trees["count"]
        distance = chance.uniform(trees["from_radius"], trees["to_radius"])
        mesh.place(distance * math.sin(angle), distance * math.cos(angle))
        size, green = chance.uniform(1.1, 1.9), (0.10, chance.uniform(0.26, 0.38), 0.18)
        mesh.box((0, 0, 0), (0.35, size, 0.35), _WOOD)
        mesh.cone((0, size, 0), (size, 0.3 * size), 1.6 * size, green)
        mesh.cone((0, 2.3 * size, 0), (0.7 * size, 0), 1.9 * size, green)
    mesh.place(0, 0)
    _ground(mesh, chance)
    _sky(mesh)
    return mesh


def flames() -> Mesh:
    mesh = Mesh()
    mesh.cone((0, 0, 0), (0.3, 0), 0.9, (1.0, 0.5, 0.1), glow=True)
    for x, z in ((0.2, 0.12), (-0.2, 0.14), (0.0, -0.24)):
        mesh.cone((x, 0, z), (0.17, 0), 0.55, (1.0, 0.8, 0.25), glow=True)
    return mesh


def figure(character: dict[str, Any]) -> Mesh:
    """Stands at the origin and faces +z."""
    mesh, build = Mesh(), character["build"]
    clothes, hair, skin = character["clothes"], character["hair"], character["skin"]
    for side in (-1, 1):
        mesh.box((side * 0.12 * build, 0, 0), (0.17, 0.6, 0.2), (0.16, 0.13, 0.12))
        mesh.box((side * 0.31 * build, 0.86, 0), (0.14, 0.52, 0.17), clothes)
        mesh.box((side * 0.31 * build, 0.74, 0), (0.12, 0.12, 0.13), skin)
        mesh.box((side * 0.07, 1.61, 0.15), (0.065, 0.045, 0.01), (1, 1, 1))
        mesh.box((side * 0.07, 1.612, 0.156), (0.03, 0.04, 0.01), (0.05, 0.05, 0.08))
        mesh.box((side * 0.07, 1.67, 0.155), (0.085, 0.018, 0.01), hair)
    mesh.cone((0, 0.5, 0), (0.31 * build, 0.23 * build), 0.42, clothes)
    mesh.cone((0, 0.92, 0), (0.24 * build, 0.24 * build), 0.08, (0.12, 0.09, 0.07))
    mesh.cone((0, 1.0, 0), (0.23 * build, 0.28 * build), 0.41, clothes)
    mesh.box((0, 1.41, 0), (0.3, 0.33, 0.3), skin)
    mesh.box((0, 1.54, 0.165), (0.05, 0.07, 0.04), skin)
    mesh.box((0, 1.72, -0.01), (0.34, 0.09, 0.35), hair)
    mesh.box((0, 1.5 if character["beard"] else 1.25, -0.1), (0.35, 0.25 if character["beard"] else 0.5, 0.2), hair)
    if character["beard"]:
        mesh.box((0, 1.33, 0.12), (0.31, 0.2, 0.11), hair)
    mesh.box((0, 1.475, 0.17 if character["beard"] else 0.15), (0.1, 0.02, 0.02), (0.35, 0.1, 0.1))
    return mesh


def _house(mesh: Mesh, house: dict[str, Any]) -> None:
    width, height, depth = house["size"]
    mesh.place(house["at"][0], house["at"][1], house["turn"])
    mesh.box((0, 0, depth / 2), (0.95, 1.9, 0.12), _WOOD)
    mesh.box((0, 2.15, depth / 2), (width, 0.12, 0.1), _WOOD)
    for side in (-1, 1):
        mesh.box((side * width * 0.3, 1.1, depth / 2), (0.7, 0.7, 0.08), _LAMP, glow=True)
        mesh.box((side * width * 0.3, 1.1, depth / 2), (0.06, 0.7, 0.12), _WOOD)
        mesh.box((side * width * 0.3, 1.42, depth / 2), (0.7, 0.06, 0.12), _WOOD)
        mesh.box((side * width / 2, 0, depth / 2), (0.22, height, 0.22), _WOOD)
    mesh.box((0, 0, 0), house["size"], house["wall"])
    mesh.box((width * 0.28, height, -0.4), (0.5, depth * 0.55, 0.5), _STONE)
    x, z, ridge = width / 2 + 0.3, depth / 2 + 0.35, height + depth * 0.45
    for side in (-1, 1):
        eave: list[Triple] = [(-side * x, height, side * z), (side * x, height, side * z)]
        mesh.face([*eave, (side * x, ridge, 0), (-side * x, ridge, 0)], house["roof"])
        mesh.face([(side * x, height, side * z), (side * x, height, -side * z), (side * x, ridge, 0)], _WOOD)
    mesh.face([(-x, height, -z), (x, height, -z), (x, height, z), (-x, height, z)], _WOOD)


def _ground(mesh: Mesh, chance: random.Random) -> None:
    radii = (0.01, 1.5, 3, 4.5, 6, 8, 10.5, 14, 20, 30, 45, 82)
    for inner, outer in itertools.pairwise(radii):
        for index in range(20):
            tint = chance.uniform(0.94, 1.06)
            colours = [[tint * part for part in (_EARTH if r < 7 else _GRASS)] for r in (inner, outer, outer, inner)]
            corners = ((inner, index), (outer, index), (outer, index + 1), (inner, index + 1))
            mesh.blend([_around(radius, 0, step) for radius, step in corners], colours)


def _sky(mesh: Mesh) -> None:
    for (low, below), (high, above) in itertools.pairwise(_SKY):
        for index in range(20):
            corners = ((low, index + 1), (low, index), (high, index), (high, index + 1))
            mesh.blend([_around(80, y, step) for y, step in corners], [below, below, above, above], glow=True)


def _around(radius: float, y: float, step: int) -> Triple:
    return radius * math.sin(step * math.tau / 20), y, radius * math.cos(step * math.tau / 20)
