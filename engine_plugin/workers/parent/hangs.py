"""Notices that a worker has hung, from outside it, since a hung worker may be unable to say so.

Silence alone proves nothing. A worker at the lowest priority can be starved for minutes, and one pass of a large
model is long. So a silent worker is hung only if it neither uses the processor nor asks for it, or if it has used
more than any step takes. One that waits for the frame window is not silent.
"""

import threading
from collections.abc import Callable

from engine_plugin.system import priority
from engine_plugin.system.activity import ProcessActivity, activity

LOOK_EVERY_S = 1.0
STILL_S = 15.0
"""Counted in looks, not by the clock, so that a sleeping laptop or a game stopped in a debugger adds nothing."""
STEP_CPU_S = 300.0

_STIRRING_CPU_S = 0.2  # More than a worker's own housekeeping uses in STILL_S.
_SILENT_AFTER = 2  # Looks. A healthy worker answers each look's ping.


class Silence:
    """One stretch in which a worker showed no progress. Pure."""

    def __init__(self, cpu_s: float) -> None:
        self._first_cpu_s = self._stirred_cpu_s = cpu_s
        self._still_s = 0.0

    def verdict(self, now: ProcessActivity) -> str | None:
        """Takes each look, and says why the worker counts as hung once it does."""
        if now.cpu_s - self._first_cpu_s > STEP_CPU_S:
            return f"used {STEP_CPU_S:.0f} s of processor time on one step"
        if now.cpu_s - self._stirred_cpu_s > _STIRRING_CPU_S:
            self._stirred_cpu_s, self._still_s = now.cpu_s, 0.0
        elif not now.wants_to_run:
            self._still_s += LOOK_EVERY_S
        return f"did nothing for {STILL_S:.0f} s while it had work" if self._still_s >= STILL_S else None


class HangDetector:
    """Pings one process while `has_work()`, and otherwise sleeps until `rouse`."""

    def __init__(
        self, pid: int, has_work: Callable[[], bool], ping: Callable[[], None], kill: Callable[[], None]
    ) -> None:
        self.verdict: str | None = None
        self._pid, self._has_work, self._ping, self._kill = pid, has_work, ping, kill
        self._silent_looks = 0
        self._roused, self._stopped = threading.Event(), threading.Event()
        threading.Thread(target=self._watch, name="engine-plugin hang detector", daemon=True).start()

    def heard(self) -> None:
        self._silent_looks = 0

    def rouse(self) -> None:
        self._roused.set()

    def stop(self) -> None:
        self._stopped.set()
        self._roused.set()

    def _watch(self) -> None:
        priority.wait_for_turn()
        silence = None
        while not self._stopped.wait(LOOK_EVERY_S):
            self._roused.clear()
            if not self._has_work() and not self._stopped.is_set():
                self._roused.wait()
                continue
            self._silent_looks += 1
            self._ping()
            if self._silent_looks < _SILENT_AFTER:
                silence = None
            elif now := activity(self._pid):
                silence = silence or Silence(now.cpu_s)
                if verdict := silence.verdict(now):
                    self.verdict = verdict
                    self._kill()
                    return
