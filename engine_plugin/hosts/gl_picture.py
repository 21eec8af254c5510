"""Copies a picture into an OpenGL window, whichever binding the game draws with.

A blit between framebuffers needs no shader and ignores nearly all state. The little that it changes is put back.
"""

import contextlib
import ctypes
from collections.abc import Callable
from ctypes import c_int, c_void_p
from typing import Any

from engine_plugin.core.errors import GpuError
from engine_plugin.system.opengl import GLContext, current_context

_TEXTURE, _READ, _DRAW, _UNPACK_BUFFER, _SCISSOR = 0x0DE1, 0x8CA8, 0x8CA9, 0x88EC, 0x0C11
_RGBA, _RGBA8, _BYTE, _ATTACHMENT, _COLOUR, _NEAREST = 0x1908, 0x8058, 0x1401, 0x8CE0, 0x4000, 0x2600
# The function and target that set each piece of state, the name that reads it, and the value that we need.
_STATE = (
    ("glBindTexture", _TEXTURE, 0x8069, 0),
    ("glBindFramebuffer", _READ, 0x8CAA, 0),
    ("glBindFramebuffer", _DRAW, 0x8CA6, 0),
    ("glBindBuffer", _UNPACK_BUFFER, 0x88EF, 0),
    *(("glPixelStorei", name, name, 0) for name in (0x0CF2, 0x0CF3, 0x0CF4)),  # Row length, and what to skip.
    ("glPixelStorei", 0x0CF5, 0x0CF5, 4),  # Alignment.
)


class GLPicture:
    def __init__(self) -> None:
        self._context: GLContext | None = None
        self._functions: dict[str, Any] = {}
        self._texture, self._framebuffer = c_int(), c_int()
        self._held: object = None

    def draw(self, key: object, pixels: Callable[[], bytes], size: tuple[int, int], at: tuple[int, int]) -> None:
        """`pixels` gives RGBA, bottom row first, and is called when `key` changes. `at` is from the bottom left."""
        gl = self._call
        if not self._context or not self._context.is_current or not gl("glIsFramebuffer", self._framebuffer.value):
            self._context, self._functions, self._held = current_context(), {}, None
            gl("glGenTextures", 1, ctypes.byref(self._texture))
            gl("glGenFramebuffers", 1, ctypes.byref(self._framebuffer))
        with contextlib.ExitStack() as restore:
            for function, target, query, needed in _STATE:
                gl("glGetIntegerv", query, ctypes.byref(was := c_int()))
                restore.callback(gl, function, target, was.value)
                gl(function, target, needed)
            if gl("glIsEnabled", _SCISSOR):
                gl("glDisable", _SCISSOR)
                restore.callback(gl, "glEnable", _SCISSOR)
            gl("glBindFramebuffer", _READ, self._framebuffer.value)
            if key is not self._held:
                gl("glBindTexture", _TEXTURE, self._texture.value)
                gl("glTexImage2D", _TEXTURE, 0, _RGBA8, *size, 0, _RGBA, _BYTE, pixels())
                gl("glFramebufferTexture2D", _READ, _ATTACHMENT, _TEXTURE, self._texture.value, 0)
                self._held = key
            gl("glBlitFramebuffer", 0, 0, *size, *at, at[0] + size[0], at[1] + size[1], _COLOUR, _NEAREST)

    def _call(self, name: str, *arguments: Any) -> int:
        if not (function := self._functions.get(name)):
            kinds = [c_int if isinstance(argument, int) else c_void_p for argument in arguments]
            function = self._functions[name] = self._context and self._context.function(name, ctypes.c_ubyte, *kinds)
        if not function:
            raise GpuError("The dialogue box needs a current OpenGL 3 context. Draw it on the game's thread.")
        return int(function(*arguments))
