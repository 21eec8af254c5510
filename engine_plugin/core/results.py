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
    """The job was stopped early, and has no outputs."""
    FAILED = "failed"
    """The job went wrong, and `error` says why."""

    @property
    def terminal(self) -> bool:
        """True for DONE, CANCELLED and FAILED, after which the job reports nothing more."""
        return self is not State.PARTIAL and self is not State.PENDING


@dataclass(frozen=True, slots=True)
class Result:
    """One report from a job to its `on_result` callback."""

    state: State
    """Whether this is a guess, a piece or the job's end."""
    outputs: Values = field(default_factory=dict)
    """The values by the name of their slot, such as "text". They are the game's to keep."""
    error: Error | None = None
    """Why the job failed, when the state is FAILED."""


class Cancellable(Protocol):
    def cancel(self) -> None: ...
