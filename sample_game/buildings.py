"""Houses, the palisade and its gate."""

import math
import random
from typing import Any

from sample_game.mesh import Mesh, Paint, Surface, Triple
from sample_game.props import IRON, STONE, TIMBER, WOOD
from sample_game.world import GATE_HALF_WIDTH

_WINDOW = Paint((1.0, 0.62, 0.27), Surface.GLOW)
_STOREY = 2.45


def house(mesh: Mesh, data: dict[str, Any]) -> None:
    width, height, depth = data["size"]
    mesh.place(data["at"][0], data["at"][1], data["turn"])
    mesh.light((0, 1.5, depth / 2 + 1.0), 0.7, 0)
    _roof(mesh, data)
    for quarter in range(4):
        mesh.place(data["at"][0], data["at"][1], data["turn"] + 90 * quarter)
        span, out = (depth, width / 2) if quarter % 2 else (width, depth / 2)
        _wall(mesh, (span, height, out), Paint(data["wall"], Surface.ROUGH), door=quarter == 0)


def palisade(mesh: Mesh, radius: float) -> None:
    chance, count = random.Random(2), 250 if mesh.fine else 100
    gap = math.degrees((GATE_HALF_WIDTH + 0.3) / radius)
    half = math.pi * radius / count
    for index in range(count):
        mesh.place(0, 0, gap + (360 - 2 * gap) * (index + 0.5) / count)
        top, tint = chance.uniform(2.3, 2.75), chance.uniform(0.75, 1.1)
        paint = Paint([tint * part for part in WOOD.colour], Surface.WOOD)
        if mesh.fine:
            mesh.lathe((0, 0, -radius), [(half * 1.1, 0), (half * 1.05, top), (0, top + 0.4)], paint, 6)
            mesh.panel((0, 1.7, 0.21 - radius), 2.05 * half, 0.14, TIMBER)
        else:
            outline = (-half, 0), (half, 0), (half, top), (0, top + 0.5), (-half, top)
            mesh.face([(x, y, -radius) for x, y in outline], paint)
    mesh.place(0, -radius)
    for side in (-1, 1):
        x = side * (GATE_HALF_WIDTH + 0.4)
        mesh.box((x, 0, 0), (0.8, 1.1, 0.9), STONE)
        mesh.box((x, 1.1, 0), (0.6, 3.1, 0.6), TIMBER)
        mesh.rod((x, 3.1, 0), (side * 0.9, 4.0, 0), (0.1, 0.1), TIMBER)
        flag = (-0.24, 3.85), (-0.24, 2.95), (0, 2.7), (0.24, 2.95), (0.24, 3.85)
        mesh.face([(x + across, y, 0.33) for across, y in flag], Paint((0.18, 0.28, 0.58)))
    mesh.box((0, 3.9, 0), (5.4, 0.3, 0.5), TIMBER)
    mesh.rod((GATE_HALF_WIDTH + 0.4, 2.6, 0.2), (GATE_HALF_WIDTH - 0.9, 2.6, 1.0), (0.035, 0.025), IRON)
    _gable(mesh, (3.0, 4.2, 1.0), 0.85, Paint((0.46, 0.24, 0.18), Surface.TILES))


def gate_leaf(mesh: Mesh) -> None:
    """Hinged at the origin, and reaching along +x."""
    plank = GATE_HALF_WIDTH / 5
    for index in range(5):
        paint = Paint([(0.9 + 0.16 * (index % 2)) * part for part in WOOD.colour], Surface.WOOD)
        mesh.box(((index + 0.5) * plank, 0.05, 0), (plank - 0.015, 2.7 + 0.1 * index, 0.1), paint)
    for y in (0.55, 2.1):
        mesh.box((GATE_HALF_WIDTH / 2, y, 0), (GATE_HALF_WIDTH - 0.05, 0.14, 0.15), IRON)


def _wall(mesh: Mesh, size: Triple, plaster: Paint, *, door: bool) -> None:
    span, height, out = size

    def beam(x: float, y: float, wide: float, tall: float, paint: Paint = TIMBER, proud: float = 0.05) -> None:
        if mesh.fine:
            mesh.box((x, y, out), (wide, tall, 2 * proud), paint)
        else:
            mesh.panel((x, y, out + proud / 2), wide, tall, paint)

    mesh.panel((0, 0.55, out), span, height - 0.55, plaster)
    beam(0, 0, span + 0.1, 0.55, STONE, 0.07)
    for side in (-1, 1):
        beam(side * (span / 2 - 0.05), 0.55, 0.22, height - 0.55, proud=0.06)
    if door:
        beam(0, 0, 1.0, 2.0, WOOD, 0.1)
        if mesh.fine:
            beam(0, 0, 1.24, 2.12, proud=0.085)
            mesh.ball((0.33, 1.0, out + 0.12), (0.04, 0.04, 0.04), IRON)
    for storey in range(round(height / _STOREY)):
        floor = storey * (_STOREY - 0.25)
        beam(0, min(height - 0.16, floor + _STOREY - 0.15), span, 0.16)
        for place in ((-0.3, 0, 0.3) if storey else (-0.3, 0.3)) if door else (0,):
            x, y = place * span, floor + 1.1
            beam(x, y, 0.7, 0.8, _WINDOW, 0.04)
            beam(x, y, 0.06, 0.8, proud=0.07)
            beam(x, y + 0.42, 0.7, 0.06, proud=0.065)
            if mesh.fine:
                beam(x, y - 0.08, 0.86, 0.96, proud=0.03)
                beam(x, y - 0.12, 1.0, 0.08, WOOD, 0.14)
                mesh.light((x, y + 0.4, out + 0.3), 0, 0.9)
        for side in (-1, 1) if mesh.fine and not door else ():
            foot, head = (side * 0.7, floor + 0.55 - 0.3 * storey, out), (side * (span / 2 - 0.1), floor + 2.35, out)
            mesh.rod(foot, head, (0.07, 0.07), TIMBER)


def _roof(mesh: Mesh, data: dict[str, Any]) -> None:
    width, height, depth = data["size"]
    rise = depth * 0.52
    _gable(mesh, (width / 2 + 0.4, height - 0.2, depth / 2 + 0.45), rise + 0.3, Paint(data["roof"], Surface.TILES))
    for side in (-1, 1):
        x, z = side * width / 2, side * depth / 2
        mesh.face([(x, height, z), (x, height, -z), (x, height + rise, 0)], WOOD)
    mesh.box((width * 0.28, height, -0.5), (0.6, rise + 0.7, 0.6), STONE)
    mesh.chimneys.append(mesh.point((width * 0.28, height + rise + 0.7, -0.5)))


def _gable(mesh: Mesh, corner: Triple, rise: float, paint: Paint) -> None:
    x, y, z = corner
    for side in (-1, 1):
        slope = [(-side * x, y, side * z), (side * x, y, side * z), (side * x, y + rise, 0), (-side * x, y + rise, 0)]
        mesh.face(slope, paint)
        mesh.face(slope[::-1], TIMBER)
        for index in range(4) if mesh.fine else ():
            mesh.rod(slope[index - 1], slope[index], (0.09, 0.09), TIMBER)
