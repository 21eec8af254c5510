"""Writes what the microphone hears into the shared ring, and tells the game's `AudioInput` what happens."""

import array
import math
import time
from collections.abc import Callable, Generator
from typing import Any

import miniaudio
import numpy as np

from engine_plugin.audio.process import devices, path_loss
from engine_plugin.audio.process.activity import EchoState, SpeechActivity
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.ring import RingBuffer
from engine_plugin.audio.signal.phrases import FRAME
from engine_plugin.core.audio import SPEECH_RATE, Samples
from engine_plugin.core.errors import InputError
from engine_plugin.system import frozen

_PERIOD_MS = 30  # The echo canceller takes multiples of 10.
_PERIODS = 16  # How far this process may fall behind.
_LOST_AFTER_S = 1.0
_START_WITHIN_S = 4.0  # A Bluetooth headset changes its profile first.
_LOOK_AGAIN_S = 0.5
_LEVEL_RANGE_DB = 60
_LEVEL_FALL = 0.85


class Capture:
    def __init__(
        self, send: Callable[..., None], ring: RingBuffer, echo: EchoRemover, step_aside: Callable[[], None]
    ) -> None:
        self._send, self._ring, self._echo, self._step_aside = send, ring, echo, step_aside
        self._device: Any = None
        self._name: str | None = None
        """The device that is open, or that was unplugged and is awaited."""
        self._wanted: str | None = None
        self._request = 0
        self._deadline = 0.0
        self._lapses_at = math.inf
        self._silent = True
        self._watch: tuple[Any, SpeechActivity] | None = None
        self._deaf_until = 0.0

    @property
    def busy(self) -> bool:
        return self._name is not None

    def open(self, request: int, wanted: str | None) -> None:
        self._request, self._lapses_at = request, math.inf
        if not frozen.may_record():
            self._fail("This game may not use the microphone. Add NSMicrophoneUsageDescription to its Info.plist.")
            return
        running = self._device and self._device.running and wanted == self._wanted
        if running and (wanted or not self._silent):
            return
        found = devices.find(playback=False)
        # A default that has only ever been silent is kept unless the player has picked another since.
        if running and found.default == self._name:
            return
        self.close()
        self._wanted = wanted
        try:
            name = found.match(wanted) if wanted else found.default
        except InputError as error:
            self._fail(f"The microphone {error}")
            return
        if name is None:
            self._fail(
                "No microphone was found. Plug one in, make it the system's default, and allow this program to use it."
            )
        else:
            self._start(name, found.identities[name])

    def close(self) -> None:
        self._stop()
        self._name = None

    def linger(self, seconds: float) -> None:
        """Close after this long, unless it is opened again first."""
        self._lapses_at = time.perf_counter() + seconds

    def watch(self, end_of_turn_s: float | None) -> None:
        """Report when the player starts and stops speaking, or with None stop doing so."""
        from engine_plugin.audio.signal.detector import VoiceDetector  # ONNX Runtime is only needed hands-free.

        self._watch = None if end_of_turn_s is None else (VoiceDetector(), SpeechActivity(end_of_turn_s))

    def deafen(self, until: float) -> None:
        """A voice that the game plays by itself cannot be cancelled, so no speech may start during it."""
        self._deaf_until = until

    def check(self) -> None:
        if self._name and time.perf_counter() > self._lapses_at:
            self.close()
            self._send("input.on_lapsed", self._request)
        if not self._name or (time.perf_counter() < self._deadline and (not self._device or self._device.running)):
            return
        if self._device:
            self._stop()
            self._fail(f"The microphone {self._name!r} was unplugged or has stopped. Plug it back in.")
            return
        self._deadline = time.perf_counter() + _LOOK_AGAIN_S
        if found := devices.find(playback=False).identities.get(self._name):
            self._start(self._name, found)

    def _start(self, name: str, identity: Any) -> None:
        # Opening by identity, even the default, stops a sound server from moving us to another device.
        self._name = None
        try:
            self._device = miniaudio.CaptureDevice(
                miniaudio.SampleFormat.FLOAT32, 1, SPEECH_RATE, _PERIOD_MS, identity, _PERIODS, devices.BACKENDS
            )
            self._silent, self._deadline = True, time.perf_counter() + _START_WITHIN_S
            receiver = self._receive()
            next(receiver)
            self._device.start(receiver)
        except miniaudio.MiniaudioError as error:
            self._stop()
            self._fail(
                f"The microphone {name!r} could not be opened ({error.args[0]}). "
                "Close other programs that use it, and allow this one to."
            )
            return
        self._name = name
        self._send("input.on_opened", name)

    def _stop(self) -> None:
        device, self._device = self._device, None
        devices.abandon(device)
        self._ring.level = 0.0

    def _fail(self, message: str) -> None:
        self._send("input.on_failed", self._request, message)

    def _receive(self) -> Generator[None, "array.array[float]", None]:
        data = yield
        self._echo.restart()
        while True:
            samples = np.frombuffer(data, np.float32)
            self._step_aside()
            power = path_loss.power(samples)
            if not math.isfinite(power):
                samples, power = np.zeros_like(samples), 0.0
            samples = self._echo.remove(samples)
            echo = self._echo.state is EchoState.ONLY and power > path_loss.AUDIBLE_POWER
            self._ring.write(samples, silent=not power, echo=echo)
            self._deadline = time.perf_counter() + _LOST_AFTER_S
            self._silent = self._silent and not power
            level = 1 + 10 * math.log10(power + 1e-12) / _LEVEL_RANGE_DB
            self._ring.level = min(1.0, max(level, self._ring.level * _LEVEL_FALL))
            if watch := self._watch:
                self._detect(samples, *watch)
            data = yield

    def _detect(self, samples: Samples, detector: Any, activity: SpeechActivity) -> None:
        deaf = time.perf_counter() < self._deaf_until
        for _, chance in detector.frames(samples):
            was_speaking = activity.speaking
            activity.add(0.0 if deaf else chance, echo=self._echo.state)
            if activity.speaking and not was_speaking:
                self._send("input.on_speech", self._ring.written - activity.frames * FRAME)
            elif was_speaking and not activity.speaking:
                self._send("input.on_quiet")
