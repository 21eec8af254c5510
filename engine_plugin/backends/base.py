"""What a worker and a backend agree on."""

import enum
import itertools
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from engine_plugin.core.options import GptSettings
from engine_plugin.core.results import Result, Values
from engine_plugin.frame.gate import FrameGate
from engine_plugin.gpu.placement import PlacementPlan
from engine_plugin.system.cores import CoreAffinity


@dataclass(frozen=True)
class BackendSetup:
    """The argument of a backend's `load`."""

    path: Path
    gate: FrameGate
    frame_threads: int
    """Threads to use while the game computes a frame."""
    threads: int
    """Threads to use otherwise."""
    steering: CoreAffinity
    """Threads that only run between frames are to be started inside its `exempt()`."""
    plan: PlacementPlan = field(default_factory=PlacementPlan)
    """What goes on which graphics card. With no shares, all runs on the CPU."""
    settings: GptSettings = field(default_factory=GptSettings)
    measured_mb: dict[tuple[str, str], float] = field(default_factory=dict)
    """For the backend to fill: the video memory that its runtime reports, by (device, part)."""


@dataclass(eq=False)
class Task:
    """A job inside a worker. `chunks`, `ended` and `cancelled` change while it runs."""

    inputs: Values
    options: Any
    priority: int = 0
    streaming: bool = False
    number: int = field(default_factory=itertools.count().__next__)
    """Counts up in the order of arrival."""
    holds_up: bool = False
    """A more urgent task is waiting for this one's step to end."""
    chunks: deque[Any] = field(default_factory=deque)
    ended: bool = False
    cancelled: bool = False
    wake: Callable[[], None] = lambda: None
    """For a backend's own thread to call after it has added to `chunks`."""

    @property
    def background(self) -> bool:
        return self.priority < 0 and not self.holds_up


class Pause(enum.Enum):
    STEP = enum.auto()
    """A more urgent task may run before this one goes on."""
    INPUT = enum.auto()
    """Nothing to do until the stream has another chunk, or ends."""


Steps = Generator[Result | Pause, None, Values]


class Backend(Protocol):
    def run(self, task: Task) -> Steps:
        """Yield early results and pauses, and return the outputs. A cancelled task is closed at a yield."""


class BackendLoader(Protocol):
    """A backend that needs no model from a repository. It is pickled and sent to its worker."""

    def load(self, gate: FrameGate, threads: int) -> Backend: ...
