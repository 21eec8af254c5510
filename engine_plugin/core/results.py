"""What a job hands to its callback."""

import enum
from dataclasses import dataclass, field
from typing import Any, Protocol

from engine_plugin.core.errors import Error

Values = dict[str, Any]


class State(enum.Enum):
    """Any number of PARTIAL and PENDING results come first, then exactly one of the other three."""

    PARTIAL = "partial"
    """A guess at what follows the PENDING results so far. The next result replaces it."""
    PENDING = "pending"
    """The next piece of the output. It will not change, and more follows."""
    DONE = "done"
    """The whole output, earlier pieces included: what `evaluate` returns."""
    CANCELLED = "cancelled"
    FAILED = "failed"

    @property
    def terminal(self) -> bool:
        return self is not State.PARTIAL and self is not State.PENDING


@dataclass(frozen=True, slots=True)
class Result:
    state: State
    outputs: Values = field(default_factory=dict)
    error: Error | None = None
    """Why the job failed, when the state is FAILED."""


class Cancellable(Protocol):
    def cancel(self) -> None: ...
