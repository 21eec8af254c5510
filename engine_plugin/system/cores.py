"""Keep a worker's threads off the core that the game's thread is on.

Linux counts a core that runs only SCHED_IDLE threads as idle, so it happily leaves the game and a worker on
one core while another rests, and then now and again gives the worker a whole timer tick. Windows always runs
the higher priority and macOS has no affinity, so there this does nothing.
"""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

current_core: Callable[[], int] = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else int

_CORES = os.cpu_count() or 1


class CoreAffinity:
    def __init__(self) -> None:
        self._allowed: set[int] = set()
        if sys.platform == "linux":
            self._allowed = os.sched_getaffinity(0)
        self._free: set[int] = set()
        self._avoided: int | None = None
        self._own = threading.local()

    @contextlib.contextmanager
    def exempt(self) -> Iterator[None]:
        """Threads started in here may use every core. They are for the time between frames."""
        before = _threads()
        yield
        self._free |= _threads() - before

    def avoid(self, core: int | None) -> None:
        if core != self._avoided:
            self._avoided = core
            for thread in _threads() - self._free:
                self._keep_off(thread, self._avoided)  # Another thread may have changed it meanwhile.

    def step_aside(self, core: int | None) -> None:
        """Move the calling thread alone, which is quick enough for a sound device's callback."""
        if core != getattr(self._own, "avoided", None):
            self._own.avoided = core
            self._keep_off(0, core)

    def _keep_off(self, thread: int, core: int | None) -> None:
        if sys.platform == "linux":
            cores = self._allowed
            with contextlib.suppress(OSError):
                os.sched_setaffinity(
                    thread, cores if core is None else cores - _siblings(core) or cores - {core} or cores
                )


def queueing() -> bool:
    """Whether more threads want to run at this instant than the machine has cores."""
    if sys.platform == "linux" and (file := _load_file()) is not None:
        return int(os.pread(file, 128, 0).split()[3].partition(b"/")[0]) > _CORES
    return False


@functools.cache
def _load_file() -> int | None:
    try:
        return os.open("/proc/loadavg", os.O_RDONLY)
    except OSError:
        return None


def _threads() -> set[int]:
    return set(map(int, os.listdir("/proc/self/task"))) if sys.platform == "linux" else set()  # noqa: PTH208


@functools.cache
def _siblings(core: int) -> set[int]:
    """The logical processors that share its physical core."""
    try:
        mask = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings").read_text()
    except OSError:
        return {core}
    bits = int(mask.replace(",", ""), 16)
    return {index for index in range(bits.bit_length()) if bits >> index & 1}
