"""A worker process: loads one model, then runs jobs on it, the most urgent first.

The main thread does all the work, at low priority. Two threads that nearly always sleep keep normal
priority: one reads packets, so that a cancel lands inside the running slice, and one is the watchdog.
"""

import importlib
import math
import os
import queue
import threading
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine_plugin.audio.ring import Ring
from engine_plugin.backends.base import Backend, Pause, Setup, Steps, Task
from engine_plugin.core.errors import Error, GpuError, ModelError, WorkerError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.results import Result, State
from engine_plugin.frame import policy, window
from engine_plugin.frame.gate import Gate
from engine_plugin.gpu import placement
from engine_plugin.gpu.placement import Plan, Survey
from engine_plugin.models.choose import choose
from engine_plugin.models.repository import Repository
from engine_plugin.runtime.devices import survey
from engine_plugin.runtime.feed import Feed
from engine_plugin.runtime.protocol import WorkerSpec
from engine_plugin.runtime.watchdog import Watchdog
from engine_plugin.system import priority
from engine_plugin.system.cores import Steering
from engine_plugin.system.machine import this_machine
from engine_plugin.system.process import Packet, Parent

_PROGRESS_EVERY_S = 0.1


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
        self._machine = this_machine()
        self._spare, self._threads = policy.threads_for(self._machine.cores)
        self._gate = Gate(window.cells(spec.window.map()), self._spare)
        self._ring = Ring(spec.sound.map())
        self._jobs: dict[int, _Running] = {}
        self._wake = threading.Event()
        self._watchdog = Watchdog(self._gate, parent)
        self._said = ("", 0.0)
        self._plans: queue.SimpleQueue[Plan] = queue.SimpleQueue()

    def run(self, packets: Iterator[Packet]) -> None:
        threading.Thread(target=self._read, args=[packets], daemon=True).start()
        self._watchdog.start()
        priority.lower()
        try:
            backend = self._load()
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

    def _load(self) -> Backend:
        spec = self._spec
        repository = Repository(spec.model_dirs)
        found = self._cards()
        card_mb = self._card_mb(found) if spec.feature == "gpt" else 0  # Whisper's passes may run on the CPU too.
        choice = choose(repository, spec.feature, spec.model, self._machine, spec.vram_mb, self._progress, card_mb)
        self._progress(f"Loading {choice.name}", None)
        try:
            module = importlib.import_module(FEATURES[spec.feature].backend)
        except (ImportError, OSError, RuntimeError) as error:
            raise ModelError(f"The {spec.feature} runtime cannot start: {error}. Reinstall engine-plugin.") from None
        threads = spec.threads or max(1, self._spare), spec.threads or self._threads
        steering = Steering()
        plan = Plan()
        if found.cards:
            self._parent.send("place", choice.name, module.needs(choice.path), found.cards)
            plan = self._plans.get()
        setup = Setup(choice.path, self._gate, *threads, steering, plan)
        backend: Backend = module.load(setup)
        if threads[0] <= self._spare:
            self._watchdog.steer_with(steering)
        self._parent.send("ready", choice.name, choice.reason, found.missing, setup.measured_mb)
        return backend

    def _cards(self) -> Survey:
        feature, device = self._spec.feature, self._spec.device
        if device == "cpu":
            return Survey(missing="device='cpu' was asked for")
        found = placement.select(survey(feature), device)
        if not found.cards and device != "auto":
            raise GpuError(f"The {feature} model cannot run on {device!r}: {found.missing}. Or use device='auto'.")
        return found

    def _card_mb(self, found: Survey) -> float:
        limit = math.inf if self._spec.vram_mb is None else self._spec.vram_mb
        rooms = (
            min(limit, placement.room_mb(card, self._spec.screen)) - placement.runtime_mb(card) for card in found.cards
        )
        return max(rooms, default=0)

    def _progress(self, text: str, fraction: float | None) -> None:
        now = time.perf_counter()
        if text != self._said[0] or fraction == 1 or now - self._said[1] > _PROGRESS_EVERY_S:
            self._said = text, now
            self._parent.send("progress", text, fraction)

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
                self._plans.put(subject)
            elif kind == "submit":
                task = Task(*rest)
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
