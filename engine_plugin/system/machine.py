"""What this machine has to offer."""

import contextlib
import os
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    cores: int
    """Physical cores that this process may use. A second thread on a core adds little to inference."""
    memory_mb: int


def this_machine() -> Machine:
    import psutil  # Takes longer to import than Engine() may.

    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):  # macOS has no affinity.
        cores = min(cores, len(process.cpu_affinity()))
    return Machine(cores, psutil.virtual_memory().total >> 20)


def resident_mb(pid: int | None) -> float:
    """The memory of a worker, or with None of this process. 0 if it has gone."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        # In a virtual environment on Windows, python.exe is a launcher and the interpreter is its child.
        launched = process.children() if pid and sys.platform == "win32" else []
        return sum(one.memory_info().rss for one in (process, *launched)) / 2**20
    return 0.0
