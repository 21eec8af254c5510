"""A GL context to draw in: a window's, or one with no window."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

import moderngl
import pygame

from sample_game.quality import is_software

SIZE = 960, 540

_TEXTURE_2D, _RGBA, _BGRA, _UNSIGNED_BYTE = 0x0DE1, 0x1908, 0x80E1, 0x1401


class DisplayError(Exception):
    pass


def available() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


class Display:
    def __init__(self, *, headless: bool) -> None:
        self.headless = headless
        try:
            self.context = _offscreen() if headless else _window()
        except Exception as error:  # moderngl raises nothing more specific.
            raise DisplayError(
                f"OpenGL 3.3 is not available ({error}). For the fix, run: engine-plugin doctor"
            ) from None
        self._software = is_software(self.context.info["GL_RENDERER"])

    def finish_drawing(self) -> None:
        """Software GL draws on the processor, so the frame is not over until it has."""
        if self._software or self.headless:
            self.context.finish()

    def show(self) -> None:
        if not self.headless:
            pygame.display.flip()
            self.context.viewport = 0, 0, *pygame.display.get_window_size()

    def screenshot(self, path: Path) -> None:
        """Call it after drawing and before `show`."""
        viewport = self.context.viewport
        image = pygame.image.frombytes(self.context.fbo.read(viewport), viewport[2:], "RGB", True)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            pygame.image.save(image, path)
        except (OSError, pygame.error) as error:
            raise DisplayError(f"The screenshot {path} could not be written ({error}). Choose another path.") from None


def colour_texture(context: moderngl.Context, size: tuple[int, int]) -> moderngl.Texture:
    """llvmpipe stretches a BGRA texture twice as fast as any other, provided that the target has no depth buffer.

    moderngl cannot ask for that order of bytes, so the texture's storage is made again by hand.
    """
    texture = context.texture(size, 4)
    texture.repeat_x = texture.repeat_y = False
    if sys.platform == "linux" and "llvmpipe" in context.info["GL_RENDERER"]:
        texture.use()
        ctypes.CDLL("libGL.so.1").glTexImage2D(_TEXTURE_2D, 0, _RGBA, *size, 0, _BGRA, _UNSIGNED_BYTE, None)
    return texture


def _window() -> moderngl.Context:
    pygame.display.init()
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MAJOR_VERSION, 3)
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MINOR_VERSION, 3)
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_PROFILE_MASK, pygame.GL_CONTEXT_PROFILE_CORE)
    pygame.display.gl_set_attribute(pygame.GL_CONTEXT_FORWARD_COMPATIBLE_FLAG, True)
    pygame.display.gl_set_attribute(pygame.GL_DEPTH_SIZE, 0)  # The scene has its own. See colour_texture.
    pygame.display.set_mode(SIZE, pygame.OPENGL | pygame.DOUBLEBUF | pygame.RESIZABLE)
    pygame.display.set_caption("engine-plugin village")
    pygame.key.stop_text_input()
    return moderngl.create_context(330, **_libraries("libgl"))


def _offscreen() -> moderngl.Context:
    backend: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
    context = moderngl.create_context(330, standalone=True, **backend, **_libraries("libgl", "libegl"))
    context.framebuffer(colour_texture(context, SIZE)).use()
    return context


def _libraries(*names: str) -> dict[str, Any]:
    """By default moderngl asks for the unversioned names, which only development packages install."""
    files = {"libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
    return {name: files[name] for name in names} if sys.platform == "linux" else {}
