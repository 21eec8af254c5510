"""Things that stand in the village. Each is built around the mesh's present place, facing +z."""

import math
from collections.abc import Callable

from sample_game.mesh import Mesh, Paint, Surface, Triple

WOOD, TIMBER = Paint((0.52, 0.36, 0.22), Surface.WOOD), Paint((0.29, 0.19, 0.13), Surface.WOOD)
STONE, IRON = Paint((0.52, 0.50, 0.49), Surface.STONE), Paint((0.22, 0.22, 0.25), Surface.METAL)
STEEL, BRASS = Paint((0.70, 0.73, 0.78), Surface.METAL), Paint((0.80, 0.60, 0.24), Surface.METAL)
LAMP, COALS = Paint((1.0, 0.78, 0.42), Surface.GLOW), Paint((0.95, 0.36, 0.10), Surface.GLOW)


def lantern(mesh: Mesh, at: Triple, strength: float) -> None:
    """Unlit at a strength of 0."""
    mesh.lathe(at, [(0, 0), (0.08, 0), (0.115, 0.24)], LAMP if strength else Paint((0.75, 0.80, 0.78)), 4)
    mesh.lathe(at, [(0, 0.24), (0.16, 0.24), (0.03, 0.35), (0, 0.46)], BRASS, 4)
    if mesh.fine:
        mesh.lathe(at, [(0, -0.03), (0.11, -0.03), (0.09, 0.01)], BRASS, 4)
        for x, z in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            top = at[0] + 0.115 * x, at[1] + 0.24, at[2] + 0.115 * z
            mesh.rod((at[0] + 0.08 * x, at[1], at[2] + 0.08 * z), top, (0.012, 0.012), IRON)
    if strength:
        mesh.light((at[0], at[1] + 0.12, at[2]), strength, 0.8)


def mug(mesh: Mesh, at: Triple) -> None:
    x, y, z = at
    mesh.lathe(at, [(0, 0), (0.062, 0), (0.052, 0.14)], WOOD, 12 if mesh.fine else 6, smooth=True)
    mesh.ball((x, y + 0.14, z), (0.056, 0.025, 0.056), Paint((1.0, 0.93, 0.74)), 12)
    for height in (0.035, 0.11):
        mesh.rod((x + 0.05, y + height, z), (x + 0.1, y + height, z), (0.011, 0.011), BRASS)
    mesh.rod((x + 0.1, y + 0.025, z), (x + 0.1, y + 0.12, z), (0.012, 0.012), BRASS)


def bread(mesh: Mesh, at: Triple) -> None:
    mesh.ball((at[0], at[1] + 0.05, at[2]), (0.17, 0.07, 0.09), Paint((0.78, 0.54, 0.26), Surface.ROUGH), 10)


def sword(mesh: Mesh, at: Triple) -> None:
    x, y, z = at
    mesh.lathe(at, [(0, 0), (0.04, 0.12), (0.05, 0.85)], STEEL, 4, depth=0.25)
    mesh.box((x, y + 0.85, z), (0.26, 0.035, 0.04), BRASS)
    mesh.rod((x, y + 0.88, z), (x, y + 1.07, z), (0.02, 0.026), TIMBER)


def shield(mesh: Mesh, at: Triple) -> None:
    mesh.ball(at, (0.3, 0.34, 0.04), Paint((0.62, 0.16, 0.13), Surface.WOOD), 14)
    mesh.ball((at[0], at[1], at[2] + 0.03), (0.08, 0.08, 0.05), STEEL)


def campfire(mesh: Mesh) -> None:
    for index in range(10):
        x, z, grey = math.sin(index * 0.63), math.cos(index * 0.63), 0.3 + 0.04 * (index % 3)
        size = 0.19 + 0.03 * (index * 7 % 3)
        mesh.ball((0.7 * x, 0.04, 0.7 * z), (size, 0.15, size), Paint([grey] * 3, Surface.ROUGH), 6, smooth=False)
        if index % 2:
            mesh.rod((0.48 * x, 0.03, 0.48 * z), (0.06 * z, 0.46, 0.06 * x), (0.07, 0.05), Paint((0.13, 0.08, 0.06)), 6)
    mesh.lathe((0, 0.02, 0), [(0.4, 0), (0, 0.12)], COALS, 7)
    mesh.light((0, 0.95, 0), 8.0, 2.0)
    mesh.fires.append((mesh.point((0, 0.15, 0)), 1.0))


def bench(mesh: Mesh) -> None:
    mesh.box((0, 0.36, 0), (1.6, 0.09, 0.38), WOOD)
    for x in (-0.6, 0.6):
        mesh.rod((x, 0, 0), (x, 0.36, 0), (0.14, 0.13), TIMBER, 7)


def forge(mesh: Mesh) -> None:
    mesh.box((0, 0, 0), (1.9, 0.8, 1.3), STONE)
    mesh.box((0, 0.8, -0.5), (1.9, 1.0, 0.3), STONE)
    mesh.box((0, 0.8, 0.1), (1.1, 0.05, 0.7), COALS)
    for x in (-0.82, 0.82):
        mesh.box((x, 0.8, 0.1), (0.26, 1.0, 0.9), STONE)
    mesh.box((0, 1.8, 0), (2.05, 0.25, 1.4), STONE)
    mesh.box((0, 2.05, -0.15), (1.4, 0.5, 1.0), STONE)
    mesh.box((0, 2.55, -0.25), (0.8, 1.9, 0.75), STONE)
    mesh.light((0, 1.25, 0.75), 2.4, 1.4)
    mesh.fires.append((mesh.point((0, 0.85, 0.1)), 0.6))
    mesh.chimneys.append(mesh.point((0, 4.4, -0.25)))


def anvil(mesh: Mesh) -> None:
    mesh.lathe((0, 0, 0), [(0.36, 0), (0.3, 0.48), (0, 0.48)], TIMBER)
    mesh.lathe((0, 0.48, 0), [(0.24, 0), (0.1, 0.1), (0.16, 0.22)], IRON, 6, depth=0.7)
    mesh.box((0, 0.69, 0), (0.5, 0.12, 0.22), IRON)
    mesh.rod((-0.25, 0.75, 0), (-0.55, 0.79, 0), (0.065, 0.005), IRON, 6)
    mesh.box((0.03, 0.81, 0), (0.3, 0.02, 0.05), COALS)


def rack(mesh: Mesh) -> None:
    for x in (-0.85, 0.85):
        mesh.rod((x, 0, 0), (x, 2.15, 0), (0.07, 0.06), TIMBER)
    for y in (1.0, 2.05):
        mesh.rod((-1, y, 0), (1, y, 0), (0.055, 0.055), WOOD)


def table(mesh: Mesh) -> None:
    mesh.box((0, 0.78, 0), (1.5, 0.08, 0.8), WOOD)
    for x in (-0.55, 0.55):
        mesh.box((x, 0, 0), (0.1, 0.78, 0.55), TIMBER)
    lantern(mesh, (-0.45, 0.89, 0), 1.1)


def lamp(mesh: Mesh) -> None:
    mesh.rod((0, 0, 0), (0, 2.9, 0), (0.09, 0.07), TIMBER)
    mesh.rod((0, 2.72, 0), (0.7, 2.72, 0), (0.045, 0.045), TIMBER)
    lantern(mesh, (0.6, 2.25, 0), 2.0)


def signpost(mesh: Mesh) -> None:
    """The inn's sign, with its heron."""
    lamp(mesh)
    mesh.rod((0, 2.72, 0), (-1.05, 2.72, 0), (0.045, 0.045), TIMBER)
    mesh.box((-0.6, 1.92, 0), (0.72, 0.76, 0.04), Paint((0.12, 0.24, 0.34), Surface.WOOD))
    silver = Paint((0.88, 0.90, 0.94))
    mesh.ball((-0.66, 2.27, 0.02), (0.16, 0.08, 0.02), silver, 10)
    strokes = (-0.65, 2.22, -0.65, 1.99), (-0.54, 2.28, -0.58, 2.52), (-0.59, 2.53, -0.38, 2.5)
    for x, y, to_x, to_y in strokes:
        mesh.rod((x, y, 0.03), (to_x, to_y, 0.03), (0.028, 0.012), silver)


def well(mesh: Mesh) -> None:
    mesh.lathe((0, 0, 0), [(0.95, 0), (0.95, 0.8), (0.7, 0.8), (0.7, 0.4)], STONE, 10)
    mesh.lathe((0, 0.4, 0), [(0.7, 0), (0, 0)], Paint((0.05, 0.09, 0.16), Surface.METAL), 10)
    for x in (-0.82, 0.82):
        mesh.rod((x, 0.8, 0), (x, 2.2, 0), (0.07, 0.07), TIMBER)
    mesh.rod((-0.82, 1.6, 0), (0.82, 1.6, 0), (0.07, 0.07), WOOD, 6)
    mesh.lathe((0, 2.1, 0), [(0, 0.1), (1.3, 0), (0, 0.85)], Paint((0.5, 0.24, 0.18), Surface.TILES), 6)


def barrel(mesh: Mesh) -> None:
    mesh.lathe((0, 0, 0), [(0.3, 0), (0.38, 0.3), (0.38, 0.62), (0.3, 0.92), (0, 0.9)], WOOD, 12 if mesh.fine else 6)
    for y in (0.28, 0.59) if mesh.fine else ():
        mesh.lathe((0, y, 0), [(0.387, 0), (0.387, 0.05)], IRON, 12)


def crates(mesh: Mesh) -> None:
    for x, y, size in ((-0.4, 0, 0.75), (0.42, 0, 0.65), (-0.25, 0.75, 0.55)):
        mesh.box((x, y, 0), (size, size, size), WOOD)
        for level in (0, size - 0.07) if mesh.fine else ():
            mesh.box((x, y + level, 0), (size + 0.03, 0.075, size + 0.03), TIMBER)


def oak(mesh: Mesh) -> None:
    mesh.rod((0, 0, 0), (0.15, 3.4, 0), (0.34, 0.18), TIMBER, 7)
    for index in range(11 if mesh.fine else 3):
        out, size = (0, 1.8) if index == 0 else (1.4 if mesh.fine else 1.0, 1.4 - 0.05 * index)
        at = (
            out * math.sin(index * 2.2),
            4.8 - (1.1 - 0.45 * ((index - 1) % 4)) * bool(index),
            out * math.cos(index * 2.2),
        )
        leaves = Paint((0.62 + 0.06 * (index % 3), 0.32 + 0.05 * (index % 4), 0.12), Surface.ROUGH)
        mesh.ball(at, (size, 0.8 * size, size), leaves, 7 if mesh.fine else 12, smooth=False)


KINDS: dict[str, Callable[[Mesh], None]] = {
    build.__name__: build
    for build in (campfire, bench, forge, anvil, rack, table, lamp, signpost, well, barrel, crates, oak)
}
