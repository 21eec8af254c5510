"""The game's side of the card's window: tells workers when each frame's GL work is over."""

import queue
import threading
from collections import deque
from collections.abc import Callable
from ctypes import c_uint, c_uint64, c_void_p
from time import perf_counter

from engine_plugin.frame import gpu_window
from engine_plugin.frame.window import BEGIN, CARD_FRAME, CARD_LEAD, CARD_OPENS
from engine_plugin.gpu.timer import GLTimer
from engine_plugin.system.opengl import GLContext
from engine_plugin.system.second_context import SecondContext, second_context

_LEARN_FROM_FRAMES = 32
_LOOK_FOR_GL_EVERY = 60  # Frames.
_COMMANDS_COMPLETE, _TIMEOUT_EXPIRED, _WAIT_FAILED = 0x9117, 0x911B, 0x911D
_WAIT_NS = 100_000_000
_MAX_PENDING = 8
_CLOSE_WAIT_S = 0.2


class GpuPacer:
    """On the game's thread, and only in frames in which the card has a job.

    A fence opens the window. Where no other thread can wait on one, the opening is predicted from the
    time stamps of recent frames. The stamps also say how long after `begin_frame` the card starts work.
    """

    def __init__(self, cells: "memoryview[float]") -> None:
        self._cells = cells
        self._timer: GLTimer | None = None
        self._fences: Fences | None = None
        self._frames = 0
        self._began: dict[int, float] = {}
        self._recent: deque[gpu_window.GpuSpan] = deque(maxlen=_LEARN_FROM_FRAMES)
        self.span = gpu_window.GpuSpan()

    @property
    def method(self) -> str:
        if self._fences and self._fences.working:
            return "fence"
        return "timer" if self._timer else "end_frame"

    def begin_frame(self) -> None:
        if self._timer and not self._timer.context.is_current:
            self.close()
        if not self._timer and self._frames % _LOOK_FOR_GL_EVERY == 0:
            self._timer = GLTimer.for_current_context()
            if self._timer and (second := second_context(self._timer.context)):
                self._fences = Fences(self._timer.context, second, self._open)
        if self._timer:
            self._timer.begin()

    def end_frame(self) -> None:
        began, timer = self._cells[BEGIN], self._timer
        self._frames += 1
        if timer and timer.context.is_current:
            if timer.end(self._frames):
                self._began[self._frames] = began
            self._learn(timer)
            if self._fences and self._fences.working:
                self._fences.insert(began)
                return
        self._open(began, began + self.span.tail)

    def close(self) -> None:
        for resource in (self._fences, self._timer):
            if resource:
                resource.close()
        self._fences = self._timer = None
        self._frames, self.span, self._cells[CARD_LEAD] = 0, gpu_window.GpuSpan(), 0.0
        self._began.clear()
        self._recent.clear()

    def _learn(self, timer: GLTimer) -> None:
        if stamps := timer.stamps():
            offset = timer.clock_offset()
            for frame, first, last in stamps:
                began = self._began.pop(frame) - offset
                self._recent.append(gpu_window.GpuSpan(first - began, last - began))
            self.span = gpu_window.learn(self._recent)
            self._cells[CARD_LEAD] = self.span.lead

    def _open(self, frame: float, not_before: float = 0.0) -> None:
        # In this order, a worker that reads between the two writes sees a window that has closed.
        self._cells[CARD_OPENS] = max(perf_counter(), not_before)
        self._cells[CARD_FRAME] = frame


class Fences:
    """Waits for each frame's GL fence on a thread of its own, so that the game's thread never does.

    `finished` is called on that thread with the value given to `insert`, in order.
    """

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
