"""A dialogue box for pygame and pygame-ce, on a plain display or an OpenGL one."""

import functools
import inspect
from typing import TYPE_CHECKING

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.engine import Engine
from engine_plugin.hosts.captions import Caption, Captions, wrap
from engine_plugin.hosts.gl_picture import GLPicture
from engine_plugin.hosts.pygame_events import addressee
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC
from engine_plugin.system.opengl import current_context

if TYPE_CHECKING:
    import pygame

_BACK, _EDGE, _METER = (16, 18, 26), (88, 96, 118), (86, 196, 128)
_INK = {"player": (150, 190, 240), "npc": (244, 238, 222), "note": (150, 156, 172), "error": (244, 120, 108)}
_MARGIN, _PADDING, _METER_HEIGHT, _METER_STEPS = 16, 12, 4, 24
_WIDTH_IN_LINES = 44  # Longer rows are hard to read.
_MOST_CHARACTERS = 1000  # Of one caption. Only its end can be on screen, and wrapping the rest would cost frames.


class DialogueBox:
    """Shows what the player says or types, the reply as it comes, a microphone meter, loading and errors.

    It follows `npcs`, which may be groups, keeps to the last `rows` lines, and hides once they could be read.
    """

    def __init__(self, ai: Engine, *npcs: NPC | Group, font: "pygame.font.Font | None" = None, rows: int = 5) -> None:
        import pygame

        if not isinstance(ai, Engine) or not npcs:
            raise InputError("A DialogueBox takes the engine, then one or more characters: DialogueBox(ai, brom).")
        self._ai, self._rows = ai, checks.integer("rows", rows, 1)
        self._captions = Captions(ai, map(addressee, npcs))
        pygame.font.init()
        self._font = font or pygame.font.Font(None, 28)
        self._picture = functools.lru_cache(1)(self._paint)
        self._lines = functools.lru_cache(4)(self._render)
        self._gl = GLPicture()
        self._known_plain: object = None

    def draw(self, surface: "pygame.Surface") -> "pygame.Rect":
        """Draw along the bottom of `surface`, after all else, and return the area covered. It also works on an OpenGL 3
        display, whose state it leaves as it was.
        """
        import pygame

        if not (captions := self._captions.now()):
            return pygame.Rect(0, 0, 0, 0)
        is_gl = self._is_gl(surface)
        across, down = pygame.display.get_window_size() if is_gl else surface.get_size()
        width = max(4 * _PADDING, min(across - 2 * _MARGIN, _WIDTH_IN_LINES * self._font.get_linesize()))
        level = round(self._ai.microphone.level * _METER_STEPS) if self._captions.listening else 0
        picture = self._picture(tuple(captions), width, level)
        area = picture.get_rect(midbottom=(across // 2, down - _MARGIN))
        if is_gl:
            self._gl.draw(picture, lambda: pygame.image.tobytes(picture, "RGBA", True), area.size, (area.left, _MARGIN))
        else:
            surface.blit(picture, area)
        return area

    def _is_gl(self, surface: "pygame.Surface") -> bool:
        """The OPENGL flag cannot tell: a plain display has it too, when SDL shows it through OpenGL."""
        import pygame

        if surface.get_flags() & (pygame.OPENGL | pygame.PREALLOC) != pygame.OPENGL:
            return False
        context = current_context()
        if (display := (context and context.handle, surface.get_size())) != self._known_plain:
            try:
                inspect.unwrap(pygame.display.update)([])  # With SCALED this flips, so it is only asked once.
            except pygame.error:
                return surface is pygame.display.get_surface()
            self._known_plain = display
        return False

    def _paint(self, captions: tuple[Caption, ...], width: int, level: int) -> "pygame.Surface":
        import pygame

        lines = [line for caption in captions for line in self._lines(caption, width - 2 * _PADDING)][-self._rows :]
        step = self._font.get_linesize() + 2
        picture = pygame.Surface((width, len(lines) * step + 2 * _PADDING))
        picture.fill(_EDGE)
        picture.fill(_BACK, picture.get_rect().inflate(-2, -2))
        for row, line in enumerate(lines):
            picture.blit(line, (_PADDING, _PADDING + row * step))
        picture.fill(_METER, (0, picture.get_height() - _METER_HEIGHT, width * level // _METER_STEPS, _METER_HEIGHT))
        return picture

    def _render(self, caption: Caption, room: int) -> list["pygame.Surface"]:
        text = caption.text[-_MOST_CHARACTERS:].replace("\0", "")  # SDL refuses a null.
        rows = wrap(text, lambda row: self._font.size(row)[0] <= room)[-self._rows :]
        # Plain pygame refuses a row with no width, such as a lone joiner.
        return [self._font.render(f"{row} ", True, _INK[caption.role], _BACK) for row in rows]
