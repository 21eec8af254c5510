"""The memory that the game and its workers share: an array of doubles.

The game writes frame times and settings, and workers write what they have spent. An aligned double is
written whole, so there is no lock for a starved worker to hold. All times are `time.perf_counter()`,
which is one clock for every process on Linux, Windows and macOS.
"""

import mmap

# Written by the game.
BEGIN = 0  # The latest begin_frame().
END = 1  # The latest end_frame(). A frame is being computed while this is less than BEGIN.
TARGET = 2  # Seconds per frame that the game aims for.
TARGET_SINCE = 3  # When TARGET last changed.
BUDGET = 4  # Seconds of inference per frame, or 0 for no cap.
MODE = 5  # An index into policy.MODES.
TRACING = 6  # Whether a profile is being recorded.
CORE = 7  # One more than the core that the game's thread was last seen on, or 0.
# Written by workers, on a cache line of their own.
SPENT = 8  # Seconds of inference charged to the frame that began at SPENT_FRAME.
SPENT_FRAME = 9
URGENT_UNTIL = 10  # Background jobs stand aside until then.
ALONE_UNTIL = 11  # So do all sliced jobs on the CPU, where there is no second core to spare.
REPLYING_UNTIL = 12  # Background jobs stand aside until then too.
# Written by the game, while the graphics card has a job.
CARD_OPENS = 16  # When the GL work of the frame that began at CARD_FRAME ended, or is expected to.
CARD_FRAME = 17
CARD_LEAD = 18  # How long after a frame begins the card starts on it.
# Written by the game: a ring of the (begin, end) times of finished frames.
RING = 24
RING_FRAMES = 256

SIZE = 8 * (RING + 2 * RING_FRAMES)


def cells(buffer: mmap.mmap | bytearray) -> "memoryview[float]":
    return memoryview(buffer).cast("d")


def game_core(shared: "memoryview[float]") -> int | None:
    return int(core) - 1 if (core := shared[CORE]) else None


def recent_frames(shared: "memoryview[float]", since: float = 0.0) -> list[tuple[float, float]]:
    """The (begin, end) of the finished frames that began after `since`, oldest first."""
    ring = shared[RING:].tolist()
    return sorted(frame for frame in zip(ring[::2], ring[1::2], strict=True) if frame[0] > since)
