"""The picture that the scene is drawn on, at its own size, before it is stretched over the window."""

from collections.abc import Callable

import moderngl

from sample_game.display import colour_texture
from sample_game.gl import Resources


class Canvas:
    def __init__(self, context: moderngl.Context, window: tuple[int, int], most_pixels: float, samples: int) -> None:
        self.window = window
        self._context, self._gl = context, Resources(context)
        scale = min(1.0, (most_pixels / (window[0] * window[1])) ** 0.5)
        size, keep = (max(1, round(window[0] * scale)), max(1, round(window[1] * scale))), self._gl.keep
        samples = min(samples, context.max_samples)
        self._picture = keep(colour_texture(context, size))
        self._picture.filter = moderngl.NEAREST, moderngl.NEAREST  # On software GL, smoothing doubles the cost.
        colour = keep(context.renderbuffer(size, samples=samples)) if samples else self._picture
        self.target = keep(context.framebuffer(colour, keep(context.depth_renderbuffer(size, samples=samples))))
        self._resolved = keep(context.framebuffer(self._picture)) if samples else None
        program = self._gl.program("label.vert", "label.frag")
        program["box"] = -1, -1, 2, 2
        self._quad = self._gl.array(program)
        self._view: object = None
        self._copies: dict[float, moderngl.Framebuffer] = {}
        self._current: set[float] = set()

    def backdrop(self, paint: Callable[[], None], view: object, variant: float) -> None:
        """Start a frame with what `paint` draws, which must depend only on `view` and one of a few `variant`s.

        A player who is talking stands still, so just when inference wants the processor, a copy will do.
        """
        context, keep, size = self._context, self._gl.keep, self.target.size
        if view != self._view:
            self._view, self._current = view, set()
            paint()
        elif variant in self._current:
            context.copy_framebuffer(self.target, self._copies[variant])
        else:
            paint()
            if variant not in self._copies:
                parts = keep(colour_texture(context, size)), keep(context.depth_renderbuffer(size))
                self._copies[variant] = keep(context.framebuffer(*parts))
            context.copy_framebuffer(self._copies[variant], self.target)
            self._current.add(variant)

    def show(self, screen: moderngl.Framebuffer) -> None:
        if self._resolved:
            self._context.copy_framebuffer(self._resolved, self.target)
        screen.use()
        self._context.enable_only(moderngl.NOTHING)
        self._picture.use()
        self._quad.render(moderngl.TRIANGLE_STRIP, vertices=4)

    def release(self) -> None:
        self._gl.release()
