"""What this machine has to offer."""

import contextlib
import functools
import os
import sys
from dataclasses import dataclass

from engine_plugin.system.efficiency import performance_cores


@dataclass(frozen=True)
class Machine:
    cores: int
    """Physical performance cores that this process may use. A second thread on a core adds little to inference."""
    memory_mb: int


def this_machine() -> Machine:
    import psutil  # Takes longer to import than Engine() may.

    allowed = len(_allowed_processors())
    physical = performance_cores() or psutil.cpu_count(logical=False) or allowed
    return Machine(min(allowed, physical), psutil.virtual_memory().total >> 20)


def idle_seconds() -> float:
    """How long, in total, the cores that this process may use have had nothing to do."""
    import psutil

    times = psutil.cpu_times(percpu=True)
    allowed = (core for index, core in enumerate(times) if index in _allowed_processors())
    return sum(core.idle + getattr(core, "iowait", 0) for core in allowed)


@functools.cache
def _allowed_processors() -> frozenset[int]:
    """As at the first call. A worker narrows its own set later, to keep off the game's core."""
    import psutil

    if sys.platform == "darwin":  # It has no affinity.
        return frozenset(range(os.cpu_count() or 1))
    return frozenset(psutil.Process().cpu_affinity())


def resident_mb(pid: int | None) -> float:
    """The memory of a worker, or with None of this process. 0 if it has gone."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        # In a virtual environment on Windows, python.exe is a launcher and the interpreter is its child.
        launched = process.children() if pid and sys.platform == "win32" else []
        return sum(one.memory_info().rss for one in (process, *launched)) / 2**20
    return 0.0
