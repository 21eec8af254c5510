"""Triangles from a few solids."""

import itertools
import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from pyglm import glm

Triple = Sequence[float]
Floats = npt.NDArray[np.float32]
Indices = npt.NDArray[np.intp]


class Surface(IntEnum):
    """The pattern that shaders/surface.glsl draws."""

    PLAIN = 0
    GLOW = 1
    WOOD = 2
    STONE = 3
    TILES = 4
    GROUND = 5
    ROUGH = 6
    METAL = 7
    SKIN = 8


class Paint(NamedTuple):
    colour: Triple
    surface: Surface = Surface.PLAIN


class Light(NamedTuple):
    at: Triple
    strength: float
    halo: float
    """The radius of the glow around it."""


def weld(rows: Floats) -> tuple[Indices, Indices]:
    """The rows to keep, and the kept row that stands for each row. A shared vertex is then shaded only once."""
    rounded = np.ascontiguousarray(np.round(rows * 2000), np.int32)
    _, kept, indices = np.unique(rounded.view(f"V{rounded[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return kept, indices


class Mesh:
    """Each vertex is a position, a normal, a colour and a surface. Solids stand on the point that places them."""

    def __init__(self, *, fine: bool) -> None:
        self.fine = fine
        """Whether to spend triangles on detail. Software GL pays about a microsecond for each that it shows."""
        self.frame = glm.mat4()
        self.lights: list[Light] = []
        self.fires: list[tuple[Triple, float]] = []
        self.chimneys: list[Triple] = []
        self._values: list[float] = []

    def place(self, x: float, z: float, turn_degrees: float = 0) -> None:
        """Set where the next solids go."""
        self.frame = glm.rotate(glm.translate(glm.vec3(x, 0, z)), math.radians(turn_degrees), glm.vec3(0, 1, 0))

    def tilt(self, degrees: float) -> None:
        """Lean the next solids about z."""
        self.frame = glm.rotate(self.frame, math.radians(degrees), glm.vec3(0, 0, 1))

    def point(self, at: Triple) -> Triple:
        return (self.frame * glm.vec3(at[0], at[1], at[2])).to_tuple()

    def light(self, at: Triple, strength: float, halo: float) -> None:
        self.lights.append(Light(self.point(at), strength, halo))

    def face(self, corners: Sequence[Triple], paint: Paint, normals: Sequence[Triple] = ()) -> None:
        """A convex polygon, with its corners anticlockwise as seen from outside. It is flat without `normals`."""
        points = [self.frame * glm.vec3(x, y, z) for x, y, z in corners]
        turn = glm.mat3(self.frame)
        ways = [turn * glm.vec3(x, y, z) for x, y, z in normals]
        ways = ways or [glm.cross(points[2] - points[0], points[-1] - points[1])] * len(points)
        rows = [
            (*point.to_tuple(), *(way / (glm.length(way) or 1)).to_tuple(), *paint.colour, paint.surface)
            for point, way in zip(points, ways, strict=True)
        ]
        for index in range(1, len(rows) - 1):
            self._values += rows[0] + rows[index] + rows[index + 1]

    def panel(self, at: Triple, width: float, height: float, paint: Paint) -> None:
        """Upright, and facing +z."""
        x, y, z = at
        left, right = x - width / 2, x + width / 2
        self.face([(left, y, z), (right, y, z), (right, y + height, z), (left, y + height, z)], paint)

    def box(self, at: Triple, size: Triple, paint: Paint) -> None:
        (x, y, z), (width, height, depth) = at, size
        ring = [(x + a * width / 2, z + b * depth / 2) for a, b in ((-1, 1), (1, 1), (1, -1), (-1, -1))]
        bottom, top = [(a, y, b) for a, b in ring], [(a, y + height, b) for a, b in ring]
        for index in range(4):
            self.face([bottom[index - 1], bottom[index], top[index], top[index - 1]], paint)
        self.face(top, paint)
        self.face(bottom[::-1], paint)

    def lathe(
        self,
        at: Triple,
        profile: Sequence[tuple[float, float]],
        paint: Paint,
        sides: int = 8,
        *,
        smooth: bool = False,
        depth: float = 1,
        arc: float = math.tau,
    ) -> None:
        """Spin (radius, height) pairs, lowest first. `depth` squashes it along z, and `arc` is centred on +z."""
        ways = [(math.sin(angle), math.cos(angle)) for angle in np.linspace(-arc / 2, arc / 2, sides + 1)]
        rings = []
        for index, (radius, y) in enumerate(profile):
            below, above = profile[max(0, index - 1)], profile[min(len(profile) - 1, index + 1)]
            out, up = above[1] - below[1], below[0] - above[0]
            rings.append(
                [
                    ((at[0] + radius * x, at[1] + y, at[2] + radius * z * depth), (out * x, up, out * z / depth))
                    for x, z in ways
                ]
            )
        for level, side in itertools.product(range(len(rings) - 1), range(sides)):
            low, high = rings[level], rings[level + 1]
            corners = low[side : side + 1 + bool(profile[level][0])]
            corners += high[side : side + 1 + bool(profile[level + 1][0])][::-1]
            self.face([point for point, _ in corners], paint, [way for _, way in corners] if smooth else ())

    def ball(self, at: Triple, radii: Triple, paint: Paint, sides: int = 8, *, smooth: bool = True) -> None:
        """Centred on `at`. A coarse mesh gets half of the sides."""
        sides = sides if self.fine else max(4, sides // 2)
        angles = np.linspace(0, math.pi, max(3, sides * 2 // 3) + 1)
        profile = [(round(radii[0] * math.sin(angle), 6), -radii[1] * math.cos(angle)) for angle in angles]
        self.lathe(at, profile, paint, sides, smooth=smooth, depth=radii[2] / radii[0])

    def rod(self, start: Triple, end: Triple, radii: tuple[float, float], paint: Paint, sides: int = 4) -> None:
        """With more than four sides it is shaded as round."""
        frame, origin = self.frame, glm.vec3(start[0], start[1], start[2])
        along = glm.vec3(end[0], end[1], end[2]) - origin
        length, axis = glm.length(along), glm.vec3(along.z, 0, -along.x)
        lean = math.atan2(glm.length(axis), along.y)
        self.frame = glm.rotate(glm.translate(frame, origin), lean, axis if glm.length(axis) else glm.vec3(1, 0, 0))
        count = sides if self.fine else min(sides, 5)
        self.lathe((0, 0, 0), [(radii[0], 0), (radii[1], length)], paint, count, smooth=sides > 4)
        if self.fine:
            self.lathe((0, 0, 0), [(0, 0), (radii[0], 0)], paint, count)
            self.lathe((0, length, 0), [(radii[1], 0), (0, 0)], paint, count)
        self.frame = frame

    def data(self) -> Floats:
        return np.array(self._values, np.float32).reshape(-1, 10)
