"""Plays the characters' voices, and tells the game's `AudioOutput` what happens."""

import threading
from collections.abc import Callable, Generator
from time import perf_counter
from typing import Any

import miniaudio

from engine_plugin.audio.process import devices
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.process.mixer import RATE, Mixer
from engine_plugin.audio.signal import decode, lipsync
from engine_plugin.core.audio import Audio, AudioFile, Samples
from engine_plugin.core.errors import InputError
from engine_plugin.system import priority

# What has been handed to the device is still heard after an interruption, so the buffer is short.
_PERIOD_MS, _PERIODS = 15, 3
_LATENCY_S = _PERIOD_MS * (_PERIODS - 1) / 1000
_LOST_AFTER_S = 1.0
_START_WITHIN_S = 4.0
_REST_AFTER_S = 60.0
_SILENT = "Characters will be silent until it is fixed; their text still appears."


class Playback:
    def __init__(self, send: Callable[..., None], echo: EchoRemover, step_aside: Callable[[], None]) -> None:
        self._send, self._echo, self._step_aside = send, echo, step_aside
        self._mixer = mixer = Mixer()
        self.set_gains, self.hush = mixer.set_gains, mixer.hush
        self._device: Any = None
        self._wanted: str | None = None
        self._deadline = self._used = 0.0
        self._worked = False

    @property
    def busy(self) -> bool:
        return self._device is not None

    def open(self, wanted: str | None) -> None:
        self._used = perf_counter()
        if self._device and self._device.running and wanted == self._wanted:
            return
        self._stop()
        if wanted != self._wanted:
            self._echo.restart()
        self._wanted, found = wanted, devices.find(playback=True)
        try:
            name = found.match(wanted) if wanted else found.default or next(iter(found.identities), None)
            if name is None:
                self._fail("No speakers were found. Plug some in.")
                return
            # Unlike a microphone, the default is left to follow the system, as when headphones are plugged in.
            identity = found.identities[name] if wanted else None
            self._device = miniaudio.PlaybackDevice(
                miniaudio.SampleFormat.FLOAT32, 2, RATE, _PERIOD_MS, identity, _PERIODS, devices.BACKENDS
            )
            self._deadline = perf_counter() + _START_WITHIN_S
            next(source := self._supply())
            self._device.start(source)
        except InputError as error:
            self._fail(f"The speaker {error}")
        except miniaudio.MiniaudioError as error:
            self._fail(
                f"The speakers could not be opened ({error.args[0]}). Plug some in, or close what is using them."
            )
        else:
            self._send("output.on_opened", name)

    def play(self, wanted: str | None, channel: int, number: int, audio: Audio, gains: tuple[float, float]) -> None:
        self.open(wanted)
        if self._device:
            self._mixer.add(channel, number, audio, gains)

    def analyse(self, number: int, recording: Audio | AudioFile, text: str) -> None:
        def work() -> None:
            priority.wait_for_turn()
            try:
                self._send("output.on_analysed", number, lipsync.analyse(decode.whole(recording), text))
            except InputError as error:
                self._send("output.on_analysed", number, error)

        threading.Thread(target=work, daemon=True).start()

    def check(self) -> None:
        if not self._device:
            return
        if perf_counter() > self._deadline or not self._device.running:
            # Some systems stop a device when another becomes the default. The line then goes on from where it was.
            worked, self._worked = self._worked, False
            self._stop()
            if worked:
                self.open(self._wanted)
            else:
                self._fail("The speakers were unplugged or have stopped. Plug them back in.")
        elif not self._mixer.silent:
            self._used = perf_counter()
        elif perf_counter() - self._used > _REST_AFTER_S:
            self._stop()
            self._send("output.on_opened", None)

    def _stop(self) -> None:
        device, self._device = self._device, None
        devices.abandon(device)

    def _fail(self, message: str) -> None:
        self._stop()
        self._mixer.clear()
        self._send("output.on_failed", f"{message} {_SILENT}")

    def _supply(self) -> Generator[Samples | None, int, None]:
        frames = yield None
        while True:
            self._step_aside()
            now, block = perf_counter(), self._mixer.mix(frames)
            self._deadline, self._worked = now + _LOST_AFTER_S, True
            self._echo.played(block.reference)
            for number, offset_s in block.started:
                self._send("output.on_started", number, now + _LATENCY_S + offset_s)
            frames = yield block.stereo
