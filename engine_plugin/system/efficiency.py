"""Tells a processor's performance cores from its efficiency cores, which would hold the others up at every barrier."""

import contextlib
import ctypes
import struct
import sys
from pathlib import Path

_SLOW_BELOW = 0.7  # Of the fastest core's capacity.


def performance_cores() -> int | None:
    """Physical ones. None if the system does not say, as when all of its cores are alike."""
    if sys.platform == "win32":
        size, ask = ctypes.c_uint32(), ctypes.windll.kernel32.GetLogicalProcessorInformationEx
        ask(0, None, ctypes.byref(size))
        records = ctypes.create_string_buffer(size.value)
        return from_windows(records.raw) if ask(0, records, ctypes.byref(size)) else None
    if sys.platform == "darwin":
        count, length = ctypes.c_int(), ctypes.c_size_t(4)
        ctypes.CDLL(None).sysctlbyname(
            b"hw.perflevel0.physicalcpu", ctypes.byref(count), ctypes.byref(length), None, ctypes.c_size_t()
        )
        return count.value or None
    with contextlib.suppress(OSError, ValueError):
        return from_linux(Path("/sys/devices"))
    return None


def from_windows(records: bytes) -> int | None:
    """There is a record for each core, with its length and its class. The highest class is the fastest."""
    classes = []
    while records:
        length, efficiency_class = struct.unpack_from("<4xIxB", records)
        classes.append(efficiency_class)
        records = records[length:]
    return classes.count(max(classes)) if classes else None


def from_linux(devices: Path) -> int | None:
    cpus = devices / "system/cpu"
    if (intel := devices / "cpu_core/cpus").exists():
        spans = [span.split("-") for span in intel.read_text().split(",")]
        fast = [cpus / f"cpu{number}" for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]
    else:
        capacities = {file.parent: int(file.read_text()) for file in cpus.glob("cpu*/cpu_capacity")}
        fast = [cpu for cpu, capacity in capacities.items() if capacity >= _SLOW_BELOW * max(capacities.values())]
    return len({(cpu / "topology/thread_siblings").read_text() for cpu in fast}) or None
