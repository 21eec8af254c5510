"""Switch a running OpenMP program between one thread and all of its threads.

llama.cpp reads its thread count once per batch, but the frame window opens and closes several times
within one. Each slice is an OpenMP parallel region, and forbidding active regions runs it on one thread.
"""

import ctypes
import os
import sys

# Windows' runtime lacks the call, and macOS builds do not use OpenMP.
_RUNTIMES = ("libgomp", "libomp") if sys.platform == "linux" else ()


class OpenMpTeam:
    """Make it after the library that uses OpenMP is loaded, and use it on the thread that calls the library."""

    def __init__(self, frame_threads: int, threads: int) -> None:
        self._runtimes = _loaded_runtimes() if frame_threads == 1 < threads else []
        self.threads = threads if self._runtimes else frame_threads
        """What to tell the library. Where the team cannot shrink, it stays at the smaller size."""
        self._wide = True
        for runtime in self._runtimes:  # An empty parallel region starts the threads, so the caller knows them.
            runtime.GOMP_parallel(ctypes.CDLL(None).getpid, None, threads, 0)

    @property
    def speed(self) -> int:
        """How many times faster the team is now than at its smaller size, at best."""
        return self.threads if self._wide and self._runtimes else 1

    def widen(self, wide: bool) -> None:
        if wide != self._wide:
            self._wide = wide
            for runtime in self._runtimes:
                runtime.omp_set_max_active_levels(int(wide))


def _loaded_runtimes() -> list[ctypes.CDLL]:
    if not _RUNTIMES:
        return []
    with open("/proc/self/maps", errors="surrogateescape") as maps:  # noqa: PTH123
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps}
    return [ctypes.CDLL(path) for path in paths if os.path.basename(path).startswith(_RUNTIMES)]  # noqa: PTH119
