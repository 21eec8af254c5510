"""The live overlay. Its picture is drawn with numpy, so that it needs no font or graphics library."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from engine_plugin.engine import Engine

if TYPE_CHECKING:
    import moderngl
    import pygame

WIDTH, HEIGHT = 256, 100

_REFRESH_S = 0.2
_GRAPH = 56  # Pixels. The target period is at half of this.
# The background, text, a frame in time, a missed frame, and the target's line.
_PALETTE = np.array([(16, 18, 26), (226, 230, 238), (86, 196, 128), (238, 84, 72), (130, 138, 156)], np.uint8)
# Three pixels wide and five high: one octal digit per row.
_FONT = dict(
    zip(
        "0123456789.ABDEFGIJKMOPRSTUWY",
        "75557 26227 71747 71317 55711 74717 74757 71122 75757 75717 00002 25755 65656 65556 74647 74644 34553 "  # noqa: SIM905
        "72227 11152 55655 57755 25552 65644 65655 34216 72222 55557 55775 55222".split(),
        strict=True,
    )
)
_GLYPHS = {
    letter: np.array([[int(row) >> bit & 1 for bit in (2, 1, 0, 3)] for row in rows], bool)
    for letter, rows in (_FONT | {" ": "00000"}).items()
}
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


class OverlayPicture:
    def __init__(self, ai: Engine) -> None:
        self.pixels: npt.NDArray[np.uint8] = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        """RGB, top row first."""
        self._ai = ai
        self._due = 0.0
        self._indices = np.zeros((HEIGHT, WIDTH), np.uint8)

    def refresh(self) -> bool:
        """Redraw a few times a second, so that the overlay hardly shows in what it measures."""
        if (now := perf_counter()) < self._due:
            return False
        self._due = now + _REFRESH_S
        stats, target_ms, picture = self._ai.stats, 1000 / self._ai.fps, self._indices
        picture[:] = 0
        if work := stats.recent_work_ms[-WIDTH:]:
            ratio = np.array(work) / target_ms
            filled = np.arange(_GRAPH, 0, -1)[:, None] <= np.ceil(ratio * _GRAPH / 2)
            picture[-_GRAPH:, -len(work) :] = filled * np.where(ratio > 1, 3, 2).astype(np.uint8)
        picture[-_GRAPH // 2, ::2] = 4
        limit = f"  {stats.limited_by}" if stats.limited_by else ""
        self._write(0, f"{stats.fps:.0f} FPS  MISSED {stats.missed_frames}")
        self._write(1, f"WORK {stats.work_ms:.1f} MS  P99 {stats.work_p99_ms:.1f}")
        self._write(2, f"AI {stats.inference_ms:.1f} MS  JOBS {stats.jobs}{limit}")
        _PALETTE.take(picture, axis=0, out=self.pixels, mode="clip")
        return True

    def _write(self, line: int, text: str) -> None:
        ink = np.hstack([_GLYPHS[letter] for letter in text.upper()]).repeat(2, 0).repeat(2, 1)[:, : WIDTH - 4]
        self._indices[4 + 13 * line :][:10, 4 : 4 + ink.shape[1]] = ink


class SurfaceOverlay:
    """Shows the frame rate, recent frame times and the models' load in a pygame or pygame-ce game."""

    def __init__(self, ai: Engine) -> None:
        import pygame

        self._picture = OverlayPicture(ai)
        self._image = pygame.image.frombuffer(self._picture.pixels.data, (WIDTH, HEIGHT), "RGB")

    def draw(self, surface: "pygame.Surface", position: tuple[int, int] = (8, 8)) -> None:
        """Draw on `surface`, `position` pixels from its top left. Call it once a frame, before the flip."""
        self._picture.refresh()
        surface.blit(self._image, position)


class GLOverlay:
    """Shows the frame rate, recent frame times and the models' load in a moderngl game. It changes no GL setting."""

    def __init__(self, ai: Engine, context: "moderngl.Context") -> None:
        self._picture, self._context = OverlayPicture(ai), context
        self._texture = context.texture((WIDTH, HEIGHT), 3)
        self._program: Any = context.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT)
        self._program["panel"] = context.default_texture_unit
        self._quad = context.vertex_array(self._program, [])

    def draw(self, position: tuple[int, int] = (8, 8)) -> None:
        """Draw into the current framebuffer, `position` pixels from the viewport's top left."""
        if self._picture.refresh():
            self._texture.write(self._picture.pixels)
        width, height = (max(1, size) for size in self._context.viewport[2:])
        left, top = 2 * position[0] / width - 1, 1 - 2 * position[1] / height
        self._program["box"] = left, top, 2 * WIDTH / width, -2 * HEIGHT / height
        self._texture.use(self._context.default_texture_unit)
        self._quad.render(_TRIANGLE_STRIP, vertices=4)

    def release(self) -> None:
        """Free its texture and shader, while the context still exists."""
        for resource in (self._quad, self._program, self._texture):
            resource.release()
