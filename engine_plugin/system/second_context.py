"""A second OpenGL context that shares the game's objects, so that another thread can wait on its fences.

GLX and macOS get none. A GLX context dies with the game's X connection, which `pygame.quit()` closes
without warning, and a thread that was waiting in it would crash the game.
"""

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from dataclasses import dataclass

from engine_plugin.system.opengl import GLContext

_EGL_NONE, _EGL_CONFIG_ID, _EGL_OPENGL_API = 0x3038, 0x3028, 0x30A2


@dataclass(frozen=True)
class SecondContext:
    """Both functions are for the other thread."""

    enter: Callable[[], bool]
    destroy: Callable[[], object]


def second_context(context: GLContext) -> SecondContext | None:
    """Call it where `context` is current. None if the driver refuses."""
    if sys.platform == "win32":
        return _wgl(context)
    return _egl(context) if context.system == "egl" else None


def _wgl(context: GLContext) -> SecondContext | None:
    create = context.function("wglCreateContextAttribsARB", c_void_p, c_void_p, c_void_p, c_void_p)
    make_current = context.function("wglMakeCurrent", c_int, c_void_p, c_void_p, blocks=True)
    delete = context.function("wglDeleteContext", c_int, c_void_p)
    surface = context.function("wglGetCurrentDC", c_void_p)()
    handle = create(surface, context.handle, None) if create else None
    if not handle:
        return None
    return SecondContext(
        lambda: bool(make_current(surface, handle)), lambda: (make_current(None, None), delete(handle))
    )


def _egl(context: GLContext) -> SecondContext | None:
    function = context.function
    display = function("eglGetCurrentDisplay", c_void_p)()
    number, count, config = c_int(), c_int(), c_void_p()
    query = function("eglQueryContext", c_uint, c_void_p, c_void_p, c_int, c_void_p)
    query(display, context.handle, _EGL_CONFIG_ID, ctypes.byref(number))
    if number.value:  # A context may have no configuration, and then its twin needs none.
        choose = function("eglChooseConfig", c_uint, c_void_p, c_void_p, c_void_p, c_int, c_void_p)
        wanted = (c_int * 3)(_EGL_CONFIG_ID, number.value, _EGL_NONE)
        choose(display, wanted, ctypes.byref(config), 1, ctypes.byref(count))
    handle = function("eglCreateContext", c_void_p, *[c_void_p] * 4)(display, config, context.handle, None)
    if not handle:
        return None
    bind = function("eglBindAPI", c_uint, c_uint)
    make_current = function("eglMakeCurrent", c_uint, *[c_void_p] * 4)
    delete = function("eglDestroyContext", c_uint, c_void_p, c_void_p)
    return SecondContext(
        lambda: bool(bind(_EGL_OPENGL_API) and make_current(display, None, None, handle)),
        lambda: (make_current(display, None, None, None), delete(display, handle)),
    )
