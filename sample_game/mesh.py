"""Flat-shaded triangles from a few solids."""

import math
from collections.abc import Sequence

import numpy as np
from pyglm import glm

Triple = Sequence[float]


class Mesh:
    """Each vertex is a position, a normal and a colour. Solids stand on the point that places them."""

    def __init__(self) -> None:
        self.frame = glm.mat4()
        self._values: list[float] = []

    def place(self, x: float, z: float, turn_degrees: float = 0) -> None:
        """Set where the next solids go."""
        self.frame = glm.rotate(glm.translate(glm.vec3(x, 0, z)), math.radians(turn_degrees), glm.vec3(0, 1, 0))

    def face(self, corners: Sequence[Triple], colour: Triple, *, glow: bool = False) -> None:
        """A convex polygon, with its corners anticlockwise as seen from outside."""
        self.blend(corners, [colour] * len(corners), glow=glow)

    def blend(self, corners: Sequence[Triple], colours: Sequence[Triple], *, glow: bool = False) -> None:
        points = [glm.vec3(self.frame * glm.vec4(x, y, z, 1)) for x, y, z in corners]
        normal = glm.vec3() if glow else glm.normalize(glm.cross(points[2] - points[0], points[-1] - points[1]))
        for index in range(1, len(points) - 1):
            for corner in (0, index, index + 1):
                self._values += [*points[corner], *normal, *colours[corner]]

    def box(self, at: Triple, size: Triple, colour: Triple, *, glow: bool = False) -> None:
        (x, y, z), (width, height, depth) = at, size
        ring = [(x + a * width / 2, z + b * depth / 2) for a, b in ((-1, 1), (1, 1), (1, -1), (-1, -1))]
        self._solid([(a, y, b) for a, b in ring], [(a, y + height, b) for a, b in ring], colour, glow)

    def cone(
        self, at: Triple, radii: tuple[float, float], height: float, colour: Triple, *, glow: bool = False
    ) -> None:
        """`radii` are those of the bottom and the top."""
        x, y, z = at
        angles = [(index + 0.5) * math.tau / 8 for index in range(8)]
        bottom, top = (
            [(x + radius * math.sin(angle), level, z + radius * math.cos(angle)) for angle in angles]
            for radius, level in ((radii[0], y), (max(radii[1], 0.002), y + height))
        )
        self._solid(bottom, top, colour, glow)

    def data(self) -> bytes:
        return np.array(self._values, np.float32).tobytes()

    def _solid(self, bottom: Sequence[Triple], top: Sequence[Triple], colour: Triple, glow: bool) -> None:
        for index in range(len(bottom)):
            self.face([bottom[index - 1], bottom[index], top[index], top[index - 1]], colour, glow=glow)
        self.face(top, colour, glow=glow)
        if bottom[0][1] > 1.7:  # Only what is above the player's eyes shows its underside.
            self.face(bottom[::-1], colour, glow=glow)
