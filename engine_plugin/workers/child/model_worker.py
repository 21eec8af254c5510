"""A worker process: loads one model, then runs jobs on it, the most urgent first.

The main thread does all the work, at low priority. Two threads that nearly always sleep keep normal priority: one
reads packets, so that a cancel lands inside the running slice, and one is the load monitor.
"""

import threading
import traceback
from typing import Any

from engine_plugin.audio.ring import RingBuffer
from engine_plugin.backends.base import Backend, Pause, Task
from engine_plugin.core.errors import Error, WorkerError
from engine_plugin.core.results import Result, State
from engine_plugin.frame import policy, window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.system import priority
from engine_plugin.system.machine import this_machine
from engine_plugin.system.memory import MemoryKey
from engine_plugin.workers.child.feed import MicrophoneFeed
from engine_plugin.workers.child.loading import ModelLoader
from engine_plugin.workers.child.monitor import LoadMonitor
from engine_plugin.workers.child.scheduler import ScheduledTask, Scheduler
from engine_plugin.workers.messages import WorkerResources, WorkerSpec
from engine_plugin.workers.pipe import Packet, ParentPipe, dispatch


def serve(parent: ParentPipe, frames: MemoryKey, ring: MemoryKey, spec: WorkerSpec, resources: WorkerResources) -> None:
    gate = FrameGate(window.cells(frames.map()), policy.threads_for(this_machine().cores)[0])
    ModelWorker(parent, spec, ModelLoader(parent, spec, resources), gate, RingBuffer(ring.map())).run()


class ModelWorker:
    """Its public methods, but for `run`, are the packets that the game sends. They run on the reading thread."""

    def __init__(
        self, parent: ParentPipe, spec: WorkerSpec, loader: ModelLoader, gate: FrameGate, ring: RingBuffer
    ) -> None:
        self._parent, self._spec, self._loader, self._gate, self._ring = parent, spec, loader, gate, ring
        self._scheduler, self._monitor = Scheduler(), LoadMonitor(gate, parent)
        self._wake = threading.Event()
        self._steps = 0
        self._progress_at_ping: object = None
        self.place = loader.plans.put

    def run(self) -> None:
        self._parent.listen(self._receive)
        self._monitor.start()
        priority.lower()
        try:
            backend = self._loader.load(self._gate, self._monitor)
        except Error as error:
            self._parent.send("on_failed", error)
            return
        while True:
            self._wake.clear()
            if running := self._scheduler.take():
                self._steps += 1
                self._monitor.steer()
                self._step(backend, running)
            else:
                self._monitor.rest(self._wake, jobless=not self._scheduler.entries)

    def ping(self, number: int) -> None:
        running, progress = self._scheduler.current, (self._steps, self._gate.slices, self._gate.waited_s)
        # A game's own stage may rightly sleep or wait for a server, for as long as its result is wanted.
        if not running or (self._spec.loader and not running.task.cancelled) or progress != self._progress_at_ping:
            self._parent.send("pong", number)
        self._progress_at_ping = progress

    def submit(self, job: int, *details: Any) -> None:
        task = Task(*details)
        task.wake = self._wake.set
        self._scheduler.add(job, task)

    def update(self, job: int, kind: str, value: Any = None) -> None:
        """A stream gets "push" with a chunk, or "follow" with a place in the microphone's ring, and then "stop"."""
        if not (running := self._scheduler.entries.get(job)):
            return
        if kind == "push":
            running.task.chunks.append(value)
        elif kind == "follow":
            running.feed = MicrophoneFeed(self._ring, value, running.task, self._wake)
        elif kind == "cancel":
            self._scheduler.cancel(running)
        elif running.feed:
            running.feed.stop(value)
        else:
            running.task.ended = True

    def _receive(self, packet: Packet) -> None:
        dispatch(self, packet)
        if packet[0] != "ping":
            self._wake.set()
            self._monitor.rouse()

    def _step(self, backend: Backend, running: ScheduledTask) -> None:
        if running.task.cancelled:  # The game has already told the callback.
            if running.steps:
                running.steps.close()
            self._scheduler.remove(running)
            return
        if running.steps is None:
            self._parent.send("on_started", running.job)
            running.steps = backend.run(running.task)
        try:
            step = next(running.steps)
        except StopIteration as stop:
            step = Result(State.DONE, stop.value)
        except Error as error:
            step = Result(State.FAILED, error=error)
        except Exception:
            failure = WorkerError(f"The {self._spec.feature} backend failed:\n{traceback.format_exc()}")
            step = Result(State.FAILED, error=failure)
        running.needs_input = step is Pause.INPUT
        if isinstance(step, Result):
            if step.state.terminal:
                self._scheduler.remove(running)
                running.task.ended = True
                self._monitor.send_slices()  # So that a profile which ends with a job holds them all.
            self._parent.send("on_result", running.job, step.state.value, step.outputs, step.error)
