"""Live figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Stats:
    """`Engine.stats`: a snapshot. Times cover the last 256 frames; counts cover the engine's life."""

    frames: int
    missed_frames: int
    fps: float
    work_ms: float
    """The median time from `begin_frame` to `end_frame`."""
    work_p99_ms: float
    recent_work_ms: tuple[float, ...]
    """Oldest first, for a graph."""
    inference_ms: float
    """The workers' processor time per frame, over all cores."""
    jobs: int
    """Queued or running."""
    limited_by: str | None
    """What holds inference back: "game" (it leaves too little time), "budget" (`budget_ms`) or None."""
    slow_callbacks: dict[str, float]
    """The worst milliseconds of each callback that has taken more than 10."""


def quantile(ordered: Sequence[float], share: float) -> float:
    """The nearest-rank quantile of sorted values, or 0 if there are none."""
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))] if ordered else 0.0
