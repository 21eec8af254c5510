"""Whether another process is getting the processor, or is asking for it."""

import contextlib
import sys
from typing import NamedTuple


class ProcessActivity(NamedTuple):
    cpu_s: float
    wants_to_run: bool
    """One of its threads waits for a core or for the disk. Only Linux tells, and only there can a thread be starved
    outright: Windows lifts a starved thread every few seconds, and macOS gives each a share."""


def activity(pid: int) -> ProcessActivity | None:
    """None if the process has gone."""
    import psutil  # Takes longer to import than Engine() may.

    try:
        process = psutil.Process(pid)
        launched = process.children() if sys.platform == "win32" else []  # A virtual environment's is a launcher.
        cpu_s = sum(sum(one.cpu_times()[:2]) for one in (process, *launched))
        threads = process.threads() if sys.platform == "linux" else []
    except psutil.Error:
        return None
    states = set()
    for thread in threads:
        with contextlib.suppress(psutil.Error):  # It has ended since.
            states.add(psutil.Process(thread.id).status())
    return ProcessActivity(cpu_s, not states.isdisjoint((psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)))
