"""A character's body, in rigid parts, and where each part is in a frame."""

import math
from typing import Any

from pyglm import glm

from sample_game.actor import Actor
from sample_game.mesh import Mesh, Paint, Surface
from sample_game.props import BRASS, IRON, STEEL, WOOD

_LEATHER, _LINEN = Paint((0.36, 0.24, 0.16)), Paint((0.92, 0.88, 0.78))
_X, _Y, _Z = glm.vec3(1, 0, 0), glm.vec3(0, 1, 0), glm.vec3(0, 0, 1)


def body(look: dict[str, Any], *, fine: bool) -> Mesh:
    """Stands at the origin and faces +z."""
    mesh, build, outfit, clothes = Mesh(fine=fine), look["build"], look["outfit"], Paint(look["clothes"])

    def wrap(profile: list[tuple[float, float]], paint: Paint, arc: float = math.tau, proud: float = 0) -> None:
        rings = [(radius * build + proud, y) for radius, y in profile]
        sides = math.ceil((20 if fine else 8) * arc / math.tau)
        mesh.lathe((0, 0, 0), rings, paint, sides, smooth=True, depth=0.74, arc=arc)

    waist = {"smith": 0.23, "innkeeper": 0.17, "guard": 0.2}[outfit]
    chest = [(waist, 0.98), (0.225, 1.2), (0.21, 1.33)]
    skirt = [(0.38, 0.04), (0.32, 0.5), (0.25, 0.85)] if outfit == "innkeeper" else [(0.25, 0.6), (0.235, 0.8)]
    wrap([*skirt, *chest], STEEL._replace(colour=(0.42, 0.44, 0.48)) if outfit == "guard" else clothes)
    wrap([chest[-1], (0.15, 1.4), (0.04, 1.43)], {"guard": STEEL, "innkeeper": _LINEN}.get(outfit, clothes))
    wrap([(waist, 0.94), (waist, 1.02)], Paint((0.16, 0.11, 0.09)), proud=0.03)
    mesh.box((0, 0.945, (waist * build + 0.03) * 0.74), (0.07, 0.07, 0.02), BRASS)
    mesh.rod((0, 1.38, 0), (0, 1.52, 0), (0.06 * build, 0.055 * build), Paint(look["skin"], Surface.SKIN), 10)
    if outfit == "innkeeper":
        wrap([(0.345, 0.3), *skirt[1:], chest[0]], _LINEN, 1.7, 0.018)
        for y in (1.08, 1.15, 1.22) if fine else ():
            mesh.ball((0, y, 0.133 + (y - 1.08) * 0.17), (0.012, 0.012, 0.012), BRASS)
        return mesh
    wrap([(0.255, 0.45), *skirt, *chest], _LEATHER if outfit == "smith" else clothes, 1.8, 0.016)
    if outfit == "guard":
        mesh.ball((0, 1.2, 0.186), (0.05, 0.07, 0.012), BRASS)
    for x in (-0.105 * build, 0.105 * build):
        mesh.rod((x, 0.3, 0), (x, 0.7, 0), (0.075, 0.1), Paint((0.22, 0.2, 0.22)), 10)
        mesh.rod((x, 0, 0), (x, 0.34, 0), (0.075, 0.09), _LEATHER, 10)
        mesh.ball((x, 0.04, 0.07), (0.08, 0.07, 0.15), _LEATHER, 10)
    return mesh


def arm(look: dict[str, Any], side: int, *, fine: bool) -> Mesh:
    """Hangs from the origin. `side` is the sign of its shoulder's x, and the tool is in the hand at -1."""
    mesh, outfit, skin = Mesh(fine=fine), look["outfit"], Paint(look["skin"], Surface.SKIN)
    thick, sleeve = 0.058 * look["build"], _LINEN if outfit == "innkeeper" else Paint(look["clothes"])
    holds = side < 0 and outfit != "innkeeper"
    elbow = side * 0.06, -0.26, -0.02
    x, y, z = hand = (side * 0.08, -0.33, 0.23) if holds else (side * 0.04, -0.49, 0.11)
    mesh.ball((0, -0.01, 0), [thick * 1.4] * 3, STEEL if outfit == "guard" else sleeve, 12)
    mesh.rod((0, 0, 0), elbow, (thick * 1.2, thick), sleeve, 10)
    if fine:
        mesh.ball(elbow, [thick * 1.03] * 3, sleeve, 10)
    mesh.rod(elbow, hand, (thick * 0.92, thick * 0.62), _LEATHER if outfit == "guard" else skin, 10)
    mesh.ball(hand, (thick * 0.85, thick, thick), skin, 10)
    if holds and outfit == "guard":
        mesh.rod((x, -1.3, z), (x, 0.75, z), (0.02, 0.02), WOOD, 6)
        mesh.lathe((x, 0.72, z), [(0.02, 0), (0.06, 0.08), (0, 0.34)], STEEL, 4, depth=0.3)
    elif holds:
        mesh.rod((x, y - 0.1, z), (x, y + 0.26, z), (0.018, 0.018), WOOD, 6)
        mesh.box((x, y + 0.22, z), (0.19, 0.09, 0.09), IRON)
    return mesh


def pose(actor: Actor) -> list[glm.mat4]:
    """The body, the arm at -x, the arm at +x and the head."""
    look, age, gesture = actor.data["look"], actor.age_s, actor.gesture
    breath, height = math.sin(age * 1.7), look["height"]
    root = glm.rotate(glm.translate(glm.vec3(actor.at[0], 0, actor.at[1])), actor.turn, _Y)
    root = glm.scale(glm.rotate(root, 0.012 * math.sin(age * 0.7), _Z), glm.vec3(1, 1 + 0.004 * breath, 1) * height)
    parts = [root]
    for side, lift in ((-1, 0.0), (1, gesture * (0.7 + 0.22 * math.sin(age * 3.1)))):
        shoulder = glm.translate(root, glm.vec3(side * (0.225 * look["build"] + 0.01), 1.32, 0))
        parts.append(glm.rotate(shoulder, 0.025 * breath - lift, _X))
    neck = glm.rotate(glm.translate(root, glm.vec3(0, 1.48, 0.01)), actor.gaze - actor.turn, _Y)
    neck = glm.rotate(neck, 0.015 * breath + 0.04 * gesture * math.sin(age * 5.3), _X)
    return [*parts, glm.translate(glm.rotate(neck, 0.04 * math.sin(age * 0.9), _Z), glm.vec3(0, 0.13, 0))]
