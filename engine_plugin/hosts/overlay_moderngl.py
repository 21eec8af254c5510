"""The live overlay in a moderngl context. It is opaque and nearest, so it needs no change of GL state."""

from typing import TYPE_CHECKING, Any

from engine_plugin.engine import Engine
from engine_plugin.hosts.panel import HEIGHT, WIDTH, Panel

if TYPE_CHECKING:
    import moderngl

_TRIANGLE_STRIP = 5
_VERTEX = """#version 330 core
uniform vec4 box;
out vec2 uv;
void main() {
    uv = vec2(gl_VertexID >> 1, gl_VertexID & 1);
    gl_Position = vec4(box.xy + uv * box.zw, -1.0, 1.0);
}"""
_FRAGMENT = """#version 330 core
uniform sampler2D panel;
in vec2 uv;
out vec4 colour;
void main() { colour = vec4(texture(panel, uv).rgb, 1.0); }"""


class GLOverlay:
    def __init__(self, ai: Engine, context: "moderngl.Context") -> None:
        self._panel, self._context = Panel(ai), context
        self._texture = context.texture((WIDTH, HEIGHT), 3)
        self._program: Any = context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT)
        self._program["panel"] = context.default_texture_unit
        self._quad = context.vertex_array(self._program, [])

    def draw(self, position: tuple[int, int] = (8, 8)) -> None:
        """Draw into the current framebuffer, `position` pixels from the viewport's top left."""
        if self._panel.refresh():
            self._texture.write(self._panel.pixels)
        width, height = (max(1, size) for size in self._context.viewport[2:])
        left, top = 2 * position[0] / width - 1, 1 - 2 * position[1] / height
        self._program["box"] = left, top, 2 * WIDTH / width, -2 * HEIGHT / height
        self._texture.use(self._context.default_texture_unit)
        self._quad.render(_TRIANGLE_STRIP, vertices=4)

    def release(self) -> None:
        for resource in (self._quad, self._program, self._texture):
            resource.release()
