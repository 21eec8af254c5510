"""The microphone as the game sees it. The device itself belongs to the sound process."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from engine_plugin.audio import ring
from engine_plugin.audio.link import SoundLink
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE, Samples
from engine_plugin.core.errors import Error, MicrophoneError
from engine_plugin.system.memory import SharedMemory

PRE_ROLL_S = 0.5
POST_ROLL_S = 0.06
"""The last of what was said before the key was released is still on its way from the device."""
LINGER_S = 30.0
"""How long a microphone that only `listen()` opened stays open, so that the next line has its pre-roll."""

_MUTED_AFTER = SPEECH_RATE // 4  # Samples.
_FIRST_SOUND_WITHIN_S = 2.0
_ROOM_TAIL_S = 0.3  # The game's own mixer and the room delay the end of a voice that it plays.


class Listener(Protocol):
    """One of these is called, on the game's thread."""

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        """Takes the ring's position, the time at which it was there, and a warning if it heard nothing."""

    def on_failure(self, error: Error) -> None: ...


class Watcher(Protocol):
    """Called on the game's thread."""

    def on_speech(self, position: int) -> None: ...

    def on_quiet(self) -> None: ...

    def on_dismissed(self) -> None:
        """It is no longer the watcher."""


@dataclass(eq=False)
class Recording:
    listener: Listener
    start: int
    """A position in the ring."""
    stop_at: float = float("inf")

    def stop(self, after_s: float = POST_ROLL_S) -> None:
        self.stop_at = min(self.stop_at, perf_counter() + after_s)


class Microphone:
    """`Engine.microphone`. It is open from `open()` until `close()`, and during and shortly after a `listen()`."""

    def __init__(self, memory: SharedMemory, post: Callable[..., None], report: Callable[[Error], None]) -> None:
        self._link = SoundLink(memory.key)
        self._link.receivers["microphone"] = self._receive
        self._post, self._report = post, report
        self._ring = ring.Ring(memory.buffer)
        self._recordings: list[Recording] = []
        self._used = 0
        """Where the last recording ended. A pre-roll never reaches back into it."""
        self._wanted: str | None = None
        self._name: str | None = None
        self._request = 0
        self._in_use = self._kept = False
        self._watcher: Watcher | None = None
        self._end_of_turn_s = 0.7
        self._deaf_until = 0.0
        self._restarted_at = 0

    @property
    def device(self) -> str | None:
        """The name of the device that is recording, or None."""
        return self._name

    @property
    def level(self) -> float:
        """For a meter: 0 at -60 dB or when closed, 1 at full scale."""
        return self._ring.level if self._name else 0.0

    @property
    def end_of_turn_s(self) -> float:
        """The silence that ends the player's line, hands-free."""
        return self._end_of_turn_s

    @end_of_turn_s.setter
    def end_of_turn_s(self, value: float) -> None:
        self._end_of_turn_s = checks.number("end_of_turn_s", value, 0.2, 10)
        self._watch(self._watcher)

    def latest(self, count: int) -> Samples:
        """The last `count` samples, at 16 kHz. They are zeros while the microphone is closed."""
        count, end = checks.integer("count", count, 1, ring.CAPACITY), self._ring.written
        return self._ring.read(end - count, end) if self._name else np.zeros(count, np.float32)

    def devices(self) -> list[str]:
        """The names that `open` takes. Blocks while the system is asked, so keep it out of the frame loop."""
        return self._link.devices("microphone", MicrophoneError)

    def open(self, device: str | None = None) -> None:
        """Capture until `close()`, so that every turn keeps speech from just before the key.

        `device` is a name or a unique part of one, or None for the system's default. This returns at once;
        a failure comes as an "error" event.
        """
        self._wanted = None if device is None else checks.text("device", device, empty=False)
        self._kept = True
        self._open()

    def close(self) -> None:
        """Release the device. Recordings end with what they have, and so does hands-free listening."""
        self._watch(None)
        for recording in self._recordings:
            recording.stop()
        self._link.tell("microphone", "close")
        self._name, self._in_use, self._kept = None, False, False

    def _open(self) -> None:
        self._request, self._in_use = self._request + 1, True
        self._link.send("microphone", "open", self._request, self._wanted)

    def _linger(self) -> None:
        if self._in_use and not (self._kept or self._recordings or self._watcher):
            self._link.tell("microphone", "linger", LINGER_S)

    def _record(self, listener: Listener, since: int | None = None, *, again: bool = False) -> Recording:
        """From just before now, or before the position `since`. With `again`, from there exactly."""
        written = self._ring.written
        start = written if since is None else since
        if self._name and not again:
            clean = written - int((perf_counter() - self._deaf_until) * SPEECH_RATE)
            start = max(self._used, min(start, clean), start - int(PRE_ROLL_S * SPEECH_RATE))
        self._open()
        self._recordings.append(recording := Recording(listener, start))
        return recording

    def _discard(self, recording: Recording) -> None:
        if recording in self._recordings:
            self._recordings.remove(recording)
            self._used = self._ring.written
            self._linger()

    def _watch(self, watcher: Watcher | None) -> None:
        """Tell `watcher`, and nobody else, when the player starts and stops speaking."""
        if watcher:
            self._open()
        if watcher or self._watcher:
            self._link.tell("microphone", "watch", self._end_of_turn_s if watcher else None)
        before, self._watcher = self._watcher, watcher
        if before:
            before.on_quiet()  # The detector starts afresh, and will not report the end of this speech.
        if before and before is not watcher:
            before.on_dismissed()
            self._linger()

    def _deafen(self, until: float) -> None:
        """The game is playing a voice by itself until then."""
        self._deaf_until = until + _ROOM_TAIL_S
        self._link.tell("microphone", "deafen", self._deaf_until)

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

    def _shutdown(self, timeout_s: float) -> None:
        self._link.close(timeout_s)
        self._name = None

    def _receive(self, event: str, *arguments: Any) -> None:
        if event == "opened":
            self._name = arguments[0] if self._in_use else None  # It may have been closed while it was opening.
        elif event == "lapsed":
            self._name, self._used = None, self._ring.written
            self._post(self._lapse, arguments[0])
        elif event in ("speech", "quiet"):
            self._post(self._tell_watcher, self._watcher, f"on_{event}", *arguments)
        else:
            self._name = None
            if event == "failed":
                self._post(self._fail, arguments[0], MicrophoneError(arguments[1]))
            elif self._in_use:
                self._post(self._restart, self._request, MicrophoneError(arguments[0]))

    def _lapse(self, request: int) -> None:
        self._in_use &= request != self._request

    def _tell_watcher(self, watcher: Watcher | None, method: str, *arguments: Any) -> None:
        if watcher and watcher is self._watcher:
            getattr(watcher, method)(*arguments)

    def _restart(self, request: int, error: MicrophoneError) -> None:
        """Hands-free, no key press will come to open it again. One that never heard anything would only die again."""
        self._fail(request, error)
        if self._watcher and self._ring.written > self._restarted_at:
            self._restarted_at = self._ring.written + SPEECH_RATE
            self._watch(self._watcher)

    def _fail(self, request: int, error: MicrophoneError) -> None:
        if request != self._request:  # The game has asked again since, and that try will have its own answer.
            return
        self._used = self._ring.written
        failed, self._recordings[:] = tuple(self._recordings), []
        self._linger()  # An unplugged device is awaited, and would otherwise be opened whenever it came back.
        for recording in failed:
            recording.listener.on_failure(error)
        if not failed:
            self._report(error)
