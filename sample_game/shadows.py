"""Depth as the sun and the campfire see it."""

import math
from collections.abc import Callable

import moderngl
from pyglm import glm

from sample_game.gl import Resources
from sample_game.quality import Quality

TO_SUN = glm.normalize(glm.vec3(-0.38, 0.29, -0.9))

_UP = glm.vec3(0, 1, 0)
_SUN_UNIT, _FIRE_UNIT = 1, 2
_SIDES = (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)


class Shadows:
    def __init__(self, gl: Resources, quality: Quality) -> None:
        self._gl, self._quality, size = gl, quality, quality.shadow_pixels
        self._sun = self._target((size, size))
        self._fire = self._target((size, size // 2) if quality.fire_shadows else (1, 1))

    def draw(self, casters: Callable[[], None], fire: glm.vec3) -> None:
        """Leaves another framebuffer in use, and another camera."""
        gl, lens = self._gl, glm.ortho(-24, 24, -9, 15, -50, 50)
        gl.context.enable_only(moderngl.DEPTH_TEST)
        camera = lens * glm.lookAt(TO_SUN, glm.vec3(), _UP)
        gl.set(camera=camera, sun_camera=camera, sun_depth=_SUN_UNIT, fire_depth=_FIRE_UNIT)
        self._sun.use()
        self._sun.clear()
        casters()
        if self._quality.fire_shadows:
            # Four tall views rather than a cube: nothing above or below the fire casts a shadow worth having.
            lens = glm.perspective(2 * math.atan(2.1), 0.5, 0.3, 22)
            cameras = [lens * glm.lookAt(fire, fire + glm.vec3(side), _UP) for side in _SIDES]
            gl.set(fire_cameras=b"".join(camera.to_bytes() for camera in cameras))
            self._fire.use()
            self._fire.clear()
            width, height = self._fire.size
            for index, camera in enumerate(cameras):
                self._fire.viewport = index * width // 4, 0, width // 4, height
                gl.set(camera=camera)
                casters()
        for target, unit in ((self._sun, _SUN_UNIT), (self._fire, _FIRE_UNIT)):
            if isinstance(target.depth_attachment, moderngl.Texture):
                target.depth_attachment.use(unit)

    def _target(self, size: tuple[int, int]) -> moderngl.Framebuffer:
        depth = self._gl.keep(self._gl.context.depth_texture(size))
        depth.repeat_x = depth.repeat_y = False
        return self._gl.keep(self._gl.context.framebuffer(depth_attachment=depth))
