"""The game's end of the sound process, which the microphone and the speaker share."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from engine_plugin.core.errors import ClosedError, Error, WorkerError
from engine_plugin.system.memory import MemoryKey
from engine_plugin.workers.parent.hangs import HangDetector
from engine_plugin.workers.parent.process import Child, Packet

_LIST_WITHIN_S = 10.0


class SoundLink:
    """The process starts at the first need, and again at the next need after it has died or hung."""

    def __init__(self, ring: MemoryKey, window: MemoryKey) -> None:
        self.receivers: dict[str, Callable[..., None]] = {}
        """By part. Each is called on the link's thread with an event, or with ("ended", why)."""
        self.child: Child | None = None
        self._memory = ring, window
        self._lists: dict[str, queue.SimpleQueue[list[str]]] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._unsent: list[Packet] = []
        self._shut = False
        self._sentry: HangDetector | None = None
        self._sent = self._done = 0
        self._device_open = False

    def prepare(self) -> None:
        """Start the process, which takes longer than a first word. No device is opened."""
        with self._lock:
            self._start()

    def send(self, *packet: Any) -> None:
        with self._lock:
            self._start()
            if self.child and self._sentry:
                self._sent += 1
                self.child.send(*packet)
                self._sentry.rouse()
            else:
                self._unsent.append(packet)

    def tell(self, *packet: Any) -> None:
        """Send what only matters to a process that is running or about to."""
        if self._thread and not self._shut:
            self.send(*packet)

    def devices(self, part: str, failure: type[Error]) -> list[str]:
        answers = self._lists.setdefault(part, queue.SimpleQueue())
        self.send(part, "list")
        try:
            return answers.get(timeout=_LIST_WITHIN_S)
        except queue.Empty:
            raise failure("The sound system did not list its devices. Restart it.") from None

    def close(self, timeout_s: float) -> None:
        with self._lock:
            self._shut, thread = True, self._thread
            if self.child:
                self.child.kill()
        if thread:
            thread.join(timeout_s)

    def _start(self) -> None:
        if self._shut:
            raise ClosedError("The engine is closed. Make a new Engine().")
        if not self._thread:
            self._thread = threading.Thread(target=self._serve, name="engine-plugin sound", daemon=True)
            self._thread.start()

    def _serve(self) -> None:
        try:
            child = Child("engine_plugin.audio.process.main", self._memory, {})
        except WorkerError as error:
            self._ended(str(error))
            return
        with self._lock:
            self._sent, self._done, self._device_open = len(self._unsent), 0, False
            sentry = HangDetector(child.pid, lambda: self._device_open or self._done < self._sent, child.kill)
            self.child, self._sentry = child, sentry
            for packet in [self._memory, *self._unsent]:
                child.send(*packet)
            self._unsent.clear()
            if self._shut:
                child.kill()
        for part, event, *arguments in child.packets():
            if event == "alive":
                self._done, self._device_open = arguments
                sentry.heard()
            elif event == "devices":
                self._lists[part].put(arguments[0])
            else:
                self.receivers[part](event, *arguments)
        sentry.stop()
        fault = f"hung: it {sentry.verdict}, and " if sentry.verdict else ""
        self._ended(f"Sound stopped, and will start again at the next try. Its process {fault}{child.reap()}")

    def _ended(self, why: str) -> None:
        with self._lock:
            self.child = self._thread = None
            self._unsent.clear()
            for receive in () if self._shut else self.receivers.values():
                receive("ended", why)
