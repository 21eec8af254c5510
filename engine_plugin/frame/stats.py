"""Live figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Allocation:
    """One piece of video memory, in `ai.stats.vram`."""

    owner: str
    """Whose it is, such as "gpt smollm2-360m", "buffer 3" or an array's name."""
    what: str
    """One of "weights", "cache", "scratch", "model", "array", "copy", "shared" for the game's own, or "runtime", which
    is put at 350 MB for CUDA and 100 MB otherwise.
    """
    device: str
    """The GPU that it is on, such as "cuda:0", or "gl" for an object of the game's."""
    mb: float
    """Its size in megabytes."""
    measured: bool
    """True if whatever allocated it gave the size, False for an estimate."""


@dataclass(frozen=True)
class Stats:
    """`ai.stats`: a snapshot. Times cover the last 256 frames, and counts cover the engine's life."""

    frames: int
    """How many frames have ended."""
    missed_frames: int
    """How many took longer than `1 / ai.fps`, or were followed by a frame that began half a frame late."""
    fps: float
    """The measured frame rate."""
    work_ms: float
    """The median time from `begin_frame` to `end_frame`."""
    work_p99_ms: float
    """The time from `begin_frame` to `end_frame` that 99 frames in 100 stay within."""
    recent_work_ms: tuple[float, ...]
    """That time for each recent frame, oldest first, for a chart."""
    inference_ms: float
    """The CPU time that the models use per frame, over all cores."""
    jobs: int
    """How many jobs are queued or running."""
    limited_by: str | None
    """What holds the models back: "game" (it leaves too little time), "budget" (`budget_ms`) or None."""
    slow_callbacks: dict[str, float]
    """By name, the worst time in milliseconds of each callback that has taken more than 10."""
    vram: tuple[Allocation, ...] = ()
    """Each piece of video memory that the plugin holds or shares."""

    @property
    def vram_mb(self) -> float:
        """The video memory that the plugin adds to the game's."""
        return sum(entry.mb for entry in self.vram if entry.what != "shared")


def quantile(ordered: Sequence[float], share: float) -> float:
    """The nearest-rank quantile of sorted values, or 0 if there are none."""
    return ordered[min(len(ordered) - 1, int(share * len(ordered)))] if ordered else 0.0
