"""A worker process: loads one model, then runs jobs on it, the most urgent first.

The main thread does all the work, at low priority. Two threads that nearly always sleep keep normal
priority: one reads packets, so that a cancel lands inside the running slice, and one is the watchdog.
"""

import os
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine_plugin.audio.ring import Ring
from engine_plugin.backends.base import Backend, Pause, Steps, Task
from engine_plugin.core.errors import Error, WorkerError
from engine_plugin.core.results import Result, State
from engine_plugin.frame import policy, window
from engine_plugin.frame.gate import Gate
from engine_plugin.runtime.feed import Feed
from engine_plugin.runtime.loading import Loader
from engine_plugin.runtime.protocol import WorkerSpec
from engine_plugin.runtime.watchdog import Watchdog
from engine_plugin.system import priority
from engine_plugin.system.machine import this_machine
from engine_plugin.system.process import Packet, Parent


@dataclass
class _Running:
    task: Task
    steps: Steps | None = None
    needs_input: bool = False
    feed: Feed | None = None

    @property
    def runnable(self) -> bool:
        task = self.task
        return not self.needs_input or bool(task.chunks) or task.ended or task.cancelled


class Worker:
    def __init__(self, parent: Parent, spec: WorkerSpec) -> None:
        self._parent, self._spec = parent, spec
        machine = this_machine()
        self._loader = Loader(parent, spec, machine)
        self._gate = Gate(window.cells(spec.window.map()), policy.threads_for(machine.cores)[0])
        self._ring = Ring(spec.sound.map())
        self._jobs: dict[int, _Running] = {}
        self._wake = threading.Event()
        self._watchdog = Watchdog(self._gate, parent)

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
            runnable = [(job, running) for job, running in self._jobs.copy().items() if running.runnable]
            if runnable:
                job, running = max(runnable, key=lambda pair: (pair[1].task.cancelled, pair[1].task.priority))
                self._step(backend, job, running)
            else:
                self._watchdog.rest(self._wake, jobless=not self._jobs)

    def _step(self, backend: Backend, job: int, running: _Running) -> None:
        if running.task.cancelled:  # The game has already told the callback.
            if running.steps:
                running.steps.close()
            del self._jobs[job]
            return
        if running.steps is None:
            self._parent.send("started", job)
            running.steps = backend.run(running.task)
        running.task.holds_up = False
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
                del self._jobs[job]
                running.task.ended = True
                self._watchdog.flush()
            self._parent.send("result", job, step.state.value, step.outputs, step.error)

    def _read(self, packets: Iterator[Packet]) -> None:
        priority.stay_responsive()
        for kind, subject, *rest in packets:
            if kind == "core":
                self._watchdog.game_moved(subject)
            elif kind == "placed":
                self._loader.plans.put(subject)
            elif kind == "submit":
                task = Task(*rest)
                task.wake = self._wake.set
                for other in self._jobs.copy().values():
                    other.task.holds_up |= other.task.priority < task.priority
                self._jobs[subject] = _Running(task)
            elif running := self._jobs.get(subject):
                self._update(running, kind, *rest)
            self._wake.set()
            self._watchdog.rouse()

    def _update(self, running: _Running, kind: str, value: Any = None) -> None:
        if kind == "push":
            running.task.chunks.append(value)
        elif kind == "follow":
            running.feed = Feed(self._ring, value, running.task, self._wake)
        elif kind == "cancel":
            running.task.cancelled = True
        elif running.feed:
            running.feed.stop(value)
        else:
            running.task.ended = True


def main() -> None:
    parent = Parent()
    packets = parent.packets()
    (spec,) = next(packets)
    try:
        Worker(parent, spec).run(packets)
    except BaseException:
        traceback.print_exc()
    os._exit(1)  # A normal exit would wait for the thread that is reading the channel.


if __name__ == "__main__":
    main()
