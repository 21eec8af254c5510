"""Runs the game's own generators of kernel launches, a step at a time, in the gaps between frames."""

import contextlib
import threading
import traceback
from collections import deque
from collections.abc import Generator
from time import perf_counter
from typing import Any

from engine_plugin.core.errors import CallbackError, Error, GpuError
from engine_plugin.core.results import Result, State
from engine_plugin.frame import gpu_window
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.gpu.cuda import DEFAULT_STREAM, Cuda
from engine_plugin.inference.job import Job
from engine_plugin.inference.runtime import Runtime
from engine_plugin.system import priority

Work = Generator[Any, None, Any]

_KERNEL = SLICE_KINDS.index("kernel")
_UNKNOWN_COST_S = 0.002
_COSTS_KEPT = 1024
_CLOSE_WAIT_S = 0.25


class GpuJobs:
    """One thread takes the jobs in turns, so a long one does not hold up one that comes every frame."""

    def __init__(self, runtime: Runtime, cells: "memoryview[float]", cuda: Cuda | None) -> None:
        self._runtime, self._cuda = runtime, cuda
        self._gate = FrameGate(cells, spare_cores=0)
        self._queue: deque[tuple[Job, Work]] = deque()
        self._live: dict[int, Job] = {}
        self._undelivered: set[int] = set()
        self._costs: dict[object, float] = {}
        """By the place in a generator's code at which a step starts."""
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="engine-plugin gpu", daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        """Until the last result is delivered, so that a job which comes every frame finds that frame fenced."""
        return bool(self._undelivered)

    def submit(self, job: Job, work: Work) -> None:
        with self._changed:
            self._live[job._id] = job
            self._undelivered.add(job._id)
            self._runtime.unfinished.add(job._id)
            self._queue.append((job, work))
            self._changed.notify()

    def send(self, job: Job, kind: str, *arguments: object) -> None:
        raise TypeError("A GPU job takes no further input.")

    def cancel(self, job: Job) -> None:
        """The result waits for the step in progress, so the game may free its arrays when it gets it."""

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(_CLOSE_WAIT_S)
        for job in list(self._live.values()):
            self._end(job, Result(State.CANCELLED))

    def _run(self) -> None:
        # Not the lowest priority: this thread holds the GIL, and the game would wait for it.
        priority.wait_for_turn()
        with contextlib.ExitStack() as stack:
            stream_made = not self._cuda
            while item := self._next():
                job, work = item
                try:
                    if self._cuda and not stream_made:
                        stack.enter_context(self._cuda.background())
                        stream_made = True
                    result = self._step(job, work)
                except Error as error:
                    result = Result(State.FAILED, error=error)
                except BaseException as cause:  # Even sys.exit() must not end the thread that all jobs share.
                    failure = CallbackError(f"A GPU job raised:\n{traceback.format_exc()}")
                    failure.__cause__ = cause
                    result = Result(State.FAILED, error=failure)
                if trace := self._gate.take_trace():
                    self._runtime.trace("gpu", trace)
                if result:
                    with contextlib.suppress(Exception):
                        work.close()
                    self._end(job, result)
                else:
                    self._queue.append(item)

    def _next(self) -> tuple[Job, Work] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            return self._queue.popleft() if self._queue else None

    def _step(self, job: Job, work: Work) -> Result | None:
        frame = getattr(work, "gi_frame", None)
        place = (frame.f_code, frame.f_lasti) if frame else None
        cost, cuda, gate = self._costs.get(place, _UNKNOWN_COST_S), self._cuda, self._gate

        def give_up() -> bool:
            return job._cancelled or self._closed

        if cuda:
            gate.wait_for_card(cost, not cuda.off_screen, lambda: False, give_up)
        else:
            gate.wait(cost, lambda: False, give_up)
        if give_up():
            return Result(State.CANCELLED)
        result: Result | None = None
        start = perf_counter()
        try:
            if cuda:
                cuda.order(DEFAULT_STREAM, cuda.stream)  # The game may have just written the inputs.
            value = next(work)
        except StopIteration as stop:
            result = Result(State.DONE, {"value": stop.value})
        except BaseException:
            if cuda:
                with contextlib.suppress(GpuError):
                    cuda.finish()
            raise
        if cuda:
            cuda.finish()
        end = perf_counter()
        gate.charge(_KERNEL, start, end)
        if len(self._costs) >= _COSTS_KEPT:
            self._costs.clear()
        self._costs[place] = gpu_window.smoothed(self._costs.get(place), end - start)
        if not result and value is not None:
            job._arrive(Result(State.PENDING, {"value": value}))
        return result

    def _end(self, job: Job, result: Result) -> None:
        with self._changed:
            if self._live.pop(job._id, None):
                self._runtime.callbacks.post(self._forget, job._id)
                job._arrive(result)

    def _forget(self, job_id: int) -> None:
        self._undelivered.discard(job_id)
        self._runtime.unfinished.discard(job_id)
