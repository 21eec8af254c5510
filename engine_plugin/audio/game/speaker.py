"""The speakers as the game sees them. The device itself belongs to the sound process."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from engine_plugin.audio.game.output import AudioOutput, Gains, Point
from engine_plugin.core import checks
from engine_plugin.core.errors import InputError

_MOST_PAN = 0.8  # A voice to one side still reaches the far ear.


class Speaker:
    """`Engine.speaker`. It opens when a character is about to speak."""

    volume = checks.Number(0, 4)
    """From 0 to 4, for all voices."""
    near = checks.Number(1e-6)
    """Within this distance, in the game's units, a voice is at full volume. At twice as far it is at half."""

    def __init__(self, output: AudioOutput, list_devices: Callable[[], list[str]]) -> None:
        self._output, self._list_devices = output, list_devices
        self.volume, self.near = 1.0, 3.0

    @property
    def device(self) -> str | None:
        """The name of the device that is open, or None."""
        return self._output.device

    def place(self, position: Iterable[float], right: Iterable[float] = (1, 0, 0)) -> None:
        """Say where the player is, and which way is to their right. Each has two or three coordinates."""
        at, direction = point("position", position), point("right", right)
        length = math.hypot(*direction) or 1.0
        self._output.ear = at
        self._output.right = (direction[0] / length, direction[1] / length, direction[2] / length)

    def devices(self) -> list[str]:
        """The names that `open` takes. Blocks while the system is asked, so keep it out of the frame loop."""
        return self._list_devices()

    def open(self, device: str | None = None) -> None:
        """Choose a device by name or a unique part of one, or the system's default. A failure is an "error" event."""
        self._output.choose(None if device is None else checks.text("device", device, empty=False))


def gains(speaker: Speaker, output: AudioOutput, position: Point | None, volume: float) -> Gains:
    """The left and right volumes of a voice at `position`, as the player hears it from their place."""
    volume *= speaker.volume
    if position is None:
        return volume, volume
    offset = [theirs - ours for theirs, ours in zip(position, output.ear, strict=True)]
    distance = math.hypot(*offset)
    side = sum(along * axis for along, axis in zip(offset, output.right, strict=True))
    pan = _MOST_PAN * side / max(distance, speaker.near / 3)
    volume *= speaker.near / max(distance, speaker.near)
    return volume * math.sqrt(1 - pan), volume * math.sqrt(1 + pan)


def point(name: str, value: Any) -> Point:
    try:
        x, y, z, *more = (*map(float, value), 0.0)
        if len(more) < 2 and math.isfinite(x + y + z):
            return x, y, z
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be two or three numbers, such as (4, 0, -2), not {checks.shown(value)}.")
