"""Waits for each frame's GL fence on a thread of its own, so that the game's thread never does."""

import queue
import threading
from collections.abc import Callable
from ctypes import c_uint, c_uint64, c_void_p

from engine_plugin.system.opengl import GLContext
from engine_plugin.system.second_context import SecondContext, second_context

_COMMANDS_COMPLETE, _TIMEOUT_EXPIRED, _WAIT_FAILED = 0x9117, 0x911B, 0x911D
_WAIT_NS = 100_000_000
_MAX_PENDING = 8
_CLOSE_WAIT_S = 0.2


class Fences:
    """`finished` is called on the helper thread with the value given to `insert`, in order."""

    @classmethod
    def start(cls, context: GLContext, finished: Callable[[float], None]) -> "Fences | None":
        second = second_context(context)
        return cls(context, second, finished) if second else None

    def __init__(self, context: GLContext, second: SecondContext, finished: Callable[[float], None]) -> None:
        self.working = False
        """False until the thread has its context, and again if a wait fails."""
        self._context, self._second, self._finished = context, second, finished
        self._fence = context.function("glFenceSync", c_void_p, c_uint, c_uint)
        self._flush = context.function("glFlush", None)
        self._delete = context.function("glDeleteSync", None, c_void_p)
        self._wait = context.function("glClientWaitSync", c_uint, c_void_p, c_uint, c_uint64, blocks=True)
        self._pending: queue.SimpleQueue[tuple[int, float] | None] = queue.SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="engine-plugin fences", daemon=True)
        self._thread.start()

    def insert(self, frame: float) -> None:
        if self._pending.qsize() < _MAX_PENDING and (fence := self._fence(_COMMANDS_COMPLETE, 0)):
            self._flush()  # Another context would wait for ever on a fence that is still in this one's buffer.
            self._pending.put((fence, frame))

    def close(self) -> None:
        """If the game's context has gone, its display may have too. The thread then stays asleep and calls nothing."""
        self._closed, self.working = True, False
        if self._context.is_current:
            self._pending.put(None)
            self._thread.join(_CLOSE_WAIT_S)

    def _run(self) -> None:
        if self._second.enter():
            self.working = not self._closed
            while item := self._pending.get():
                fence, frame = item
                status = _TIMEOUT_EXPIRED
                while status == _TIMEOUT_EXPIRED and not self._closed:
                    status = self._wait(fence, 0, _WAIT_NS)
                if status == _WAIT_FAILED:
                    self.working = False
                elif not self._closed:
                    self._finished(frame)
                    self._delete(fence)
        self._second.destroy()
