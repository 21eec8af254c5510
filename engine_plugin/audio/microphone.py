"""The microphone as the game sees it. The device itself belongs to the capture process."""

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

from engine_plugin.audio import ring
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE
from engine_plugin.core.errors import ClosedError, Error, MicrophoneError, WorkerError
from engine_plugin.system.memory import SharedMemory
from engine_plugin.system.process import Child, Packet

PRE_ROLL_S = 0.5
POST_ROLL_S = 0.06
"""The last of what was said before the key was released is still on its way from the device."""

_MUTED_AFTER = SPEECH_RATE // 4  # Samples.
_FIRST_SOUND_WITHIN_S = 2.0
_LIST_WITHIN_S = 10.0


class Listener(Protocol):
    """One of these is called, on the game's thread."""

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        """Takes the ring's position, the time at which it was there, and a warning if it heard nothing."""

    def on_failure(self, error: Error) -> None: ...


@dataclass(eq=False)
class Recording:
    listener: Listener
    start: int
    """A position in the ring."""
    stop_at: float = float("inf")

    def stop(self) -> None:
        self.stop_at = min(self.stop_at, perf_counter() + POST_ROLL_S)


class Microphone:
    """`Engine.microphone`. It opens at the first `listen()` or `open()`, and stays open until `close()`."""

    def __init__(self, memory: SharedMemory, post: Callable[..., None], report: Callable[[Error], None]) -> None:
        self._post, self._report = post, report
        self._memory = memory
        self._ring = ring.Ring(self._memory.buffer)
        self._recordings: list[Recording] = []
        self._used = 0
        """Where the last recording ended. A pre-roll never reaches back into it."""
        self._wanted: str | None = None
        self._name: str | None = None
        self._request = 0
        self._lists: queue.SimpleQueue[list[str]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._child: Child | None = None
        self._unsent: list[Packet] = []
        self._core: int | None = None
        self._shut = False

    @property
    def device(self) -> str | None:
        """The name of the device that is recording, or None."""
        return self._name

    @property
    def level(self) -> float:
        """For a meter: 0 at -60 dB or when closed, 1 at full scale."""
        return self._ring.level

    def devices(self) -> list[str]:
        """The names that `open` takes. Blocks while the system is asked, so keep it out of the frame loop."""
        self._send("list")
        try:
            return self._lists.get(timeout=_LIST_WITHIN_S)
        except queue.Empty:
            raise MicrophoneError("The sound system did not list its devices. Restart it.") from None

    def open(self, device: str | None = None) -> None:
        """Start capturing, so that even the first turn keeps speech from just before the key.

        `device` is a name or a unique part of one, or None for the system's default. This returns at once;
        a failure comes as an "error" event.
        """
        self._wanted = None if device is None else checks.text("device", device, empty=False)
        self._request += 1
        self._send("open", self._request, self._wanted)

    def close(self) -> None:
        """Release the device. Recordings end with what they have."""
        for recording in self._recordings:
            recording.stop()
        if self._thread and not self._shut:
            self._send("close")
        self._name = None

    def _record(self, listener: Listener) -> Recording:
        written = self._ring.written
        start = max(self._used, written - int(PRE_ROLL_S * SPEECH_RATE)) if self._name else written
        self.open(self._wanted)
        self._recordings.append(recording := Recording(listener, start))
        return recording

    def _discard(self, recording: Recording) -> None:
        if recording in self._recordings:
            self._recordings.remove(recording)
            self._used = self._ring.written

    def _poll(self) -> None:
        """End the recordings that are due. Runs in every frame that has a job."""
        for recording in tuple(self._recordings):
            if (late_s := perf_counter() - recording.stop_at) < 0:
                continue
            end = self._ring.written
            # With no samples yet the device is still opening, and may be about to say why it cannot.
            if end > recording.start or late_s > _FIRST_SOUND_WITHIN_S:
                self._discard(recording)
                hint = None
                if self._ring.last_sound <= recording.start and not 0 < end - recording.start < _MUTED_AFTER:
                    name = f" {self._name!r}" if self._name else ""
                    hint = MicrophoneError(f"The microphone{name} gave no sound at all. If it is muted, unmute it.")
                self._post(recording.listener.on_end, end, perf_counter(), hint)

    def _avoid(self, core: int | None) -> None:
        with self._lock:
            self._core = core
            if self._child:
                self._child.send("core", core)

    def _prepare(self) -> None:
        """Start the capture process, which takes longer than a first word. No device is opened."""
        with self._lock:
            if self._shut:
                raise ClosedError("The engine is closed. Make a new Engine().")
            if not self._thread:
                self._thread = threading.Thread(target=self._serve, name="engine-plugin capture", daemon=True)
                self._thread.start()

    def _shutdown(self, timeout_s: float) -> None:
        with self._lock:
            self._shut, self._name, thread = True, None, self._thread
            if self._child:
                self._child.kill()
        if thread:
            thread.join(timeout_s)
        self._ring.level = 0.0

    def _send(self, *packet: Any) -> None:
        self._prepare()
        with self._lock:
            if self._child:
                self._child.send(*packet)
            else:
                self._unsent.append(packet)

    def _serve(self) -> None:
        try:
            child = Child("engine_plugin.audio.capture", [self._memory.key], {})
        except WorkerError as error:
            self._ended(str(error))
            return
        with self._lock:
            self._child = child
            for packet in [(self._memory.key,), ("core", self._core), *self._unsent]:
                child.send(*packet)
            self._unsent.clear()
            if self._shut:
                child.kill()
        for kind, *rest in child.packets():
            if kind == "devices":
                self._lists.put(rest[0])
            elif kind == "opened":
                self._name = rest[0]
            else:
                self._name = None
                self._post(self._fail, rest[0], MicrophoneError(rest[1]))
        self._ended(f"Recording stopped, and will start again at the next try. Its process {child.reap()}")

    def _ended(self, why: str) -> None:
        with self._lock:
            self._child = self._thread = self._name = None
            self._ring.level = 0.0
            if not self._shut:
                self._post(self._fail, self._request, MicrophoneError(why))

    def _fail(self, request: int, error: MicrophoneError) -> None:
        if request != self._request:  # The game has asked again since, and that try will have its own answer.
            return
        self._used = self._ring.written
        failed, self._recordings[:] = tuple(self._recordings), []
        for recording in failed:
            recording.listener.on_failure(error)
        if not failed:
            self._report(error)
