"""The live overlay on a plain pygame or pygame-ce surface."""

from typing import TYPE_CHECKING

from engine_plugin.engine import Engine
from engine_plugin.hosts.panel import HEIGHT, WIDTH, Panel

if TYPE_CHECKING:
    import pygame


class SurfaceOverlay:
    def __init__(self, ai: Engine) -> None:
        import pygame

        self._panel = Panel(ai)
        self._image = pygame.image.frombuffer(self._panel.pixels.data, (WIDTH, HEIGHT), "RGB")

    def draw(self, surface: "pygame.Surface", position: tuple[int, int] = (8, 8)) -> None:
        self._panel.refresh()
        surface.blit(self._image, position)
