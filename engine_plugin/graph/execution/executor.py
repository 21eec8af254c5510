"""Runs a compiled graph. The same code serves the game's thread, background threads and workers.

It starts no thread and never waits. Each step counts the values that it still lacks, and joins a queue when it has
them all. Whoever drives the run works that queue off, a slice of time at once.
"""

import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from engine_plugin.core.errors import Error
from engine_plugin.core.results import Cancellable, Result, State
from engine_plugin.core.slots import detach

Pieces = dict[int, Any]
"""What one early result amounts to for each step that it reaches."""
Span = tuple[str, float, float]
Call = tuple[Callable[..., Any], Sequence[Any]]
"""A function and its arguments."""

SLICE_S = 0.0005
_STEPS_BETWEEN_LOOKS = 255


class StageError(Error):
    """A stage or a function in a graph raised an exception, or a loop passed its limit.

    The message has the node's name and the traceback. If it ran in the game's process, `__cause__` is the exception.
    """


@dataclass(frozen=True)
class RunContext:
    """What all the parts of one job share."""

    post: Callable[..., None] = lambda *_: None
    """Has a function called on the game's thread."""
    callbacks: Any = None
    cancel: Callable[[], None] = lambda: None
    """Cancels the whole job."""
    cancelled: Callable[[], bool] = lambda: False
    priority: int = 0
    options: Mapping[int, object] = field(default_factory=dict)
    """By the `id` of an instance, in place of those in the graph."""
    hurried: bool = False
    """The game's thread is waiting for it, so there is no frame to make way for."""


class Step:
    """One node, compiled. Steps name each other by index, so a long chain pickles without recursion."""

    timed = False
    """It runs a function, and so has `prepare` and `finish` in place of `start`."""
    cost = 0.0
    source = ""
    """Where its function is written. A traceback from a worker has no file name for code that was copied there."""
    index = -1
    users: tuple[int, ...] = ()

    def __init__(self, name: str = "", needs: Sequence[int] = ()) -> None:
        """A step with no name only passes values on, and so never waits for the frame window."""
        self.name, self.needs = name, tuple(needs)

    def start(self, run: "Run", frame: "Activation") -> None:
        raise NotImplementedError

    def prepare(self, run: "Run", frame: "Activation") -> Call:
        raise NotImplementedError

    def finish(self, run: "Run", frame: "Activation", value: Any) -> None:
        """Give the step its value."""
        frame.values[self.index] = value
        missing = frame.missing
        for user in self.users:
            missing[user] -= 1
            if not missing[user]:
                run.ready.append((frame.steps[user], frame))

    def follow(self, run: "Run", frame: "Activation", state: State, pieces: Pieces) -> None:
        """Add to `pieces` what they mean for this step, if anything."""


class Block:
    """A graph or a loop's body. `steps` begins with a stand-in for each parameter and constant."""

    def __init__(self, steps: list[Step], given: int, constants: Sequence[Any], result: int) -> None:
        known = given + len(constants)
        self.steps, self.result = [*steps, _Return("", [result])], result
        self.constants, self.rest = list(constants), [None] * (len(self.steps) - known)
        users: list[list[int]] = [[] for _ in self.steps]
        # A step that nothing has asked for lacks one thing more, which keeps it out of the queue.
        self.missing = [1] * len(self.steps)
        for index, step in enumerate(self.steps):
            step.index = index
            for need in {need for need in step.needs if need >= known}:
                users[need].append(index)
                self.missing[index] += 1
        for step, own in zip(self.steps, users, strict=True):
            step.users = tuple(own)
        self.wanted = [index < known for index in range(len(self.steps))]
        self.first = _want(self.steps, self.wanted, self.missing, len(steps))
        self.lazy = not all(self.wanted)
        self.followers = [step for step in steps if type(step).follow is not Step.follow]
        """The steps that can pass early results on."""


class Activation:
    """One pass through a block."""

    __slots__ = ("block", "done", "missing", "notes", "steps", "values", "wanted")

    def __init__(self, block: Block, values: list[Any], done: Callable[[Any], None]) -> None:
        self.block, self.steps, self.values, self.done = block, block.steps, values, done
        self.missing = block.missing.copy()
        self.wanted = block.wanted.copy() if block.lazy else block.wanted
        self.notes: dict[object, Any] = {}
        """What steps keep while they are under way."""

    @property
    def history(self) -> list[Pieces]:
        """The PENDING pieces so far, for a step that starts late."""
        history: list[Pieces] = self.notes.setdefault("history", [])
        return history


class _Return(Step):
    def start(self, run: "Run", frame: Activation) -> None:
        frame.done(frame.values[self.needs[0]])


class Run:
    """One job. Any thread may call `post` and `cancel`, and several may `advance` it at once.

    `deliver` gets its results, on whichever thread produced them, and exactly one terminal result.
    """

    def __init__(
        self,
        block: Block,
        arguments: Sequence[Any],
        context: RunContext,
        deliver: Callable[[Result], None],
        wake: Callable[["Run"], None],
    ) -> None:
        self.context = context
        self.ready: deque[tuple[Step, Activation]] = deque()
        self.ended = False
        self.exits = False
        """Whether sys.exit() and Ctrl-C pass through. Off the game's thread they would only end the driver."""
        self.trace: Callable[[Span], None] | None = None
        self.children: set[Cancellable] = set()
        self.inside = 0
        """How many threads are in a function."""
        self.entered = 0.0
        """When the last of them went in."""
        self.step: Step | None = None
        self._events: deque[tuple[Step, Callable[..., None], tuple[Any, ...]]] = deque()
        self._deliver, self._wake = deliver, wake
        # One thread at a time keeps the books. It lets go while it is in a function, so those run side by side.
        self._books = threading.Lock()
        self._ending = threading.Lock()
        values = [*arguments, *map(detach, block.constants), *block.rest]
        self._root = Activation(block, values, lambda value: self._end(Result(State.DONE, {"value": value})))
        self.ready += [(step, self._root) for step in block.first]

    @property
    def due(self) -> bool:
        return not self.ended and bool(self.ready or self._events)

    def open(self, block: Block, arguments: Sequence[Any], done: Callable[[Any], None]) -> None:
        """Start a pass through a body."""
        frame = Activation(block, [*arguments, *block.constants, *block.rest], done)
        for step in block.first:
            self.ready.append((step, frame))

    def want(self, frame: Activation, index: int) -> None:
        self.ready += [(step, frame) for step in _want(frame.steps, frame.wanted, frame.missing, index)]

    def adopt(self, child: Cancellable) -> None:
        """It is cancelled with the run, unless it has been taken out of `children`."""
        self.children.add(child)
        if self.ended:
            child.cancel()

    def post(self, step: Step, function: Callable[..., None], *arguments: Any) -> None:
        """Have the driver call `function`, in order and ahead of the queue."""
        if not self.ended:
            self._events.append((step, function, arguments))
            self._wake(self)

    def emit(self, result: Result) -> None:
        if not self.ended:
            self._deliver(result)

    def spread(self, frame: Activation, origin: Step, state: State, piece: Any) -> None:
        """Hand an early result to the steps that can use it, and to the caller if it is part of the outputs."""
        pieces = {origin.index: piece}
        for step in frame.block.followers:
            step.follow(self, frame, state, pieces)
        if state is State.PENDING:
            frame.history.append(pieces)
        if frame is self._root and frame.block.result in pieces:
            self.emit(Result(state, pieces[frame.block.result]))

    def cancel(self) -> None:
        self._end(Result(State.CANCELLED))

    def fail(self, error: Error | None) -> None:
        """With no error, something that it needs was closed."""
        self._end(Result(State.FAILED, error=error) if error else Result(State.CANCELLED))

    def advance(self, seconds: float, first_s: float) -> float | None:
        """Work for up to `seconds`. The first function may start if it is expected to take at most `first_s`.

        Returns the time that the next function needs, or None if there is nothing to do for now.
        """
        ready, events, books = self.ready, self._events, self._books
        deadline, count = perf_counter() + seconds, 0
        step = None
        with books:
            try:
                while not self.ended:
                    if events:
                        step, handle, details = events.popleft()
                        handle(*details)
                        continue
                    if not ready:
                        break
                    step, frame = ready.popleft()
                    if not step.timed:
                        step.start(self, frame)
                        count += 1
                        if not count & _STEPS_BETWEEN_LOOKS and perf_counter() > deadline:
                            return SLICE_S
                        continue
                    start, cost = perf_counter(), step.cost
                    if cost > first_s and start + cost > deadline and step.name:
                        ready.appendleft((step, frame))
                        return cost
                    function, arguments = step.prepare(self, frame)
                    first_s, self.entered, self.step = -1.0, start, step
                    self.inside += 1
                    books.release()
                    try:
                        value = function(*arguments)
                    finally:
                        end = perf_counter()
                        books.acquire()
                        self.inside -= 1
                    step.cost = (cost + end - start) / 2 if cost else end - start
                    if self.trace and step.name:
                        self.trace((step.name, start, end))
                    step.finish(self, frame, value)
            except BaseException as cause:
                self.fail(blame(step.name + step.source if step else "", cause))
                if self.exits and not isinstance(cause, Exception):
                    raise
        return None

    def _end(self, result: Result) -> None:
        if self._ending.acquire(blocking=False):
            self.ended = True
            for child in self.children.copy():
                child.cancel()
            self._deliver(result)


def source_of(function: object) -> str:
    function = vars(function).get("__call__") if isinstance(function, type) else getattr(function, "func", function)
    code = getattr(function, "__code__", None)
    return f" ({code.co_filename}:{code.co_firstlineno})" if code else ""


def blame(name: str, cause: BaseException) -> Error:
    """Our own errors already say what to do, and are sure to survive the way out of a worker."""
    if isinstance(cause, Error) and type(cause).__module__.startswith("engine_plugin."):
        return cause
    frames = cause.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(cause), cause, frames)).strip()
    hint = "\nArrays in a graph are read-only. Change a copy." if "read-only" in str(cause) else ""
    error = StageError(f"{name} raised{':' + chr(10) if frames else ' '}{lines}{hint}")
    error.__cause__ = cause
    return error


def _want(steps: list[Step], wanted: list[bool], missing: list[int], index: int) -> list[Step]:
    """Ask for a step and all that it needs. Returns those that can start."""
    startable, stack = [], [index]
    while stack:
        if not wanted[index := stack.pop()]:
            wanted[index] = True
            missing[index] -= 1
            if not missing[index]:
                startable.append(index)
            stack += steps[index].needs
    return [steps[index] for index in sorted(startable)]
