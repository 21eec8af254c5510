"""How long a thread has been kept off the processor."""

import contextlib
import os
import sys
import time

UNCERTAINTY_S = 0.016 if sys.platform == "win32" else 0.0
"""Windows counts a thread's time in whole timer ticks."""


class RunDelay:
    """Make it, and read it, on the thread to be measured. Only differences between readings mean anything.

    Linux counts the time that a thread was ready and not running. Elsewhere it cannot be told from sleep.
    """

    def __init__(self) -> None:
        self._file: int | None = None
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._file = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        self.includes_sleep = self._file is None

    def seconds(self) -> float:
        if sys.platform == "linux" and self._file is not None:
            return int(os.pread(self._file, 64, 0).split()[1]) / 1e9
        return time.perf_counter() - time.thread_time()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
