"""A head, and the shapes that it blends between. It is centred on the origin and faces +z."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sample_game.actor import MOUTH_SHAPES
from sample_game.mesh import Floats, Mesh, Paint, Surface, Triple, weld
from sample_game.props import BRASS, STEEL

Outline = Sequence[tuple[float, float]]

_SKULL = (0, 0, 0), (0.15, 0.17, 0.15)
_WHITE, _DARK = Paint((0.97, 0.95, 0.92), Surface.SKIN), Paint((0.07, 0.04, 0.04))


class Face:
    """The head is built once at rest and once for each shape. All have the same triangles, so they can be mixed."""

    def __init__(self, look: dict[str, Any], *, fine: bool) -> None:
        rest = _Head(look, {}, fine).mesh.data()
        changes = np.zeros((len(MOUTH_SHAPES) + 1, *rest.shape), np.float32)
        for change, shape in zip(changes, (*MOUTH_SHAPES, "blink"), strict=True):
            moved = _Head(look, {shape: 1}, fine, top=False).mesh.data()
            change[: len(moved)] = moved - rest[: len(moved)]
        kept, self.indices = weld(np.hstack([rest, *changes]))
        self.rest, self._changes = rest[kept], np.ascontiguousarray(changes[:, kept])

    def blend(self, weights: Sequence[float]) -> Floats:
        """The vertices for `Actor.weights`."""
        # Not a matrix product, which would wake BLAS's threads on cores that inference is using.
        blended: Floats = self.rest + np.einsum("s,svc->vc", np.array(weights, np.float32), self._changes)
        return blended


class _Head:
    def __init__(self, look: dict[str, Any], pose: Mapping[str, float], fine: bool, *, top: bool = True) -> None:
        self.mesh, self._look = Mesh(fine=fine), look
        self._skin, self._hair = Paint(look["skin"], Surface.SKIN), Paint(look["hair"], Surface.SKIN)
        bearded, drop = look["outfit"] == "smith", 0.02 * pose.get("open", 0)
        self._jaw = (0, -0.075 - drop / 2, 0.025), (0.1, 0.1 + drop / 2, 0.108)
        if bearded:
            self._jaw = (0, -0.125 - drop / 2, 0.04), (0.135, 0.125 + drop / 2, 0.125)
        self.mesh.ball(*self._jaw, self._hair if bearded else self._skin, 20)
        self._mouth(pose, -0.098 if bearded else -0.088)
        for side in (-1, 1):
            self._eye(side, pose.get("blink", 0), pose.get("open", 0))
        if top:
            self._top()

    def _mouth(self, pose: Mapping[str, float], y: float) -> None:
        opened, wide, pursed, closed, teeth = (pose.get(shape, 0) for shape in MOUTH_SHAPES)
        half = 0.04 + 0.016 * wide - 0.019 * pursed - 0.003 * opened + 0.003 * closed
        up = 0.002 + 0.006 * opened + 0.004 * wide + 0.009 * pursed + 0.009 * teeth - 0.001 * closed
        down = 0.0025 + 0.032 * opened + 0.006 * wide + 0.009 * pursed - 0.001 * closed
        lip, smile = 0.009 + 0.003 * pursed - 0.005 * closed, 0.007 + 0.005 * wide - 0.007 * pursed - 0.005 * closed
        ring = self._ring(16)
        inner = [(half * a, y + smile * a * a + b * (up if b > 0 else down)) for a, b in ring]
        outer = [(x + 0.6 * lip * a, level + lip * b) for (x, level), (a, b) in zip(inner, ring, strict=True)]
        red, green, blue = self._look["skin"]
        rouge = 0.5 if self._look["outfit"] == "innkeeper" else 0.7
        lips = Paint((0.92 * red, rouge * green, 1.15 * rouge * blue), Surface.SKIN)
        for index in range(len(ring)):
            quad = inner[index - 1], outer[index - 1], outer[index], inner[index]
            self._decal(quad, lips, 0.006 + 0.006 * pursed)
        self._patch(inner, Paint((0.2, 0.04, 0.05)), 0.002)
        # The teeth hang from the upper lip, and follow its curve.
        showing = 0.009 * opened + 0.007 * wide + 0.002 * pursed + 0.01 * teeth
        gums = [(x, level, b) for (x, level), (_, b) in zip(inner, ring, strict=True) if b > -0.01]
        for (x, level, b), (to_x, to_level, to_b) in itertools.pairwise(gums):
            tooth = (x, level - showing * b), (x, level), (to_x, to_level), (to_x, to_level - showing * to_b)
            self._decal(tooth, _WHITE, 0.004)

    def _eye(self, side: int, blink: float, lift: float) -> None:
        x, y, tall = side * 0.058, 0.012 - 0.006 * blink, 1 - blink
        ring = self._ring(14)

        def oval(east: float, up: float, width: float, height: float, paint: Paint, layer: int) -> None:
            outline = [(x + east + width * a, y + (up + height * b) * tall) for a, b in ring]
            self._patch(outline, paint, 0.001 * layer)

        self._patch([(x + 0.032 * a, y + 0.004 + (0.004 + 0.018 * tall) * b) for a, b in ring], _DARK, 0.001)
        oval(0, -0.001, 0.029, 0.019, _WHITE, 2)
        oval(-side * 0.003, 0.001, 0.018, 0.018, Paint(self._look["eyes"], Surface.SKIN), 3)
        oval(-side * 0.003, 0.001, 0.009, 0.011, _DARK, 4)
        if self.mesh.fine:
            oval(0.004, 0.008, 0.004, 0.004, Paint((1, 1, 1), Surface.GLOW), 5)
        thick, slant = {"smith": (0.012, 0.006), "innkeeper": (0.005, -0.003), "guard": (0.009, -0.009)}[
            self._look["outfit"]
        ]
        brow = 0.054 + 0.008 * lift - 0.004 * blink
        points = [self._on(x + side * 0.033 * a, brow + slant * a - 0.006 * a * a, 0.002) for a in (-1, 0, 1)]
        self.mesh.rod(points[0], points[1], (thick * 0.8, thick), self._hair)
        self.mesh.rod(points[1], points[2], (thick, thick * 0.5), self._hair)

    def _top(self) -> None:
        mesh, outfit, skin, hair = self.mesh, self._look["outfit"], self._skin, self._hair
        sides = 20 if mesh.fine else 8
        mesh.ball(*_SKULL, skin, 24)
        nose = 0.019 if outfit == "innkeeper" else 0.027
        ruddy = Paint((skin.colour[0], skin.colour[1] * 0.88, skin.colour[2] * 0.88), Surface.SKIN)
        mesh.ball((0, -0.03, 0.148), (nose, nose * 1.15, nose * 1.1), ruddy, 12)
        for side in (-1, 1):
            mesh.ball((side * 0.15, -0.01, 0), (0.02, 0.038, 0.026), ruddy)
            if outfit == "innkeeper":
                mesh.ball((side * 0.155, -0.06, 0.005), (0.012, 0.016, 0.012), BRASS)
                frame = mesh.frame
                mesh.tilt(side * 38)
                mesh.ball((0, 0.125, 0.045), (0.11, 0.06, 0.105), hair, 16)
                mesh.frame = frame
            else:
                root, tip = self._on(side * 0.004, -0.062, 0.008), self._on(side * 0.075, -0.086, 0.014)
                mesh.rod(root, tip, (0.016, 0.006), hair, 8)
        if outfit == "innkeeper":
            mesh.ball((0, 0.02, -0.04), (0.168, 0.175, 0.155), hair, 18)
            mesh.ball((0, 0.19, -0.09), (0.08, 0.075, 0.08), hair, 12)
            mesh.ball((0, 0.155, -0.07), (0.1, 0.04, 0.1), Paint((0.75, 0.2, 0.18)), 12)
        elif outfit == "smith":
            mesh.ball((0, -0.015, -0.04), (0.158, 0.115, 0.135), hair, 16)
            band = [(0.143, 0.08), (0.122, 0.118)]
            mesh.lathe((0, 0, 0), band, Paint((0.62, 0.16, 0.13)), sides, smooth=True)
        else:
            mesh.ball((0, -0.01, -0.04), (0.156, 0.13, 0.135), hair, 16)
            dome = [(0, 0.1), (0.225, 0.07), (0.155, 0.105), (0.135, 0.16), (0.08, 0.21), (0, 0.235)]
            mesh.lathe((0, 0, 0), dome, STEEL, sides, smooth=True)
            mesh.ball((0, 0.26, -0.04), (0.02, 0.06, 0.1), Paint((0.75, 0.2, 0.18)))

    def _ring(self, count: int) -> Outline:
        count = count if self.mesh.fine else 8
        return [(math.cos(step * math.tau / count), math.sin(step * math.tau / count)) for step in range(count)]

    def _patch(self, outline: Outline, paint: Paint, proud: float) -> None:
        """A fan from its middle, as a flat one would sink into the curve of the face."""
        middle = sum(x for x, _ in outline) / len(outline), sum(y for _, y in outline) / len(outline)
        for index in range(len(outline)):
            self._decal([middle, outline[index - 1], outline[index]], paint, proud)

    def _decal(self, outline: Outline, paint: Paint, proud: float) -> None:
        points = [self._on(x, y, proud) for x, y in outline]
        self.mesh.face(points, paint, points)

    def _on(self, x: float, y: float, proud: float) -> Triple:
        """The point on the front of the face."""
        depths = (
            at[2] + radii[2] * math.sqrt(max(0, 1 - (x / radii[0]) ** 2 - ((y - at[1]) / radii[1]) ** 2))
            for at, radii in (_SKULL, self._jaw)
        )
        return x, y, max(depths) + proud
