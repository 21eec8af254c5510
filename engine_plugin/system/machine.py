"""What this machine has to offer."""

import os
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
