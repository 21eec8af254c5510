"""A worker process: loads one model, then runs jobs on it, the most urgent first.

The main thread does all the work, at low priority. Two threads that nearly always sleep keep normal
priority: one reads packets, so that a cancel lands inside the running slice, and one is the watchdog.
"""

import os
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from engine_plugin.audio.ring import RingBuffer
from engine_plugin.backends.base import Backend, Pause, Task
from engine_plugin.core.errors import Error, WorkerError
from engine_plugin.core.results import Result, State
from engine_plugin.frame import policy, window
from engine_plugin.frame.gate import FrameGate
from engine_plugin.system import priority
from engine_plugin.system.machine import this_machine
from engine_plugin.workers.child.feed import MicrophoneFeed
from engine_plugin.workers.child.loading import ModelLoader
from engine_plugin.workers.child.monitor import LoadMonitor
from engine_plugin.workers.child.scheduler import ScheduledTask, Scheduler
from engine_plugin.workers.messages import WorkerSpec
from engine_plugin.workers.parent.process import Packet, Parent


class ModelWorker:
    def __init__(self, parent: Parent, spec: WorkerSpec) -> None:
        self._parent, self._spec = parent, spec
        machine = this_machine()
        self._loader = ModelLoader(parent, spec, machine)
        self._gate = FrameGate(window.cells(spec.window.map()), policy.threads_for(machine.cores)[0])
        self._ring = RingBuffer(spec.sound.map())
        self._agenda = Scheduler()
        self._steps = 0
        self._wake = threading.Event()
        self._watchdog = LoadMonitor(self._gate, parent, self._progress)

    def run(self, packets: Iterator[Packet]) -> None:
        threading.Thread(target=self._read, args=[packets], daemon=True).start()
        self._watchdog.start()
        priority.lower()
        try:
            backend = self._loader.load(self._gate, self._watchdog)
        except Error as error:
            self._parent.send("failed", error)
            return
        while True:
            self._wake.clear()
            if running := self._agenda.take():
                self._steps += 1
                self._watchdog.steer()
                self._step(backend, running)
            else:
                self._watchdog.rest(self._wake, jobless=not self._agenda.entries)

    def _progress(self) -> object:
        """Changes while the current step gets anywhere. None if there is no telling how long it may take."""
        running = self._agenda.current
        # A game's own stage may rightly sleep or wait for a server, for as long as its result is wanted.
        if not running or (self._spec.recipe and not running.task.cancelled):
            return None
        return self._steps, self._gate.slices, self._gate.waited_s

    def _step(self, backend: Backend, running: ScheduledTask) -> None:
        job = running.job
        if running.task.cancelled:  # The game has already told the callback.
            if running.steps:
                running.steps.close()
            self._agenda.remove(running)
            return
        if running.steps is None:
            self._parent.send("started", job)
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
                self._agenda.remove(running)
                running.task.ended = True
                self._watchdog.flush()
            self._parent.send("result", job, step.state.value, step.outputs, step.error)

    def _read(self, packets: Iterator[Packet]) -> None:
        priority.stay_responsive()
        for kind, subject, *rest in packets:
            if kind == "placed":
                self._loader.plans.put(subject)
            elif kind == "submit":
                task = Task(*rest)
                task.wake = self._wake.set
                self._agenda.add(subject, task)
            elif running := self._agenda.entries.get(subject):
                self._update(running, kind, *rest)
            self._wake.set()
            self._watchdog.rouse()

    def _update(self, running: ScheduledTask, kind: str, value: Any = None) -> None:
        if kind == "push":
            running.task.chunks.append(value)
        elif kind == "follow":
            running.feed = MicrophoneFeed(self._ring, value, running.task, self._wake)
        elif kind == "cancel":
            self._agenda.cancel(running)
        elif running.feed:
            running.feed.stop(value)
        else:
            running.task.ended = True


def main() -> None:
    parent = Parent()
    packets = parent.packets()
    (spec,) = next(packets)
    try:
        ModelWorker(parent, spec).run(packets)
    except BaseException:
        traceback.print_exc()
    os._exit(1)  # A normal exit would wait for the thread that is reading the channel.


if __name__ == "__main__":
    main()
