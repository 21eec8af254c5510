"""What the plugin holds in video memory."""

import threading
from collections.abc import Callable, Iterable

from engine_plugin.frame.stats import Allocation


class VramLedger:
    """For any thread. It publishes "allocate" and "release", on the thread that made the change."""

    def __init__(self, publish: Callable[[str, Allocation], None]) -> None:
        self._publish = publish
        self.lock = threading.RLock()
        """Hold it to read the entries and act on them as one step."""
        self._held: dict[object, tuple[Allocation, ...]] = {}

    @property
    def entries(self) -> tuple[Allocation, ...]:
        with self.lock:
            return tuple(entry for entries in self._held.values() for entry in entries)

    def set(self, holder: object, entries: Iterable[Allocation] = ()) -> None:
        """Replace all that `holder` has."""
        with self.lock:
            old, new = self._held.pop(holder, ()), tuple(entries)
            if new:
                self._held[holder] = new
            for event, changed in (("release", old), ("allocate", new)):
                for entry in changed:
                    self._publish(event, entry)
