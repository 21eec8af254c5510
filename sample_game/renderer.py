"""Draws the world at one quality. To change the quality, release it and make another."""

import math
from dataclasses import dataclass

import moderngl
import numpy as np
from pyglm import glm

from sample_game import buildings, figures, shapes, sprites
from sample_game.actor import Actor
from sample_game.canvas import Canvas
from sample_game.face import Face
from sample_game.gl import Resources
from sample_game.mesh import Floats, Indices, Light, Mesh, weld
from sample_game.quality import Quality
from sample_game.shadows import TO_SUN, Shadows
from sample_game.world import GATE_HALF_WIDTH, World

_UP = glm.vec3(0, 1, 0)
_FIELD_OF_VIEW = math.radians(52)
_FLICKER_STEP = 0.06
_SETTLE_S = 0.2
"""A dragged mouse does not move in every frame, and the sharpness must not flutter with it."""
_LAYOUT = "3f 3f 4f", "position", "normal", "paint"
_POSITIONS = "3f 28x", "position"


@dataclass
class _Solid:
    vertices: moderngl.Buffer
    indices: moderngl.Buffer
    lit: moderngl.VertexArray
    depth: moderngl.VertexArray


_Placed = list[tuple[_Solid, glm.mat4]]


class Renderer:
    def __init__(self, context: moderngl.Context, world: World, quality: Quality) -> None:
        self._context, self._world, self.quality, fine = context, world, quality, quality.fine
        scenery, pieces = shapes.scenery(world.scene, fine=fine), shapes.pieces(world.scene, fine=fine)
        self._lamps = [light for light in scenery.lights if light.strength]
        count = len(self._lamps) + sum(len(piece.mesh.lights) for piece in pieces)
        self._lights = np.zeros((count, 4), np.float32)
        self._gl = gl = Resources(context, FINE=fine, FIRE_SHADOWS=quality.fire_shadows, LIGHTS=count)
        self._lit = gl.program("scene.vert", "scene.frag" if fine else "shade.frag")
        self._depth, self._glow = gl.program("depth.vert", "depth.frag"), gl.program("sprite.vert", "sprite.frag")
        self._shadows = Shadows(gl, quality)
        self._canvases: dict[float, Canvas] = {}
        self._view: glm.mat4 | None = None
        self._still_from_s = 0.0

        self._scenery, self._sprites = self._solid(scenery.data()), self._cloud(sprites.of(scenery))
        self._pieces = [(piece, self._solid(piece.mesh.data())) for piece in pieces]
        self._halos = [
            (piece, self._cloud(sprites.halos(piece.mesh.lights))) for piece in pieces if piece.mesh.lights and fine
        ]
        buildings.gate_leaf(leaf := Mesh(fine=fine))
        self._leaf = self._solid(leaf.data())
        self._people = [self._person(actor) for actor in world.actors.values()]
        sky = gl.program("sky.vert", "sky.frag" if fine else "shade.frag")
        self._sky = gl.array(sky, (gl.buffer(shapes.sky().data()), *_POSITIONS))
        self._baked_for: list[Light] | None = None
        if not fine:
            self._light_buffer = gl.keep(context.buffer(reserve=self._scenery.vertices.size // 10 * 6))
            baker = gl.program("bake.vert", varyings=("steady", "flickering"))
            self._baker = gl.array(baker, (self._scenery.vertices, *_LAYOUT))
            content = (self._scenery.vertices, *_POSITIONS), (self._light_buffer, "3f 3f", "steady", "flickering")
            self._baked = gl.array(gl.program("baked.vert", "shade.frag"), *content, indices=self._scenery.indices)
        gl.set(to_sun=TO_SUN)

    def draw(self) -> None:
        """Into the framebuffer in use."""
        context, gl, world, fine = self._context, self._gl, self._world, self.quality.fine
        screen, window = context.fbo, (max(1, context.viewport[2]), max(1, context.viewport[3]))
        time = world.age_s % 3600  # A shader's floats are too coarse for more.
        eye = glm.vec3(world.player.position)
        view = glm.lookAt(eye, eye + glm.vec3(world.player.forward) - 0.04 * _UP, _UP)
        aspect = window[0] / window[1]
        placed = self._placed(aspect)
        flicker = self._light(time, placed)

        canvas = self._canvas(window, view)
        target = canvas.target
        target.use()
        context.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        gl.set(camera=glm.perspective(_FIELD_OF_VIEW, aspect, 0.2, 170) * view, eye=eye, time=time)
        held = glm.translate(glm.inverse(view), 0.004 * math.sin(time * 2) * _UP)
        placed += [(solid, held) for piece, solid in self._pieces if piece.carried and piece.shown(world.quest)]
        if fine:
            target.clear()
            self._draw_lit([*placed, (self._scenery, glm.mat4())])
            self._sky.render()
        else:
            step = round(flicker / _FLICKER_STEP) * _FLICKER_STEP
            canvas.backdrop(lambda: self._draw_baked(target, step), (view, self._baked_for), step)
            self._draw_lit(placed)
        self._draw_sprites(target)
        canvas.show(screen)

    def release(self) -> None:
        for canvas in self._canvases.values():
            canvas.release()
        self._gl.release()

    def _canvas(self, window: tuple[int, int], view: glm.mat4) -> Canvas:
        now, quality = self._world.age_s, self.quality
        if self._view is not None and view != self._view:
            self._still_from_s = now + _SETTLE_S
        self._view = view
        pixels = quality.moving_pixels if now < self._still_from_s else quality.most_pixels
        if pixels in self._canvases and self._canvases[pixels].window != window:
            self._canvases.pop(pixels).release()
        if pixels not in self._canvases:
            self._canvases[pixels] = Canvas(self._context, window, pixels, quality.samples)
        return self._canvases[pixels]

    def _placed(self, aspect: float) -> _Placed:
        """What moves, or comes and goes."""
        world, player = self._world, self._world.player
        placed = [
            (solid, glm.mat4()) for piece, solid in self._pieces if not piece.carried and piece.shown(world.quest)
        ]
        swing = math.radians(100) * glm.smoothstep(0.0, 1.0, world.swing)
        for side, turn in ((-1, swing), (1, math.pi - swing)):
            hinge = glm.translate(glm.vec3(side * GATE_HALF_WIDTH, 0, -world.scene["radius"]))
            placed.append((self._leaf, glm.rotate(hinge, turn, _UP)))
        half_view = math.atan(aspect * math.tan(_FIELD_OF_VIEW / 2))
        for actor, face, parts in self._people:
            aside = abs(math.remainder(player.bearing(actor.at) - player.yaw, math.tau))
            # With live shadows, someone out of sight still casts one.
            if self.quality.fine or aside < half_view + math.atan2(0.8, player.distance(actor.at)):
                parts[-1].vertices.write(face.blend(actor.weights))
                placed += zip(parts, figures.pose(actor), strict=True)
        return placed

    def _light(self, time: float, placed: _Placed) -> float:
        """Set the lights, and draw the shadows or bake them if that is due. Returns the campfire's flicker."""
        lamps = self._lamps + [
            light for piece, _ in self._pieces if piece.shown(self._world.quest) for light in piece.mesh.lights
        ]
        fire = glm.vec3(lamps[0].at[0], lamps[0].at[1], lamps[0].at[2])
        if lamps != self._baked_for:
            self._baked_for = lamps
            self._lights[:] = 0
            self._lights[: len(lamps)] = [(*light.at, light.strength) for light in lamps]
            if not self.quality.fine:
                self._gl.set(lights=self._lights)
                self._shadows.draw(lambda: self._cast([]), fire)
                self._baker.transform(self._light_buffer, moderngl.POINTS)
        phases = time + np.arange(len(self._lights))
        flicker = 1 + 0.08 * np.sin(phases * 11) + 0.06 * np.sin(phases * 17.3) + 0.05 * np.sin(phases * 4.1)
        lights = self._lights.copy()
        lights[:, 3] *= flicker
        lights[0, :3] += 0.025 * np.sin(time * np.array([7.3, 9.1, 5.9]))  # It makes the shadows dance.
        self._gl.set(lights=lights)
        if self.quality.fine:
            self._shadows.draw(lambda: self._cast(placed), glm.vec3(*lights[0, :3].tolist()))
        return float(flicker[0])

    def _draw_lit(self, placed: _Placed) -> None:
        for solid, model in placed:
            self._lit["model"].write(model)
            solid.lit.render()

    def _draw_baked(self, target: moderngl.Framebuffer, flicker: float) -> None:
        self._gl.set(flicker=flicker)
        target.clear()
        self._baked.render()
        self._sky.render()

    def _cast(self, placed: _Placed) -> None:
        for solid, model in [*placed, (self._scenery, glm.mat4())]:
            self._depth["model"].write(model)
            solid.depth.render()

    def _draw_sprites(self, target: moderngl.Framebuffer) -> None:
        self._context.enable_only(moderngl.DEPTH_TEST | moderngl.BLEND)
        self._context.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA
        target.depth_mask = False
        for cloud in [self._sprites, *(halo for piece, halo in self._halos if piece.shown(self._world.quest))]:
            cloud.render(moderngl.TRIANGLE_STRIP, vertices=4)
        target.depth_mask = True
        self._context.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA

    def _person(self, actor: Actor) -> tuple[Actor, Face, list[_Solid]]:
        look, fine = actor.data["look"], self.quality.fine
        face = Face(look, fine=fine)
        meshes = figures.body(look, fine=fine), figures.arm(look, -1, fine=fine), figures.arm(look, 1, fine=fine)
        return actor, face, [*(self._solid(mesh.data()) for mesh in meshes), self._indexed(face.rest, face.indices)]

    def _solid(self, values: Floats) -> _Solid:
        kept, indices = weld(values)
        return self._indexed(values[kept], indices)

    def _indexed(self, values: Floats, order: Indices) -> _Solid:
        gl = self._gl
        vertices, indices = gl.buffer(values), gl.indices(order)
        lit = gl.array(self._lit, (vertices, *_LAYOUT), indices=indices)
        return _Solid(vertices, indices, lit, gl.array(self._depth, (vertices, *_POSITIONS), indices=indices))

    def _cloud(self, values: Floats) -> moderngl.VertexArray:
        cloud = self._gl.array(self._glow, (self._gl.buffer(values), "4f 2f/i", "source", "kind"))
        cloud.instances = len(values)
        return cloud
