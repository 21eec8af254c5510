"""GL time per frame, from timer queries that are only read once the driver says they are ready."""

import ctypes
import re
from collections import deque
from time import perf_counter

from engine_plugin.system.opengl import GLContext, current_context

_VERSION, _TIMESTAMP, _RESULT, _RESULT_AVAILABLE = 0x1F02, 0x8E28, 0x8866, 0x8867
_COUNTER_BITS = 0x8864
_FRAMES_IN_FLIGHT = 24
_READ_EVERY = 16  # Frames. One call into the driver costs as much as ten more right after it.


class GLTimer:
    """Uses time stamps, because a game's own elapsed-time query cannot overlap another."""

    @classmethod
    def for_current_context(cls) -> "GLTimer | None":
        """None unless this thread has a desktop OpenGL 3.3 context with a clock. On macOS every stamp is zero."""
        context = current_context()
        get_string = context and context.function("glGetString", ctypes.c_char_p, ctypes.c_uint)
        version = re.match(rb"(\d+)\.(\d+)", get_string(_VERSION) or b"") if get_string else None
        if not context or not version or (int(version[1]), int(version[2])) < (3, 3):
            return None
        bits, ask = (
            ctypes.c_int(),
            context.function("glGetQueryiv", None, ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p),
        )
        ask(_TIMESTAMP, _COUNTER_BITS, ctypes.byref(bits))
        return cls(context) if bits.value else None

    def __init__(self, context: GLContext) -> None:
        self.context = context
        uint, pointer = ctypes.c_uint, ctypes.c_void_p
        self._stamp = context.function("glQueryCounter", None, uint, uint)
        self._flush = context.function("glFlush", None)
        self._get = context.function("glGetQueryObjectui64v", None, uint, uint, pointer)
        self._now = context.function("glGetInteger64v", None, uint, pointer)
        self._names = (uint * (2 * _FRAMES_IN_FLIGHT))()
        context.function("glGenQueries", None, ctypes.c_int, pointer)(len(self._names), self._names)
        self._free = list(zip(self._names[::2], self._names[1::2], strict=True))
        self._open: tuple[int, int] | None = None
        self._pending: deque[tuple[int, tuple[int, int]]] = deque()
        self._value = ctypes.c_uint64()
        self._address = ctypes.addressof(self._value)

    def begin(self) -> None:
        """If the card is too far behind, this frame goes unmeasured."""
        if self._open or self._free:
            self._open = self._open or self._free.pop()
            self._stamp(self._open[0], _TIMESTAMP)

    def end(self, frame: int) -> bool:
        """Whether this frame is being measured."""
        if not self._open:
            return False
        self._stamp(self._open[1], _TIMESTAMP)
        self._flush()  # Or the stamp may sit in the driver until the next frame, and count the wait.
        self._pending.append((frame, self._open))
        self._open = None
        return True

    @property
    def due(self) -> bool:
        return len(self._pending) >= _READ_EVERY

    def finished(self) -> list[tuple[int, float]]:
        """The (frame, seconds) of the frames that the card has finished since the last call."""
        return [(frame, last - first) for frame, first, last in self.stamps()]

    def clock_offset(self) -> float:
        """What to add to a stamp to put it on `perf_counter`'s clock. If the call is slow, stamps seem early."""
        before = perf_counter()
        self._now(_TIMESTAMP, self._address)
        return before - self._value.value / 1e9

    def stamps(self) -> list[tuple[int, float, float]]:
        """Like `finished`, with the seconds on the card's clock at which each frame's work started and ended."""
        results = []
        while self._pending and self._read(self._pending[0][1][1], _RESULT_AVAILABLE):
            frame, (first, last) = self._pending.popleft()
            results.append((frame, self._read(first, _RESULT) / 1e9, self._read(last, _RESULT) / 1e9))
            self._free.append((first, last))
        return results

    def close(self) -> None:
        if self.context.is_current:
            delete = self.context.function("glDeleteQueries", None, ctypes.c_int, ctypes.c_void_p)
            delete(len(self._names), self._names)

    def _read(self, query: int, what: int) -> int:
        self._get(query, what, self._address)
        return self._value.value
