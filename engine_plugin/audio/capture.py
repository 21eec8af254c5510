"""The capture process: owns the microphone, and writes what it hears into the shared ring.

It is a process because a capture callback in the game would need the GIL. A game that holds the GIL for a
moment would lose samples, and closing a device can deadlock against its callback. It keeps normal priority.

From the game:  the ring's MemoryKey first, then ("open", request, name or None), ("close",), ("list",),
                ("core", the one that the game's thread is on)
To the game:    ("opened", name), ("failed", request, message), ("devices", names)
"""

import array
import math
import queue
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

import miniaudio
import numpy as np

from engine_plugin.audio.ring import Ring
from engine_plugin.core.audio import SPEECH_RATE
from engine_plugin.core.errors import MicrophoneError
from engine_plugin.system.cores import Steering
from engine_plugin.system.process import Packet, Parent

_PERIOD_MS = 32
_PERIODS = 16  # How far this process may fall behind.
_CHECK_EVERY_S = 0.25
_LOST_AFTER_S = 1.0
_START_WITHIN_S = 4.0  # A Bluetooth headset changes its profile first.
_LOOK_AGAIN_S = 0.5
_LEVEL_RANGE_DB = 60
_LEVEL_FALL = 0.85
# Left to itself miniaudio falls back to a device that records silence.
_BACKENDS = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]


class Capture:
    def __init__(self, parent: Parent, ring: Ring) -> None:
        self._parent, self._ring = parent, ring
        self._steering = Steering()
        self._device: Any = None
        self._name: str | None = None
        """The device that is open, or that was unplugged and is awaited."""
        self._wanted: str | None = None
        self._request = 0
        self._deadline = 0.0
        self._silent = True

    def run(self, packets: Iterator[Packet]) -> None:
        commands: queue.SimpleQueue[Packet] = queue.SimpleQueue()
        threading.Thread(target=lambda: list(map(commands.put, packets)), daemon=True).start()
        while True:
            try:
                kind, *rest = commands.get(timeout=_CHECK_EVERY_S if self._name else None)
            except queue.Empty:
                kind, rest = "check", []
            try:
                getattr(self, f"_{kind}")(*rest)
            except MicrophoneError as error:
                self._parent.send("failed", self._request, str(error))

    def _core(self, core: int) -> None:
        self._steering.avoid(core)

    def _list(self) -> None:
        self._parent.send("devices", list(_devices()[0]))

    def _open(self, request: int, wanted: str | None) -> None:
        self._request = request
        if self._device and self._device.running and wanted == self._wanted and (wanted or not self._silent):
            return
        devices, default = _devices()
        # A default that has only ever been silent is kept unless the player has picked another since.
        if self._device and self._device.running and wanted == self._wanted and default == self._name:
            return
        self._stop()
        self._name, self._wanted = None, wanted
        name = _match(wanted, list(devices)) if wanted else default
        if name is None:
            raise MicrophoneError(
                "No microphone was found. Plug one in, make it the system's default, and allow this program to use it."
            )
        self._start(name, devices[name])

    def _close(self) -> None:
        self._stop()
        self._name = None

    def _check(self) -> None:
        if not self._name or (time.perf_counter() < self._deadline and (not self._device or self._device.running)):
            return
        if self._device:
            self._stop()
            raise _unplugged(self._name)
        self._deadline = time.perf_counter() + _LOOK_AGAIN_S
        if found := _devices()[0].get(self._name):
            self._start(self._name, found)

    def _start(self, name: str, identity: Any) -> None:
        # Opening by identity, even the default, stops a sound server from moving us to another device.
        self._name = None
        try:
            self._device = miniaudio.CaptureDevice(
                miniaudio.SampleFormat.FLOAT32, 1, SPEECH_RATE, _PERIOD_MS, identity, _PERIODS, _BACKENDS
            )
            self._silent, self._deadline = True, time.perf_counter() + _START_WITHIN_S
            receiver = self._receive()
            next(receiver)
            self._device.start(receiver)
        except miniaudio.MiniaudioError as error:
            self._stop()
            raise MicrophoneError(
                f"The microphone {name!r} could not be opened ({error.args[0]}). "
                "Close other programs that use it, and allow this one to."
            ) from None
        self._name = name
        self._parent.send("opened", name)

    def _stop(self) -> None:
        device, self._device = self._device, None
        if device:
            # Closing a device that has vanished can block for ever, and must not hold up the next one.
            device.callback_generator = None
            threading.Thread(target=device.close, daemon=True).start()
        self._ring.level = 0.0

    def _receive(self) -> Generator[None, "array.array[float]", None]:
        while True:
            samples = np.frombuffer((yield), np.float32)
            power = float(samples.dot(samples)) / max(1, len(samples))
            if not math.isfinite(power):
                samples, power = np.zeros_like(samples), 0.0
            self._ring.write(samples, silent=not power)
            self._deadline = time.perf_counter() + _LOST_AFTER_S
            self._silent = self._silent and not power
            level = 1 + 10 * math.log10(power + 1e-12) / _LEVEL_RANGE_DB
            self._ring.level = min(1.0, max(level, self._ring.level * _LEVEL_FALL))


def _devices() -> tuple[dict[str, Any], str | None]:
    """Each capture device's identity by name, and the default's name."""
    try:
        context = miniaudio.Devices(_BACKENDS)
    except miniaudio.MiniaudioError:
        return {}, None
    # The wrapper's own list does not say which is the default, and fails whole if one device is busy.
    ffi = miniaudio.ffi
    infos, count = ffi.new("ma_device_info**"), ffi.new("ma_uint32*")
    miniaudio.lib.ma_context_get_devices(context._context, ffi.NULL, ffi.NULL, infos, count)
    devices: dict[str, Any] = {}
    default = None
    for info in (infos[0][index] for index in range(count[0])):
        name = ffi.string(info.name).decode(errors="replace")
        if name.startswith("Discard all samples"):  # ALSA's null device.
            continue
        if name in devices:
            name = f"{name} ({len(devices) + 1})"
        devices[name] = ffi.new("ma_device_id*", info.id)
        # With no microphone, PulseAudio's default is what the speakers play.
        if info.isDefault and not name.startswith("Monitor of"):
            default = name
    return devices, default


def _match(wanted: str, names: list[str]) -> str:
    matches = [wanted] if wanted in names else [name for name in names if wanted.casefold() in name.casefold()]
    if len(matches) != 1:
        problem = "matches more than one device" if matches else "was not found"
        choices = ", ".join(map(repr, matches or names)) or "none"
        raise MicrophoneError(f"The microphone {wanted!r} {problem}. Plug it in, or choose from: {choices}.")
    return matches[0]


def _unplugged(name: str) -> MicrophoneError:
    return MicrophoneError(f"The microphone {name!r} was unplugged or has stopped. Plug it back in.")


def main() -> None:
    parent = Parent()
    packets = parent.packets()
    (key,) = next(packets)
    Capture(parent, Ring(key.map())).run(packets)


if __name__ == "__main__":
    main()
