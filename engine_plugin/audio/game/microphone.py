"""The microphone as the game sees it. The device itself belongs to the sound process."""

from collections.abc import Callable

import numpy as np

from engine_plugin.audio import ring
from engine_plugin.audio.game.input import AudioInput
from engine_plugin.core import checks
from engine_plugin.core.audio import Samples


class Microphone:
    """`Engine.microphone`. It is open from `open()` until `close()`, and during and shortly after a `listen()`."""

    def __init__(self, audio_input: AudioInput, list_devices: Callable[[], list[str]]) -> None:
        self._input, self._list_devices = audio_input, list_devices

    @property
    def device(self) -> str | None:
        """The name of the device that is recording, or None."""
        return self._input.device

    @property
    def level(self) -> float:
        """For a meter: 0 at -60 dB or when closed, 1 at full scale."""
        return self._input.ring.level if self.device else 0.0

    @property
    def end_of_turn_s(self) -> float:
        """The silence that ends the player's line, hands-free."""
        return self._input.end_of_turn_s

    @end_of_turn_s.setter
    def end_of_turn_s(self, value: float) -> None:
        self._input.end_of_turn_s = checks.number("end_of_turn_s", value, 0.2, 10)
        self._input.watch(self._input.watcher)

    def latest(self, count: int) -> Samples:
        """The last `count` samples, at 16 kHz. They are zeros while the microphone is closed."""
        count, end = checks.integer("count", count, 1, ring.CAPACITY), self._input.ring.written
        return self._input.ring.read(end - count, end) if self.device else np.zeros(count, np.float32)

    def devices(self) -> list[str]:
        """The names that `open` takes. Blocks while the system is asked, so keep it out of the frame loop."""
        return self._list_devices()

    def open(self, device: str | None = None) -> None:
        """Capture until `close()`, so that every turn keeps speech from just before the key.

        `device` is a name or a unique part of one, or None for the system's default. This returns at once;
        a failure comes as an "error" event.
        """
        self._input.keep_open(None if device is None else checks.text("device", device, empty=False))

    def close(self) -> None:
        """Release the device. Recordings end with what they have, and so does hands-free listening."""
        self._input.close()
