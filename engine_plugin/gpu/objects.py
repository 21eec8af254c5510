"""A game's GL buffer or texture: its size, and its contents through the host. GL state is left as it was found."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import c_int, c_int64, c_ssize_t, c_ubyte, c_uint, c_void_p
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from engine_plugin.core.errors import GpuError, InputError
from engine_plugin.gpu.array import Shape, layout
from engine_plugin.system.opengl import current_context

TEXTURE_2D = 0x0DE1

_COPY_READ_BUFFER, _COPY_WRITE_BUFFER, _BUFFER_SIZE, _STREAM_COPY = 0x8F36, 0x8F37, 0x8764, 0x88E2
_TEXTURE_BINDING, _WIDTH, _HEIGHT, _INTERNAL_FORMAT = 0x8069, 0x1000, 0x1001, 0x1003
_PACK_BUFFER, _PACK_BINDING, _UNPACK_BUFFER, _UNPACK_BINDING = 0x88EB, 0x88ED, 0x88EC, 0x88EF
# Alignment, row length, and rows and pixels to skip, for packing and for unpacking.
_TIGHT_ROWS = {0x0D05: 1, 0x0D02: 0, 0x0D03: 0, 0x0D04: 0, 0x0CF5: 1, 0x0CF2: 0, 0x0CF3: 0, 0x0CF4: 0}
_PLAIN, _INTEGER = (0x1903, 0x8227, 0x1907, 0x1908), (0x8D94, 0x8228, 0x8D98, 0x8D99)


class _Format(NamedTuple):
    dtype: str
    channels: int
    gl_format: int
    gl_type: int


_FORMATS = {
    internal: _Format(dtype, index + 1, formats[index], gl_type)
    for dtype, gl_type, formats, internals in (  # The internal formats with one to four channels.
        ("u1", 0x1401, _PLAIN, (0x8229, 0x822B, 0x8051, 0x8058)),
        ("u1", 0x1401, _PLAIN, _PLAIN),
        ("u2", 0x1403, _PLAIN, (0x822A, 0x822C, 0x8054, 0x805B)),
        ("f2", 0x140B, _PLAIN, (0x822D, 0x822F, 0x881B, 0x881A)),
        ("f4", 0x1406, _PLAIN, (0x822E, 0x8230, 0x8815, 0x8814)),
        ("i1", 0x1400, _INTEGER, (0x8231, 0x8237, 0x8D8F, 0x8D8E)),
        ("u1", 0x1401, _INTEGER, (0x8232, 0x8238, 0x8D7D, 0x8D7C)),
        ("i2", 0x1402, _INTEGER, (0x8233, 0x8239, 0x8D89, 0x8D88)),
        ("u2", 0x1403, _INTEGER, (0x8234, 0x823A, 0x8D77, 0x8D76)),
        ("i4", 0x1404, _INTEGER, (0x8235, 0x823B, 0x8D83, 0x8D82)),
        ("u4", 0x1405, _INTEGER, (0x8236, 0x823C, 0x8D71, 0x8D70)),
    )
    for index, internal in enumerate(internals)
}


class GLObject:
    kind: str

    def __init__(self, source: Any) -> None:
        context = current_context()
        if not context:
            raise GpuError("This thread has no OpenGL context. Open the window first, and share from its thread.")
        wrapped = type(source).__name__ == self.kind.title() and hasattr(source, "glo")
        named = isinstance(source, int | np.integer) and not isinstance(source, bool) and 0 < source < 2**32
        if not wrapped and not named:
            raise InputError(f"Give a moderngl {self.kind.title()} or a GL {self.kind}'s name, not {source!r}.")
        self.context, self.name, self._source = context, int(source.glo if wrapped else source), source
        self._exists = context.function(f"glIs{self.kind.title()}", c_ubyte, c_uint)
        self._reset = context.function("glGetGraphicsResetStatus", c_uint)
        self._get_integer = context.function("glGetIntegerv", None, c_uint, c_void_p)
        self._bind_buffer = context.function("glBindBuffer", None, c_uint, c_uint)
        self._lost = False

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def reachable(self) -> bool:
        """Whether its context is current and alive. GL reports a reset only until it is over."""
        if not self.context.is_current:
            return False
        self._lost = self._lost or bool(self._reset and self._reset())
        return not self._lost

    def check(self) -> None:
        if not self.reachable:
            raise GpuError(
                f"The OpenGL context of {self} is lost, or is not current on this thread. "
                "Use it on the game's thread; after a new context is made, share its objects again."
            )
        # GL gives a deleted object's name to the next one, but moderngl knows what it has released.
        if type(getattr(self._source, "mglo", None)).__name__ == "InvalidObject" or not self._exists(self.name):
            raise GpuError(f"The GL {self} was deleted, or never made. Share the one that replaces it.")

    def layout(self) -> tuple[Shape, np.dtype[Any]]:
        raise NotImplementedError

    def read(self, into: npt.NDArray[Any]) -> None:
        raise NotImplementedError

    def write(self, values: npt.NDArray[Any]) -> None:
        raise NotImplementedError

    def _integer(self, what: int) -> int:
        value = c_int()
        self._get_integer(what, ctypes.byref(value))
        return value.value

    @contextlib.contextmanager
    def _bound(self, bind: Any, target: int, binding: int, name: int) -> Iterator[None]:
        before = self._integer(binding)
        bind(target, name)
        try:
            yield
        finally:
            bind(target, before)


class GLBuffer(GLObject):
    kind = "buffer"

    def __init__(self, source: Any, dtype: npt.DTypeLike, shape: int | Shape) -> None:
        super().__init__(source)
        self._dtype, self._shape = dtype, shape
        function = self.context.function
        self._parameter = function("glGetBufferParameteri64v", None, c_uint, c_uint, c_void_p)
        self._get = function("glGetBufferSubData", None, c_uint, c_ssize_t, c_ssize_t, c_void_p)
        self._put = function("glBufferSubData", None, c_uint, c_ssize_t, c_ssize_t, c_void_p)
        self._make = function("glGenBuffers", None, c_int, c_void_p)
        self._fill = function("glBufferData", None, c_uint, c_ssize_t, c_void_p, c_uint)
        self._copy = function("glCopyBufferSubData", None, c_uint, c_uint, *[c_ssize_t] * 3)
        self._delete = function("glDeleteBuffers", None, c_int, c_void_p)

    def layout(self) -> tuple[Shape, np.dtype[Any]]:
        size = c_int64()
        with self._selected():
            self._parameter(_COPY_READ_BUFFER, _BUFFER_SIZE, ctypes.byref(size))
        return layout(self._shape, self._dtype, size.value)

    def read(self, into: npt.NDArray[Any]) -> None:
        with self._selected():
            self._get(_COPY_READ_BUFFER, 0, into.nbytes, into.ctypes.data)

    def write(self, values: npt.NDArray[Any]) -> None:
        with self._selected():
            if hasattr(self._source, "glo"):
                self._put(_COPY_READ_BUFFER, 0, values.nbytes, values.ctypes.data)
                return
            # A raw buffer may come from glBufferStorage, and then only a copy from another buffer can write it.
            staging = c_uint()
            self._make(1, ctypes.byref(staging))
            with self._bound(self._bind_buffer, _COPY_WRITE_BUFFER, _COPY_WRITE_BUFFER, staging.value):
                self._fill(_COPY_WRITE_BUFFER, values.nbytes, values.ctypes.data, _STREAM_COPY)
                self._copy(_COPY_WRITE_BUFFER, _COPY_READ_BUFFER, 0, 0, values.nbytes)
            self._delete(1, ctypes.byref(staging))

    def _selected(self) -> contextlib.AbstractContextManager[None]:
        return self._bound(self._bind_buffer, _COPY_READ_BUFFER, _COPY_READ_BUFFER, self.name)


class GLTexture(GLObject):
    kind = "texture"

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        function = self.context.function
        self._bind = function("glBindTexture", None, c_uint, c_uint)
        self._parameter = function("glGetTexLevelParameteriv", None, c_uint, c_int, c_uint, c_void_p)
        self._store = function("glPixelStorei", None, c_uint, c_int)
        self._get = function("glGetTexImage", None, c_uint, c_int, c_uint, c_uint, c_void_p)
        self._put = function("glTexSubImage2D", None, c_uint, *[c_int] * 5, c_uint, c_uint, c_void_p)

    def layout(self) -> tuple[Shape, np.dtype[Any]]:
        height, width, internal = values = c_int(), c_int(), c_int()
        with self._bound(self._bind, TEXTURE_2D, _TEXTURE_BINDING, self.name):
            if self._integer(_TEXTURE_BINDING) == self.name:
                for what, value in zip((_HEIGHT, _WIDTH, _INTERNAL_FORMAT), values, strict=True):
                    self._parameter(TEXTURE_2D, 0, what, ctypes.byref(value))
            else:
                self.context.function("glGetError", c_uint)()  # The refused binding is not the game's error.
        if not width.value or internal.value not in _FORMATS:
            raise InputError(
                f"The {self} is not a plain 2D colour texture. Copy a depth, multisample, sRGB or compressed "
                "one into an RGBA texture first."
            )
        self._format = _FORMATS[internal.value]
        return (height.value, width.value, self._format.channels), np.dtype(self._format.dtype)

    def read(self, into: npt.NDArray[Any]) -> None:
        with self._selected():
            self._get(TEXTURE_2D, 0, self._format.gl_format, self._format.gl_type, into.ctypes.data)

    def write(self, values: npt.NDArray[Any]) -> None:
        height, width, _ = values.shape
        with self._selected():
            self._put(TEXTURE_2D, 0, 0, 0, width, height, *self._format[2:], values.ctypes.data)

    @contextlib.contextmanager
    def _selected(self) -> Iterator[None]:
        """The game's own pixel settings would make GL read or write beyond our array."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._bound(self._bind, TEXTURE_2D, _TEXTURE_BINDING, self.name))
            stack.enter_context(self._bound(self._bind_buffer, _PACK_BUFFER, _PACK_BINDING, 0))
            stack.enter_context(self._bound(self._bind_buffer, _UNPACK_BUFFER, _UNPACK_BINDING, 0))
            for setting, value in _TIGHT_ROWS.items():
                stack.enter_context(self._bound(self._store, setting, setting, value))
            yield
