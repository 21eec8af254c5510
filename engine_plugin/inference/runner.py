"""What stands behind an instance."""

from collections.abc import Callable
from typing import Protocol

from engine_plugin.core.errors import Error
from engine_plugin.core.results import Values
from engine_plugin.inference.job import Job, Link
from engine_plugin.inference.vram import Placement


class Runner(Link, Protocol):
    """Runs an instance's jobs. Any thread may call it, and no method but `join` blocks."""

    model: str
    closed: bool
    error: Error | None
    """Why it is not loaded. The next job makes it try again."""
    placement: Placement | None
    on_restart: Callable[[], None] | None
    """Called, on any thread, when what the model had cached is lost."""

    @property
    def ready(self) -> bool: ...

    def submit(self, job: Job, inputs: Values, options: object, priority: int, streaming: bool) -> None:
        """Give the job its results through `job._arrive`, with exactly one terminal result."""

    def move(self, device: str) -> None: ...

    def close(self) -> None: ...

    def join(self, timeout_s: float) -> None: ...
