"""The places in the game's process where graphs run: its own thread, and background threads."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from engine_plugin.core.callbacks import SLOW_S
from engine_plugin.core.results import Result
from engine_plugin.frame import policy, window
from engine_plugin.frame.gate import SLICE_KINDS, FrameGate
from engine_plugin.frame.policy import Grant
from engine_plugin.graph.building.fusion import GAME, THREAD
from engine_plugin.graph.execution.calling import Deliver, Program
from engine_plugin.graph.execution.executor import SLICE_S, Run, RunContext, Span
from engine_plugin.inference.runtime import Runtime
from engine_plugin.system import priority

MAX_THREADS = 16

_GAME_SLICE_S = 0.001
_IDLE_SLICE_S = 0.005
_LOOK_EVERY_S = 0.002
_LATE_S = 0.0045  # A thread that wants the GIL from one that computes gets it after 5 ms.
_PATIENCE_S = 0.05  # Workers can use up every frame's share, and a graph must still move.


class _Local:
    name: str

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def prepare(self, program: Program) -> None:
        pass

    def advance(self, run: Run, seconds: float, first_s: float) -> float | None:
        run.trace = self._trace if self._runtime.events.is_heard("nodes") else None
        return run.advance(seconds, first_s)

    def _trace(self, span: Span) -> None:
        self._runtime.events.publish("nodes", self.name, [span])


class GameSite(_Local):
    """Runs inside `begin_frame()`, about a millisecond at a time."""

    name = GAME

    def start(
        self, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver
    ) -> "GameThreadRun":
        run = self.make(program, arguments, context, deliver)
        run.wake()
        return run

    def make(
        self, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver
    ) -> "GameThreadRun":
        """For a caller on the game's thread, who then calls `proceed` and so loses no frame."""
        return GameThreadRun(self, program, arguments, context, deliver)


class GameThreadRun:
    """A run on the game's thread. Its results are told after each slice, and none once it is cancelled."""

    def __init__(
        self, site: GameSite, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver
    ) -> None:
        self.cancelled = self._posted = self._advancing = False
        self._site, self._deliver = site, deliver
        self._results: deque[Result] = deque()
        self._run = Run(program.block, arguments, context, self._results.append, self.wake)
        self._run.exits = True

    def proceed(self, *, tell: bool = True) -> None:
        if self._advancing:  # From one of its own functions.
            return
        self._advancing, run = True, self._run
        try:
            unfinished = self._site.advance(run, _GAME_SLICE_S, math.inf) is not None
        except BaseException:
            self.wake()
            raise
        finally:
            self._advancing = False
        if (step := run.step) and step.name and step.cost > SLOW_S and not run.context.hurried:
            run.context.callbacks.note_slow(step.name + step.source, step.cost * 1000)
        if unfinished or (self._results and not tell):
            self.wake()
        while tell and self._results and not self.cancelled:
            self._deliver(self._results.popleft())

    def wake(self, _: Run | None = None) -> None:
        if not self._posted:
            self._posted = True
            self._run.context.post(self._drive)

    def cancel(self) -> None:
        self.cancelled = True
        self._run.cancel()

    def end(self) -> None:
        """Cancel it, and have that told."""
        self._run.cancel()
        self.wake()

    def _drive(self) -> None:
        self._posted = False
        self.proceed()


class ThreadSite(_Local):
    """One thread does it all while functions are quick, as handing a node over would cost more than running it.

    Another stands by, and joins in when every busy one has been inside a function for a while.
    """

    name = THREAD

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._cells = runtime.frame_clock.cells
        self._changed = threading.Condition()
        self._woken: dict[Run, None] = {}
        self._held: deque[Run] = deque()
        """Those that wait for their next slice."""
        self._busy: list[Run] = []
        self._standing_by = self._closed = False

    def start(self, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver) -> Run:
        self._wake(run := Run(program.block, arguments, context, deliver, self._wake))
        return run

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _wake(self, run: Run) -> None:
        with self._changed:
            self._woken[run] = None
            if not self._standing_by:
                self._recruit()
            elif not self._busy:
                self._changed.notify()

    def _recruit(self) -> None:
        self._standing_by = True
        threading.Thread(target=self._serve, name="engine-plugin graphs", daemon=True).start()

    def _serve(self) -> None:
        priority.wait_for_turn()
        gate = FrameGate(self._cells, 0)  # Under the GIL no core is spare.
        run = self._stand_by()
        while run:
            self._drive(run, gate)
            with self._changed:
                self._busy.remove(run)
                if run.due and run not in self._held:
                    self._held.append(run)
                run = self._take() if not self._busy or self._all_inside() else None
                if not run and not self._standing_by:
                    self._standing_by = True
                    run = self._stand_by()

    def _stand_by(self) -> Run | None:
        with self._changed:
            computing = False
            while not self._closed:
                # More threads cannot speed up Python code, and each one makes the game wait longer for the GIL.
                room = len(self._busy) < (2 if computing else MAX_THREADS)
                if (not self._busy or (room and self._all_inside())) and (run := self._take()):
                    self._recruit()
                    return run
                if self._busy:
                    began = perf_counter()
                    self._changed.wait(_LOOK_EVERY_S)
                    computing = perf_counter() - began > _LATE_S
                else:
                    self._changed.wait()
        return None

    def _all_inside(self) -> bool:
        runs, since = set(self._busy), perf_counter() - _LOOK_EVERY_S / 2
        return sum(run.inside for run in runs) == len(self._busy) and all(run.entered < since for run in runs)

    def _take(self) -> Run | None:
        if self._woken:
            del self._woken[run := next(iter(self._woken))]
        elif self._held:
            run = self._held.popleft()
        elif not (run := next((run for run in self._busy if run.due), None)):  # type: ignore[assignment]
            return None
        if not self._busy:
            self._changed.notify()  # The one that stands by has something to watch now.
        self._busy.append(run)
        return run

    def _drive(self, run: Run, gate: FrameGate) -> None:
        if run.context.hurried or not gate.frames_running:
            self.advance(run, _IDLE_SLICE_S, math.inf)
            return
        if self.advance(run, 0.0, -1.0) is None:  # Passing results on takes microseconds, so it need not wait.
            return
        patience = perf_counter() + max(_PATIENCE_S, 3 * self._cells[window.TARGET]) * (4 if gate.budget_s else 1)
        grant = gate.wait(SLICE_S, lambda: False, lambda: bool(self._woken) or run.ended or perf_counter() > patience)
        if grant is not Grant.WAIT or not self._woken:
            start, used = perf_counter(), time.thread_time()
            self.advance(run, SLICE_S, math.inf)
            used = min(time.thread_time() - used, perf_counter() - start)  # A function that sleeps costs nothing.
            gate.charge(SLICE_KINDS.index("node"), start, start + used)
            if trace := gate.take_trace():
                self._runtime.events.publish("slices", "graph thread", trace)

    @property
    def frames_running(self) -> bool:
        return not policy.stalled(perf_counter(), self._cells[window.BEGIN], self._cells[window.TARGET])
