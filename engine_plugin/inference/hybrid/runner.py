"""Runs an instance's jobs in the best of several places, and hands a job on when its place fails.

One thread does all of it, from a queue. Workers deliver results with their own lock held, so calling one worker from
another's result could deadlock.
"""

import dataclasses
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import ClosedError, CloudError, Error, InputError, UnsupportedError, WorkerError
from engine_plugin.core.events import Event
from engine_plugin.core.log import logger
from engine_plugin.core.places import Hybrid
from engine_plugin.core.results import Result, State, Values
from engine_plugin.inference.hybrid.policy import FailoverPolicy, Move
from engine_plugin.inference.hybrid.post import Post
from engine_plugin.inference.hybrid.resume import JobProgress, Packet, progress
from engine_plugin.inference.job import Job
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.site import Location
from engine_plugin.inference.vram import Placement
from engine_plugin.system import priority

_LOADING_POLL_S = 0.05


class _Leg(Job):
    """A job's stay in one place."""

    def __init__(self, trip: "_Trip", index: int, post: Post, arrive: Callable[["_Leg", Result, float], None]) -> None:
        self.trip, self.index, self.worker, self._on_arrival = trip, index, post.open(), arrive
        super().__init__(self.worker, trip.job._callbacks, None)
        self._id = trip.job._id  # The engine counts it as one job, wherever it goes.
        self.trial = False
        self.since = time.monotonic() if self.worker.ready and not trip.streaming else None
        """When the wait for a result began. None if that says nothing about the place."""
        self.latency_s: float | None = None

    def _arrive(self, result: Result) -> None:
        self._on_arrival(self, result, time.monotonic())


@dataclass(eq=False)
class _Trip:
    job: Job
    progress: JobProgress
    priority: int
    streaming: bool
    warm_up: bool
    leg: _Leg | None = None
    tried: set[int] = field(default_factory=set)
    error: Error | None = None


class HybridRunner:
    def __init__(self, runtime: Runtime, sites: Sequence[Location], hybrid: Hybrid) -> None:
        self.ready = self.closed = False
        self.error: Error | None = None
        self.model = sites[0].model
        self.placement: Placement | None = None
        self.on_restart: Callable[[], None] | None = None
        self._runtime, self._feature, self._standby = runtime, sites[0].feature, hybrid.standby
        self._policy = FailoverPolicy(len(sites), hybrid.latency_ms and hybrid.latency_ms / 1000, hybrid.return_after_s)
        self._posts = [Post(site, runtime, lambda: self._later(self._restarted)) for site in sites]
        self._inbox: queue.SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]] = queue.SimpleQueue()
        self._trips: dict[int, _Trip] = {}
        self._lock = threading.RLock()
        """For `_trips` and what the game reads. No worker is called while it is held."""
        self._why = ""
        self._loading, self._settled = True, False
        """Whether a worker was loading at the last review, and whether there has been one at which none was."""
        for post in self._posts if hybrid.standby else self._posts[:1]:
            post.open()
        self._thread = threading.Thread(target=self._run, name=f"engine-plugin hybrid {self._feature}", daemon=True)
        self._thread.start()

    @property
    def site(self) -> Location:
        return self._posts[self._policy.current].site

    def submit(self, job: Job, inputs: Values, options: object, priority: int, streaming: bool) -> None:
        warm_up = getattr(options, "max_tokens", None) == 0
        trip = _Trip(job, progress(self._feature, inputs, options), priority, streaming, warm_up)
        with self._lock:
            if self.closed:
                raise ClosedError(f"This {self._feature} instance is closed. Make another with create().")
            limits.QUEUED_JOBS.check(f"The {self._feature} instance", len(self._trips) + 1)
            self._trips[job._id], self.error = trip, None
            self._runtime.unfinished.add(job._id)
            self._later(self._begin, trip)

    def send(self, job: Job, kind: str, *arguments: object) -> None:
        self._later(self._send, job._id, (kind, *arguments))

    def cancel(self, job: Job) -> None:
        self._later(self._cancel, job._id)

    def move(self, device: str) -> None:
        raise InputError("A hybrid instance is moved through its Instance, which gives it a new runner.")

    def close(self) -> None:
        self._close(Result(State.CANCELLED))

    def join(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        self._thread.join(timeout_s)
        for worker in [worker for post in self._posts for worker in post.retired]:
            worker.join(max(0.0, deadline - time.monotonic()))

    def _close(self, ending: Result) -> None:
        """Jobs end at once, as the engine runs its last callbacks next. The thread then ends the workers."""
        with self._lock:
            self.closed, self.ready, self.placement = True, False, None
            for trip in list(self._trips.values()):
                self._tell(trip, ending)
        self._later(lambda: None)

    def _later(self, function: Callable[..., None], *arguments: object) -> None:
        self._inbox.put((function, arguments))

    def _run(self) -> None:
        priority.wait_for_turn()
        try:
            while not self.closed:
                self._step()
        except Exception as cause:  # If this thread just ended, every job would wait for ever.
            self.error = WorkerError(f"The hybrid {self._feature} instance failed: {cause!r}. Make another.")
            self._runtime.on_failure(self.error)
            self._close(Result(State.FAILED, error=self.error))
        for post in self._posts:
            post.shut()

    def _step(self) -> None:
        try:
            function, arguments = self._inbox.get(timeout=_LOADING_POLL_S if self._loading else None)
        except queue.Empty:
            pass
        else:
            if not self.closed:
                function(*arguments)
        if not self.closed:
            self._review()

    def _begin(self, trip: _Trip) -> None:
        now, policy = time.monotonic(), self._policy
        due = [
            index for index in policy.due(now) if not (self._posts[index].site.needs_card and self._runtime.off_cards)
        ]
        for index in due:
            self._posts[index].open()
        loaded = [index for index in due if self._posts[index].loaded]
        if trip.warm_up:  # A place that is about to be tried needs the prompt more than the current one does.
            self._travel(trip, next((index for index in loaded if not self._posts[index].site.recipe), policy.current))
        else:
            index = policy.route(now, loaded if trip.priority >= 0 else ())
            self._travel(trip, index).trial = index != policy.current

    def _travel(self, trip: _Trip, index: int) -> _Leg:
        trip.leg = leg = _Leg(trip, index, self._posts[index], lambda *news: self._later(self._arrived, *news))
        inputs, options, packets = trip.progress.start()
        try:
            leg.worker.submit(leg, inputs, options, trip.priority, trip.streaming)
        except Error as error:
            leg._arrive(Result(State.FAILED, error=error))
        for packet in packets:
            leg.worker.send(leg, *packet)
        return leg

    def _send(self, job_id: int, packet: Packet) -> None:
        if (trip := self._trips.get(job_id)) and (leg := trip.leg):
            trip.progress.sent(packet)
            leg.worker.send(leg, *packet)
            if packet[0] == "stop" and leg.worker.ready:
                leg.since = time.monotonic()

    def _cancel(self, job_id: int) -> None:
        if (trip := self._trips.get(job_id)) and (leg := trip.leg):
            leg.cancel()
            self._tell(trip, Result(State.CANCELLED))
            if leg.latency_s is not None:  # A character often stops reading once its line is whole.
                self._judge(leg)

    def _arrived(self, leg: _Leg, result: Result, at: float) -> None:
        trip = leg.trip
        if leg is not trip.leg:
            return
        if result.state is State.FAILED or result.state is State.CANCELLED:
            self._hand_on(leg, result.error)
            return
        if leg.since is not None and leg.latency_s is None and result.state is not State.PARTIAL:
            leg.latency_s = max(0.0, at - leg.since)
        passed = trip.progress.passed(result)
        if result.state is State.DONE:
            self._judge(leg)
        for one in passed:
            self._tell(trip, one)

    def _judge(self, leg: _Leg) -> None:
        trip = leg.trip
        if trip.progress.timed and not trip.warm_up:
            latency_s = leg.latency_s if trip.priority >= 0 else None  # Background work stands aside on purpose.
            self._moved(self._policy.answered(leg.index, time.monotonic(), latency_s, trial=leg.trial))

    def _hand_on(self, leg: _Leg, error: Error | None) -> None:
        """With no error, the worker was replaced or shut under the job, which may then run there again."""
        trip = leg.trip
        if isinstance(error, InputError) and not isinstance(error, UnsupportedError):
            self._tell(trip, Result(State.FAILED, error=error))
            return
        if error:
            trip.tried.add(leg.index)
            trip.error = trip.error or error
            if not isinstance(error, UnsupportedError):
                self._fail(leg.index, error)
        self._review()
        if self.closed:
            return
        if (index := self._policy.fallback(time.monotonic(), trip.tried)) is None:
            self._tell(trip, Result(State.FAILED, error=trip.error))
        else:
            self._travel(trip, index)

    def _tell(self, trip: _Trip, result: Result) -> None:
        with self._lock:
            if trip.job._id in self._trips:
                if result.state.terminal:
                    del self._trips[trip.job._id]
                    self._runtime.unfinished.discard(trip.job._id)
                    trip.leg = None
                trip.job._arrive(result)

    def _fail(self, index: int, error: Error) -> None:
        wait_s = error.retry_after_s if isinstance(error, CloudError) else None
        self._moved(self._policy.failed(index, time.monotonic(), str(error), wait_s or 0.0), error)

    def _review(self) -> None:
        """Follow what the workers have done by themselves: loaded, failed to, or left their card."""
        self._loading = any(post.worker and not post.loaded for post in self._posts)
        for index, post in enumerate(self._posts):
            if post.worker and (error := post.worker.error):
                self._fail(index, error)
                post.shut()
                if index == self._policy.current:
                    self.error = error
                    self._runtime.on_failure(error)
            elif post is not self._posts[-1] and (shortage := post.new_shortage()):
                self._moved(self._policy.failed(index, time.monotonic(), shortage))
                if index != self._policy.current and not self._last_resort(index):
                    post.shut()
            elif not self._standby and index > self._policy.current and post.worker and not post.worker.jobs:
                post.shut()
        self._publish()

    def _last_resort(self, index: int) -> bool:
        return any(trip.tried and trip.leg and trip.leg.index == index for trip in list(self._trips.values()))

    def _publish(self) -> None:
        worker = self._posts[self._policy.current].worker
        placed = worker.placement if worker else None
        self._settled |= not self._loading
        with self._lock:
            if not self.closed:
                self.model = worker.model if worker else self.site.model
                self.placement = dataclasses.replace(placed, reason=self._why) if placed and self._why else placed
                self.ready = self._settled and bool(placed)

    def _restarted(self) -> None:
        if self.on_restart:
            self.on_restart()

    def _moved(self, move: Move | None, error: Error | None = None) -> None:
        if move:
            source, target = self._posts[move.source].site, self._posts[move.target].site
            self._why = f"it moved from {source} to {target}: {move.reason.rstrip('.')}"
            text = f"The {self._feature} model{self._why.removeprefix('it')}."
            logger.info("%s", text)
            self._posts[move.target].open()
            self._loading |= not self._posts[move.target].loaded
            self._publish()
            event = Event("placement", text, feature=self._feature, name=target.device, error=error)
            self._runtime.callbacks.post(self._runtime.handlers.emit, event)
            self._restarted()
