"""A worker that holds users' stages and runs parts of graphs, as the game sees it.

Whatever is the user's crosses as bytes, so what cannot be pickled or rebuilt fails its own job and no other.
"""

import pickle
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Result, State
from engine_plugin.graph.execution.calling import Deliver, Program
from engine_plugin.graph.execution.executor import RunContext, blame
from engine_plugin.graph.execution.worker_backend import StageLoader, pack
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.worker_runner import WorkerRunner
from engine_plugin.workers.messages import WorkerSpec


class WorkerSite:
    """Its process starts with the first job, and ends when the last stage or graph that uses it is closed."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name, self._runtime = name, runtime
        self.runner: WorkerRunner | None = None
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._lock = threading.Lock()

    def prepare(self, program: Program) -> None:
        program.packed = _packed(f"{program.name}, or something that it refers to,", program.block)

    def start(self, program: Program, arguments: Sequence[Any], context: RunContext, deliver: Deliver) -> JobRequest:
        given = _packed(f"An input of {program.name}", (arguments, dict(context.options)))

        def receive(result: Result) -> None:
            if spans := result.outputs.get("spans"):
                self._runtime.events.publish("nodes", self.name, spans)
            if "packed" in result.outputs:
                try:
                    result = Result(result.state, pickle.loads(result.outputs["packed"]))
                except Exception as cause:
                    deliver(Result(State.FAILED, error=blame(f"Reading the result of {program.name}", cause)))
                    return
            elif not result.state.terminal:
                return
            deliver(result)

        inputs = {"key": program.key, "program": program.packed, "given": given, "paths": list(sys.path)}
        return self.running().submit(JobRequest(inputs, priority=context.priority, on_result=receive))

    def running(self) -> WorkerRunner:
        """One stage that keeps crashing must not put the others out of use, so a worker that is down is replaced."""
        with self._lock:
            self._runtime.check_open()
            if not self.runner or self.runner.error:
                self._stop()
                self.runner = WorkerRunner(self._runtime, WorkerSpec("stages", self.name, "cpu", loader=StageLoader()))
            return self.runner

    def leave(self, user: object) -> None:
        with self._lock:
            self.users.discard(user)
            if not self.users:
                self._stop()

    def _stop(self) -> None:
        runner, self.runner = self.runner, None
        if runner:
            runner.close()


def _packed(what: str, thing: object) -> bytes:
    try:
        return pack(thing)
    except Exception as cause:
        raise InputError(
            f"{what} cannot be sent to a worker ({type(cause).__name__}: {cause}). "
            "Make locks, files and the like in a stage's constructor, or use where='thread'."
        ) from None
