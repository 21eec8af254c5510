"""The interface over the scene. Each card is drawn by pygame when it changes, and kept as a texture."""

from collections.abc import Callable
from typing import Any

import moderngl
import pygame

from sample_game import cards
from sample_game.cards import Lines
from sample_game.gl import Resources
from sample_game.quest import Quest

_DESIGN_SIZE = 960, 540
_MARGIN = 10


class Hud:
    def __init__(self, context: moderngl.Context) -> None:
        self.spectrum_box = pygame.Rect()
        """Kept free beside the level meter. In pixels from the top left; `draw` keeps it up to date."""
        self._context, gl = context, Resources(context)
        self._program = gl.program("label.vert", "label.frag")
        self._quad = gl.array(self._program)
        self._cards: dict[str, tuple[tuple[Any, ...], moderngl.Texture]] = {}

    @property
    def screen(self) -> pygame.Rect:
        return pygame.Rect(self._context.viewport)

    def scaled(self, pixels: int) -> int:
        """Sizes are given for the default window, and grow with it."""
        screen = self.screen
        return round(pixels * max(0.7, min(screen.width / _DESIGN_SIZE[0], screen.height / _DESIGN_SIZE[1])))

    def draw(self, quest: Quest, dialogue: Lines, prompt: str, status: Lines, level: float) -> None:
        """`level` is the microphone's."""
        scaled, margin = self.scaled, self.scaled(_MARGIN)
        area = self.screen.inflate(-2 * margin, -2 * margin)
        if quest.won:
            self.show(self.card("victory", cards.victory, quest.epilogue, scaled(26)), center=area.center)
        else:
            goal = (quest.objective, cards.WHITE), ("  ·  ".join(quest.inventory), cards.GOLD)
            self.show(self.card("quest", cards.paragraphs, goal, scaled(22), area.width // 2), topleft=area.topleft)
            self._meter(level, area)
            keys = self.card("prompt", cards.prompt, prompt, scaled(21), area.width - scaled(300))
            below = self.show(keys, midbottom=area.midbottom)
            if dialogue:
                subtitles = self.card("dialogue", cards.paragraphs, dialogue, scaled(26), scaled(640))
                self.show(subtitles, midbottom=(area.centerx, below.top - margin // 2))
        if status:
            self.show(self.card("status", cards.paragraphs, status, scaled(21), scaled(380)), topright=area.topright)

    def card(self, name: str, paint: Callable[..., pygame.Surface], *arguments: Any) -> moderngl.Texture:
        """`paint(*arguments)` as a texture. It is painted again only when the arguments change."""
        if known := self._cards.get(name):
            if known[0] == arguments:
                return known[1]
            known[1].release()
        surface = paint(*arguments)
        texture = self._context.texture(surface.size, 4, pygame.image.tobytes(surface, "RGBA"))
        texture.filter = moderngl.NEAREST, moderngl.NEAREST
        self._cards[name] = arguments, texture
        return texture

    def show(self, texture: moderngl.Texture, **place: tuple[int, int]) -> pygame.Rect:
        """`place` sets attributes of a pygame.Rect, such as `topleft`."""
        box, screen = pygame.Rect((0, 0), texture.size).move_to(**place), self.screen
        across, down = 2 / max(1, screen.width), -2 / max(1, screen.height)
        self._program["box"] = box.left * across - 1, box.top * down + 1, box.width * across, box.height * down
        self._context.enable_only(moderngl.BLEND)
        texture.use()
        self._quad.render(moderngl.TRIANGLE_STRIP, vertices=4)
        return box

    def _meter(self, level: float, area: pygame.Rect) -> None:
        size = self.scaled(30), self.scaled(34)
        box = self.show(self.card("meter", cards.meter, round(level * 10), size), bottomleft=area.bottomleft)
        self.spectrum_box = pygame.Rect(box.right + self.scaled(4), box.top, self.scaled(100), box.height)
