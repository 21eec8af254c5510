"""Live figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Allocation:
    """A line of the video memory ledger."""

    owner: str
    """Such as "gpt smollm2-360m", "buffer 3" or an array's name."""
    what: str
    """ "weights", "cache", "scratch", "model", "runtime", "array", "copy", or "shared" for the game's own object."""
    device: str
    mb: float
    measured: bool
    """True if whatever allocated it gave the size, False for an estimate."""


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
    vram: tuple[Allocation, ...] = ()

    @property
    def vram_mb(self) -> float:
        """The video memory that the plugin adds to the game's."""
        return sum(entry.mb for entry in self.vram if entry.what != "shared")


def quantile(ordered: Sequence[float], share: float) -> float:
    """The nearest-rank quantile of sorted values, or 0 if there are none."""
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))] if ordered else 0.0
