"""A worker's scheduling priority. Nothing here needs root."""

import contextlib
import ctypes
import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path

_THREAD_PRIORITY_TIME_CRITICAL = 15
_POWER_THROTTLING, _THROTTLE_SPEED, _THROTTLE_TIMERS = 4, 1, 4
_WEIGHT_PER_NICE = 1.25
_TRIES = 10


def lower() -> None:
    """Give way to the game.

    On Linux this covers the calling thread and the threads that it starts later, and only root can undo it.
    """
    with contextlib.suppress(OSError):  # A sandbox may refuse. The frame window still applies.
        if sys.platform == "linux":
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        elif sys.platform == "win32":
            _set_class(subprocess.IDLE_PRIORITY_CLASS)
            _keep_full_speed()
        else:
            os.nice(19)


def wait_for_turn() -> None:
    """Keep the calling thread's share of the processor, but stop it from preempting the game when it wakes.

    Threads and processes that it starts do the same.
    """
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def stay_responsive() -> None:
    """Keep the calling thread running when the rest of the worker is starved.

    On Linux it is enough that the thread was started before `lower`. macOS starves no thread.
    """
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        kernel.SetThreadPriority(ctypes.c_void_p(kernel.GetCurrentThread()), _THREAD_PRIORITY_TIME_CRITICAL)


def claim(share: float) -> None:
    """Compete with other programs for about `share` of a core. 0 gives way again."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            _set_class(subprocess.NORMAL_PRIORITY_CLASS if share else subprocess.IDLE_PRIORITY_CLASS)
        elif sys.platform == "linux":
            # SCHED_IDLE cannot be left, but it only counts within a session's scheduler group,
            # and any user may start a session and set its weight.
            if os.getsid(0) != os.getpid():
                os.setpgid(0, os.getpgid(os.getppid()))  # A group's leader may not start a session.
                os.setsid()
            nice = math.log((1 - share) / share, _WEIGHT_PER_NICE) if share else 19
            _set_group_nice(max(0, min(19, int(nice))))


def _set_group_nice(nice: int) -> None:
    """Unless they are root's, the kernel takes one such change in 100 ms from all programs together."""
    for _ in range(_TRIES):
        try:
            Path("/proc/self/autogroup").write_text(str(nice))
        except BlockingIOError:
            time.sleep(random.uniform(0.1, 0.2))
        else:
            return


def _keep_full_speed() -> None:
    """Windows takes low priority as leave to slow a process down and move it to the efficiency cores."""
    if sys.platform == "win32" and (tell := getattr(ctypes.windll.kernel32, "SetProcessInformation", None)):
        state = (ctypes.c_uint32 * 3)(1, _THROTTLE_SPEED | _THROTTLE_TIMERS, 0)  # A version, what we control, all off.
        process = ctypes.c_void_p(ctypes.windll.kernel32.GetCurrentProcess())
        if not tell(process, _POWER_THROTTLING, state, ctypes.sizeof(state)):
            state[1] = _THROTTLE_SPEED  # Windows 10 knows only this.
            tell(process, _POWER_THROTTLING, state, ctypes.sizeof(state))


def _set_class(priority_class: int) -> None:
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        kernel.SetPriorityClass(ctypes.c_void_p(kernel.GetCurrentProcess()), priority_class)
