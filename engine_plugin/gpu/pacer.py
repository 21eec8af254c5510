"""The game's side of the card's window: tells workers when each frame's GL work is over."""

from collections import deque
from time import perf_counter

from engine_plugin.frame import gpu_window
from engine_plugin.frame.window import BEGIN, CARD_FRAME, CARD_LEAD, CARD_OPENS
from engine_plugin.gpu.fences import Fences
from engine_plugin.gpu.timer import GLTimer

_LEARN_FROM_FRAMES = 32
_LOOK_FOR_GL_EVERY = 60  # Frames.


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
            self._fences = Fences.start(self._timer.context, self._open) if self._timer else None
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
