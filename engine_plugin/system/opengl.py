"""Reach the game's own OpenGL context, whichever library made it, without loading OpenGL ourselves."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_RENDERER = 0x1F01

# The library, its function for the current context, and its function for looking up others.
_WINDOW_SYSTEMS: list[tuple[str, str, str | None]]
if sys.platform == "win32":
    _WINDOW_SYSTEMS = [("opengl32", "wglGetCurrentContext", "wglGetProcAddress")]
elif sys.platform == "darwin":
    _WINDOW_SYSTEMS = [("/System/Library/Frameworks/OpenGL.framework/OpenGL", "CGLGetCurrentContext", None)]
else:
    _WINDOW_SYSTEMS = [
        ("libGL.so.1", "glXGetCurrentContext", "glXGetProcAddressARB"),
        ("libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"),
    ]


@dataclass(frozen=True)
class GLContext:
    _library: ctypes.CDLL
    _current: Callable[[], int | None]
    handle: int
    _lookup: str | None

    @property
    def is_current(self) -> bool:
        return self._current() == self.handle

    @property
    def system(self) -> str:
        """ "wgl", "glx", "egl" or "cgl"."""
        return (self._lookup or "cgl")[:3].lower()

    @property
    def renderer(self) -> str:
        name = self.function("glGetString", ctypes.c_char_p, ctypes.c_uint)(_RENDERER)
        return bytes(name or b"").decode(errors="replace")

    def function(self, name: str, result: Any, *arguments: Any, blocks: bool = False) -> Any:
        """The GL function `name`, or None if the driver lacks it. One that `blocks` lets other threads run."""
        # PYFUNCTYPE keeps the GIL. Giving it up for a microsecond could lose it for milliseconds.
        prototype = (ctypes.CFUNCTYPE if blocks else ctypes.PYFUNCTYPE)(result, *arguments)
        if self._lookup:
            lookup = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)((self._lookup, self._library))
            if address := lookup(name.encode()):
                return prototype(address)
        return prototype((name, self._library)) if hasattr(self._library, name) else None


def current_context() -> GLContext | None:
    for name, getter, lookup in _WINDOW_SYSTEMS:
        with contextlib.suppress(OSError):
            library = ctypes.CDLL(name, getattr(os, "RTLD_NOLOAD", 0))
            current = ctypes.PYFUNCTYPE(ctypes.c_void_p)((getter, library))
            if handle := current():
                return GLContext(library, current, handle, lookup)
    return None
