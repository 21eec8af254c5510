"""Runs an instance's jobs in the best of several places, and hands a job on when its place fails.

One thread does all of it, from a queue. Workers deliver results with their own lock held, so calling one worker from
another's result could deadlock.
"""

import dataclasses
import functools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from engine_plugin.core.errors import CloudError, Error, InputError, UnsupportedError, WorkerError
from engine_plugin.core.events import Event
from engine_plugin.core.features import FEATURES
from engine_plugin.core.log import logger
from engine_plugin.core.places import Hybrid
from engine_plugin.core.results import Result, State
from engine_plugin.inference.hybrid.policy import FailoverPolicy, Move
from engine_plugin.inference.hybrid.resume import JobProgress, progress
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.worker_runner import WorkerRunner
from engine_plugin.system import priority
from engine_plugin.workers.messages import WorkerSpec
from engine_plugin.workers.pipe import Packet

_LOADING_POLL_S = 0.05


@dataclass(eq=False)
class _Attempt:
    """A job's stay in one place."""

    index: int
    request: JobRequest
    since: float | None
    """When the wait for a result began. None if that says nothing about the place."""
    trial: bool
    latency_s: float | None = None


@dataclass(eq=False)
class _RoutedJob:
    request: JobRequest
    progress: JobProgress
    warm_up: bool
    attempt: _Attempt | None = None
    tried: set[int] = field(default_factory=set)
    error: Error | None = None


class HybridRunner(Runner):
    def __init__(self, runtime: Runtime, specs: Sequence[WorkerSpec], hybrid: Hybrid) -> None:
        super().__init__(runtime, FEATURES[specs[0].feature], specs[0].model)
        self._specs, self._standby = specs, hybrid.standby
        self._policy = FailoverPolicy(len(specs), hybrid.latency_ms and hybrid.latency_ms / 1000, hybrid.return_after_s)
        self._workers: dict[int, WorkerRunner] = {}
        self._shortages: dict[int, str] = {}
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._why = ""
        self._loading, self._settled = True, False
        """Whether a worker was loading at the last review, and whether there has been one at which none was."""
        for index in range(len(specs) if hybrid.standby else 1):
            self._open(index)
        self.metered = self._workers[0].metered
        self._thread = threading.Thread(target=self._run, name=f"engine-plugin hybrid {self.model}", daemon=True)
        self._thread.start()

    @property
    def ready(self) -> bool:
        return self._settled and super().ready

    def send(self, request: JobRequest, kind: str, *arguments: object) -> None:
        if job := request.notes:
            self._later(self._send, job, (kind, *arguments))

    def cancel(self, request: JobRequest) -> None:
        if job := request.notes:
            self._later(self._cancel, job)
        super().cancel(request)

    def close(self) -> None:
        """Jobs end at once, as the engine runs its last callbacks next. The thread then ends the workers."""
        super().close()
        self._later(lambda: None)

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _start(self, request: JobRequest) -> None:
        warm_up = getattr(request.options, "max_tokens", None) == 0
        request.notes = _RoutedJob(request, progress(self.feature.name, request.inputs, request.options), warm_up)
        self.error = None
        self._later(self._begin, request.notes)

    def _later(self, function: Callable[..., None], *arguments: object) -> None:
        self._inbox.put(functools.partial(function, *arguments))

    def _run(self) -> None:
        priority.wait_for_turn()
        try:
            while not self.closed:
                try:
                    task = self._inbox.get(timeout=_LOADING_POLL_S if self._loading else None)
                except queue.Empty:
                    task = None
                for step in filter(None, (task, self._review)):
                    if not self.closed:
                        step()
        except Exception as cause:  # If this thread just ended, every job would wait for ever.
            self.error = WorkerError(f"The hybrid {self.feature.name} instance failed: {cause!r}. Make another.")
            self.runtime.events.report_later(self.error)
            for request in self.jobs:
                request.deliver(Result(State.FAILED, error=self.error))
            self.close()
        for worker in self._workers.values():
            worker.close()
        for worker in self._workers.values():
            worker.join(1)

    def _open(self, index: int) -> WorkerRunner:
        if index not in self._workers:
            self._workers[index], self._shortages[index] = WorkerRunner(self.runtime, self._specs[index], self), ""
        return self._workers[index]

    def _begin(self, job: _RoutedJob) -> None:
        now, policy, specs = time.monotonic(), self._policy, self._specs
        due = [index for index in policy.due(now) if not (specs[index].needs_card and self.runtime.vram.off_cards)]
        loaded = [index for index in due if self._open(index).ready]
        if job.warm_up:  # A place that is about to be tried needs the prompt more than the current one does.
            self._attempt(job, next((index for index in loaded if not specs[index].endpoint), policy.current))
        else:
            index = policy.route(now, loaded if job.request.priority >= 0 else ())
            self._attempt(job, index, trial=index != policy.current)

    def _attempt(self, job: _RoutedJob, index: int, *, trial: bool = False) -> None:
        worker, (inputs, options, packets), streaming = self._open(index), job.progress.start(), job.request.streaming

        def receive(result: Result) -> None:
            self._later(self._arrived, job, attempt, result, time.monotonic())

        request = JobRequest(inputs, options, job.request.priority, streaming, receive, counted=False)
        since = time.monotonic() if worker.ready and not streaming else None
        job.attempt = attempt = _Attempt(index, request, since, trial)
        try:
            worker.submit(request)
        except Error as error:
            receive(Result(State.FAILED, error=error))
        for packet in packets:
            request.send(*packet)

    def _send(self, job: _RoutedJob, packet: Packet) -> None:
        if attempt := job.attempt:
            job.progress.sent(packet)
            attempt.request.send(*packet)
            if packet[0] == "stop" and attempt.request.runner.ready:
                attempt.since = time.monotonic()

    def _cancel(self, job: _RoutedJob) -> None:
        if attempt := job.attempt:
            job.attempt = None
            attempt.request.cancel()
            if attempt.latency_s is not None:  # A character often stops reading once its line is whole.
                self._judge(job, attempt)

    def _arrived(self, job: _RoutedJob, attempt: _Attempt, result: Result, at: float) -> None:
        if attempt is not job.attempt:
            return
        if result.state.terminal:
            job.attempt = None
        if result.state is State.FAILED or result.state is State.CANCELLED:
            self._hand_on(job, attempt.index, result.error)
            return
        if attempt.since is not None and attempt.latency_s is None and result.state is not State.PARTIAL:
            attempt.latency_s = max(0.0, at - attempt.since)
        passed = job.progress.passed(result)
        if result.state is State.DONE:
            self._judge(job, attempt)
        for one in passed:
            job.request.deliver(one)

    def _judge(self, job: _RoutedJob, attempt: _Attempt) -> None:
        if job.progress.timed and not job.warm_up:
            latency_s = attempt.latency_s if job.request.priority >= 0 else None  # Background work stands aside.
            self._moved(self._policy.answered(attempt.index, time.monotonic(), latency_s, trial=attempt.trial))

    def _hand_on(self, job: _RoutedJob, index: int, error: Error | None) -> None:
        """With no error, the worker was replaced or shut under the job, which may then run there again."""
        if isinstance(error, InputError) and not isinstance(error, UnsupportedError):
            job.request.deliver(Result(State.FAILED, error=error))
            return
        if error:
            job.tried.add(index)
            job.error = job.error or error
            if not isinstance(error, UnsupportedError):
                self._fail(index, error)
        self._review()
        if (other := self._policy.fallback(time.monotonic(), job.tried)) is None:
            job.request.deliver(Result(State.FAILED, error=job.error))
        elif not self.closed:
            self._attempt(job, other)

    def _fail(self, index: int, error: Error) -> None:
        wait_s = error.retry_after_s if isinstance(error, CloudError) else None
        self._moved(self._policy.failed(index, time.monotonic(), str(error), wait_s or 0.0), error)

    def _review(self) -> None:
        """Follow what the workers have done by themselves: loaded, failed to, or left their card."""
        self._loading = not all(worker.ready for worker in self._workers.values())
        for index, worker in sorted(self._workers.items()):
            if error := worker.error:
                self._fail(index, error)
                self._workers.pop(index).close()
                if index == self._policy.current:
                    self.error = error
                    self.runtime.events.report_later(error)
            elif index < len(self._specs) - 1 and (shortage := self._new_shortage(index, worker)):
                self._moved(self._policy.failed(index, time.monotonic(), shortage))
                if index != self._policy.current and not self._is_last_resort(index):
                    self._workers.pop(index).close()
            elif not self._standby and index > self._policy.current and not self.runtime.jobs.has_any(worker):
                self._workers.pop(index).close()
        self._publish()

    def _new_shortage(self, index: int, worker: WorkerRunner) -> str:
        """Why the model is not all on the card that was named for it. Each reason is given once."""
        before, placed = self._shortages[index], worker.placement
        if worker.spec.needs_card and self.runtime.vram.off_cards:
            self._shortages[index] = "the game has asked for its video memory back"
        elif worker.spec.needs_card and placed:
            self._shortages[index] = placed.reason if placed.layers < placed.total_layers else ""
        return self._shortages[index] if self._shortages[index] != before else ""

    def _is_last_resort(self, index: int) -> bool:
        jobs = filter(None, (request.notes for request in self.jobs))
        return any(job.tried and job.attempt and job.attempt.index == index for job in jobs)

    def _publish(self) -> None:
        worker = self._workers.get(self._policy.current)
        placed = worker.placement if worker else None
        with self.lock:
            if not self.closed:
                self.model = worker.model if worker else self._specs[self._policy.current].model
                self.placement = dataclasses.replace(placed, reason=self._why) if placed and self._why else placed
                self._settled |= not self._loading

    def _moved(self, move: Move | None, error: Error | None = None) -> None:
        if move:
            source, target, worker = self._specs[move.source], self._specs[move.target], self._open(move.target)
            self._why = f"it moved from {source} to {target}: {move.reason.rstrip('.')}"
            text = f"The {self.feature.name} model{self._why.removeprefix('it')}."
            logger.info("%s", text)
            self._loading |= not worker.ready
            self.metered = worker.metered
            self._publish()
            self.runtime.events.post(
                Event("placement", text, feature=self.feature.name, name=target.device, error=error)
            )
            self.runtime.events.publish("cache_lost", self)
