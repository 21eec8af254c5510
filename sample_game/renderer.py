"""Draws the world."""

import math
from typing import Any

import moderngl
from pyglm import glm

from sample_game import read, shapes
from sample_game.mesh import Mesh
from sample_game.world import World

_UP = glm.vec3(0, 1, 0)
_EYE_HEIGHT = 1.6


class Renderer:
    def __init__(self, context: moderngl.Context, world: World) -> None:
        self._context, self._world = context, world
        self._program: Any = context.program(read("shaders/scene.vert"), read("shaders/scene.frag"))
        self._scenery = self._upload(shapes.scenery(world.scene))
        self._flames = self._upload(shapes.flames())
        self._figures = [self._upload(shapes.figure(character)) for character in world.characters]

    def draw(self, seconds: float, speaker: str | None) -> None:
        context, program, player = self._context, self._program, self._world.player
        context.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        context.clear(0.10, 0.12, 0.28)
        _, _, width, height = context.viewport
        eye = glm.vec3(player.x, _EYE_HEIGHT, player.z)
        ahead = glm.vec3(-math.sin(player.yaw), -0.1, -math.cos(player.yaw))
        lens = glm.perspective(math.radians(55), width / max(1, height), 0.2, 140)
        flicker = 1 + 0.07 * math.sin(seconds * 11) + 0.05 * math.sin(seconds * 17.3)
        fire_x, fire_z = self._world.scene["fire"]
        program["camera"].write(lens * glm.lookAt(eye, eye + ahead, _UP))
        program["eye"].write(eye)
        program["fire"] = fire_x, 0.9, fire_z, 2.4 * flicker

        for character, figure in zip(self._world.characters, self._figures, strict=True):
            pace = 9 if character["name"] == speaker else 1.6
            self._place(figure, character["at"], player.bearing(character["at"]), 1 + 0.006 * math.sin(seconds * pace))
        self._place(self._flames, [fire_x, fire_z], seconds * 2, flicker)
        self._place(self._scenery, [0, 0], 0, 1)

    def _place(self, shape: moderngl.VertexArray, at: list[float], turn: float, stretch: float) -> None:
        model = glm.rotate(glm.translate(glm.vec3(at[0], 0, at[1])), turn, _UP)
        self._program["model"].write(glm.scale(model, glm.vec3(1, stretch, 1)))
        shape.render()

    def _upload(self, mesh: Mesh) -> moderngl.VertexArray:
        layout = self._context.buffer(mesh.data()), "3f 3f 3f", "position", "normal", "colour"
        return self._context.vertex_array(self._program, [layout])
