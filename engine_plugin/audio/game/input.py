"""The game's end of capture: which device is open, and who is listening to it. Runs on the game's thread."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

from engine_plugin.audio.ring import RingBuffer
from engine_plugin.core.audio import SPEECH_RATE
from engine_plugin.core.errors import Error, MicrophoneError
from engine_plugin.core.events import EventBus
from engine_plugin.workers.parent.process import ChildProcess

PRE_ROLL_S = 0.5
POST_ROLL_S = 0.06
"""The last of what was said before the key was released is still on its way from the device."""
LINGER_S = 30.0
"""How long a microphone that only `listen()` opened stays open, so that the next line has its pre-roll."""

_MUTED_AFTER = SPEECH_RATE // 4  # Samples.
_FIRST_SOUND_WITHIN_S = 2.0
_ROOM_TAIL_S = 0.3  # The game's own mixer and the room delay the end of a voice that it plays.


class RecordingListener(Protocol):
    """One of these is called, on the game's thread."""

    def on_end(self, end: int, at: float, hint: MicrophoneError | None) -> None:
        """Takes the ring's position, the time at which it was there, and a warning if it heard nothing."""

    def on_failure(self, error: Error) -> None: ...


class SpeechListener(Protocol):
    """Called on the game's thread."""

    def on_speech(self, position: int) -> None: ...

    def on_quiet(self) -> None: ...

    def on_dismissed(self) -> None:
        """It is no longer the watcher."""


@dataclass(eq=False)
class MicrophoneRecording:
    listener: RecordingListener
    start: int
    """A position in the ring."""
    stop_at: float = float("inf")

    def stop(self, after_s: float = POST_ROLL_S) -> None:
        self.stop_at = min(self.stop_at, perf_counter() + after_s)


class AudioInput:
    """The `on_` methods are the sound process's packets, and run on its reading thread."""

    def __init__(self, process: ChildProcess, ring: RingBuffer, events: EventBus) -> None:
        self.process, self.ring, self._post, self._report = process, ring, events.callbacks.post, events.report
        self.recordings: list[MicrophoneRecording] = []
        self._used = 0
        """Where the last recording ended. A pre-roll never reaches back into it."""
        self._wanted: str | None = None
        self.device: str | None = None
        self._request = 0
        self._in_use = self._kept = False
        self.watcher: SpeechListener | None = None
        self.end_of_turn_s = 0.7
        self._deaf_until = 0.0
        self._restarted_at = 0

    def keep_open(self, device: str | None) -> None:
        self._wanted, self._kept = device, True
        self._open()

    def close(self) -> None:
        self.watch(None)
        for recording in self.recordings:
            recording.stop()
        self.process.send("capture.close")
        self.device, self._in_use, self._kept = None, False, False

    def record(
        self, listener: RecordingListener, since: int | None = None, *, again: bool = False
    ) -> MicrophoneRecording:
        """From just before now, or before the position `since`. With `again`, from there exactly."""
        written = self.ring.written
        start = written if since is None else since
        if self.device and not again:
            clean = written - int((perf_counter() - self._deaf_until) * SPEECH_RATE)
            clean = max(clean, self.ring.last_echo)  # The canceller leaves scraps, which pass for words.
            start = max(self._used, min(start, clean), start - int(PRE_ROLL_S * SPEECH_RATE))
        self._open()
        self.recordings.append(recording := MicrophoneRecording(listener, start))
        return recording

    def discard(self, recording: MicrophoneRecording) -> None:
        if recording in self.recordings:
            self.recordings.remove(recording)
            self._used = self.ring.written
            self._linger()

    def watch(self, watcher: SpeechListener | None) -> None:
        """Tell `watcher`, and nobody else, when the player starts and stops speaking."""
        if watcher:
            self._open()
        if watcher or self.watcher:
            self.process.send("capture.watch", self.end_of_turn_s if watcher else None)
        before, self.watcher = self.watcher, watcher
        if before:
            before.on_quiet()  # The detector starts afresh, and will not report the end of this speech.
        if before and before is not watcher:
            before.on_dismissed()
            self._linger()

    def deafen(self, until: float) -> None:
        """The game is playing a voice by itself until then."""
        self._deaf_until = until + _ROOM_TAIL_S
        self.process.send("capture.deafen", self._deaf_until)

    def poll(self) -> None:
        """End the recordings that are due. Runs in every frame that has a job."""
        for recording in tuple(self.recordings):
            if (late_s := perf_counter() - recording.stop_at) < 0:
                continue
            end = self.ring.written
            # With no samples yet the device is still opening, and may be about to say why it cannot.
            if end > recording.start or late_s > _FIRST_SOUND_WITHIN_S:
                self.discard(recording)
                hint = None
                if self.ring.last_sound <= recording.start and not 0 < end - recording.start < _MUTED_AFTER:
                    name = f" {self.device!r}" if self.device else ""
                    hint = MicrophoneError(f"The microphone{name} gave no sound at all. If it is muted, unmute it.")
                self._post(recording.listener.on_end, end, perf_counter(), hint)

    def on_opened(self, name: str) -> None:
        self.device = name if self._in_use else None  # It may have been closed while it was opening.

    def on_lapsed(self, request: int) -> None:
        self.device, self._used = None, self.ring.written
        self._post(self._lapse, request)

    def on_speech(self, position: int) -> None:
        self._post(self._tell_watcher, self.watcher, "on_speech", position)

    def on_quiet(self) -> None:
        self._post(self._tell_watcher, self.watcher, "on_quiet")

    def on_failed(self, request: int, message: str) -> None:
        self.device = None
        self._post(self._fail, request, MicrophoneError(message))

    def on_exit(self, message: str) -> None:
        self.device = None
        if self._in_use:
            self._post(self._restart, self._request, MicrophoneError(message))

    def _open(self) -> None:
        self._request, self._in_use = self._request + 1, True
        self.process.start()
        self.process.send("capture.open", self._request, self._wanted)

    def _linger(self) -> None:
        if self._in_use and not (self._kept or self.recordings or self.watcher):
            self.process.send("capture.linger", LINGER_S)

    def _lapse(self, request: int) -> None:
        self._in_use &= request != self._request

    def _tell_watcher(self, watcher: SpeechListener | None, method: str, *arguments: Any) -> None:
        if watcher and watcher is self.watcher:
            getattr(watcher, method)(*arguments)

    def _restart(self, request: int, error: MicrophoneError) -> None:
        """Hands-free, no key press will come to open it again. One that never heard anything would only die again."""
        self._fail(request, error)
        if self.watcher and self.ring.written > self._restarted_at:
            self._restarted_at = self.ring.written + SPEECH_RATE
            self.watch(self.watcher)

    def _fail(self, request: int, error: MicrophoneError) -> None:
        if request != self._request:  # The game has asked again since, and that try will have its own answer.
            return
        self._used = self.ring.written
        failed, self.recordings[:] = tuple(self.recordings), []
        self._linger()  # An unplugged device is awaited, and would otherwise be opened whenever it came back.
        for recording in failed:
            recording.listener.on_failure(error)
        if not failed:
            self._report(error)
