"""Text over the scene. Each label is drawn by pygame when it changes, and kept as a texture."""

from typing import Any

import moderngl
import pygame

from sample_game import read

Colour = tuple[int, int, int]
Lines = tuple[tuple[str, Colour], ...]

WHITE, GREY, GOLD, BLUE, RED = (
    (240, 240, 240),
    (190, 194, 204),
    (255, 214, 140),
    (160, 208, 255),
    (255, 150, 135),
)

_PADDING, _MARGIN = 9, 10
_MAX_CHARACTERS = 420


class Hud:
    def __init__(self, context: moderngl.Context) -> None:
        pygame.font.init()
        self._context = context
        self._font = pygame.font.Font(None, 24)
        self._program: Any = context.program(read("shaders/label.vert"), read("shaders/label.frag"))
        self._quad = context.vertex_array(self._program, [])
        self._labels: dict[str, tuple[tuple[Lines, int], moderngl.Texture]] = {}
        self._green = context.texture((1, 1), 4, bytes((110, 220, 140, 255)))

    def draw(self, dialogue: Lines, prompt: str, status: Lines, level: float | None) -> None:
        """`level` is the microphone's, while it is recording."""
        self._context.enable_only(moderngl.BLEND)
        _, _, width, height = self._context.viewport
        bottom = height - _MARGIN
        if level is not None:
            self._blit(self._green, width / 2 - 120 * level - 2, bottom + 2, (240 * level + 4, 6))
        for name, lines in (("prompt", ((prompt, GREY),)), ("dialogue", dialogue)):
            if lines:
                label = self._label(name, lines, min(720, width - 4 * _MARGIN))
                bottom -= label.height
                self._blit(label, (width - label.width) // 2, bottom, label.size)
                bottom -= _MARGIN // 2
        if status:
            label = self._label("status", status, width // 2)
            self._blit(label, width - label.width - _MARGIN, _MARGIN, label.size)

    def _label(self, name: str, lines: Lines, width: int) -> moderngl.Texture:
        if known := self._labels.get(name):
            if known[0] == (lines, width):
                return known[1]
            known[1].release()
        parts = [self._font.render(_fit(text), True, colour, None, max(100, width)) for text, colour in lines]
        size = max(part.get_width() for part in parts), sum(part.get_height() + 4 for part in parts) - 4
        surface = pygame.Surface((size[0] + 2 * _PADDING, size[1] + 2 * _PADDING), pygame.SRCALPHA)
        surface.fill((12, 12, 20, 205))
        top = _PADDING
        for part in parts:
            surface.blit(part, (_PADDING, top))
            top += part.get_height() + 4
        texture = self._context.texture(surface.get_size(), 4, pygame.image.tobytes(surface, "RGBA"))
        texture.filter = moderngl.NEAREST, moderngl.NEAREST
        self._labels[name] = (lines, width), texture
        return texture

    def _blit(self, texture: moderngl.Texture, left: float, top: float, size: tuple[float, float]) -> None:
        _, _, width, height = self._context.viewport
        self._program["box"] = (
            2 * left / width - 1,
            1 - 2 * top / height,
            2 * size[0] / width,
            -2 * size[1] / height,
        )
        texture.use()
        self._quad.render(moderngl.TRIANGLE_STRIP, vertices=4)


def _fit(text: str) -> str:
    text = text.replace("\0", "")
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:40]} … {text[40 - _MAX_CHARACTERS :]}"
