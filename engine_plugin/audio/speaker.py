"""The speakers as the game sees them. The device itself belongs to the sound process."""

import itertools
import math
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

from engine_plugin.audio.link import SoundLink
from engine_plugin.core import checks
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, InputError, SpeakerError

Point = tuple[float, float, float]
Gains = tuple[float, float]

_MOST_PAN = 0.8  # A voice to one side still reaches the far ear.


class Speaker:
    """`Engine.speaker`. It opens when a character is about to speak."""

    def __init__(self, link: SoundLink, post: Callable[..., None], report: Callable[[Error], None]) -> None:
        self._link, self._post, self._report = link, post, report
        link.receivers["speaker"] = self._receive
        self._wanted: str | None = None
        self._name: str | None = None
        self._volume, self._near = 1.0, 3.0
        self._position: Point = (0.0, 0.0, 0.0)
        self._right: Point = (1.0, 0.0, 0.0)
        self._numbers = itertools.count()
        self._waiting: dict[int, tuple[int, Clip]] = {}
        """The clips that were sent and have not begun, with their channels."""
        self._analyses: dict[int, Callable[[Clip | Error], None]] = {}
        self._complaint = ""

    @property
    def device(self) -> str | None:
        """The name of the device that is open, or None."""
        return self._name

    @property
    def volume(self) -> float:
        return self._volume

    @volume.setter
    def volume(self, value: float) -> None:
        self._volume = checks.number("volume", value, 0, 4)

    @property
    def near(self) -> float:
        """Within this distance, in the game's units, a voice is at full volume. At twice as far it is at half."""
        return self._near

    @near.setter
    def near(self, value: float) -> None:
        self._near = checks.number("near", value, 1e-6)

    def place(self, position: Iterable[float], right: Iterable[float] = (1, 0, 0)) -> None:
        """Say where the player is, and which way is to their right. Each has two or three coordinates."""
        at, direction = point("position", position), point("right", right)
        length = math.hypot(*direction) or 1.0
        self._position, self._right = at, (direction[0] / length, direction[1] / length, direction[2] / length)

    def devices(self) -> list[str]:
        """The names that `open` takes. Blocks while the system is asked, so keep it out of the frame loop."""
        return self._link.devices("speaker", SpeakerError)

    def open(self, device: str | None = None) -> None:
        """Choose a device by name or a unique part of one, or the system's default. A failure is an "error" event."""
        self._wanted = None if device is None else checks.text("device", device, empty=False)
        self._complaint = ""
        self._wake()

    def _gains(self, position: Point | None, volume: float) -> Gains:
        volume *= self._volume
        if position is None:
            return volume, volume
        offset = [theirs - ours for theirs, ours in zip(position, self._position, strict=True)]
        distance = math.hypot(*offset)
        side = sum(along * axis for along, axis in zip(offset, self._right, strict=True))
        pan = _MOST_PAN * side / max(distance, self._near / 3)
        volume *= self._near / max(distance, self._near)
        return volume * math.sqrt(1 - pan), volume * math.sqrt(1 + pan)

    def _wake(self) -> None:
        self._link.send("speaker", "open", self._wanted)

    def _play(self, channel: int, clip: Clip, gains: Gains) -> None:
        """Queue it behind the channel's others. Its `start` is set when it begins."""
        self._waiting[number := next(self._numbers)] = channel, clip
        self._link.send("speaker", "play", self._wanted, channel, number, clip.audio, gains)

    def _set_gains(self, channel: int, gains: Gains) -> None:
        self._link.tell("speaker", "set_gains", channel, gains)

    def _hush(self, channel: int) -> None:
        self._link.tell("speaker", "hush", channel)
        for number, (own, _) in self._waiting.copy().items():
            if own == channel:
                self._waiting.pop(number, None)

    def _analyse(self, recording: Audio | AudioFile, text: str, receive: Callable[[Clip | Error], None]) -> None:
        self._analyses[number := next(self._numbers)] = receive
        self._link.send("speaker", "analyse", number, recording, text)

    def _receive(self, event: str, *arguments: Any) -> None:
        if event == "opened":
            self._name, self._complaint = arguments[0], ""
        elif event == "started":
            if waiting := self._waiting.pop(arguments[0], None):
                waiting[1].start = arguments[1]
        elif event == "analysed":
            self._post(self._analyses.pop(arguments[0]), arguments[1])
        else:
            self._fail(arguments[0], ended=event == "ended")

    def _fail(self, message: str, *, ended: bool) -> None:
        """What could not be played goes on in silence, so that subtitles and faces carry the line."""
        if (self._waiting or self._name or not ended) and message != self._complaint:
            self._complaint = message
            self._post(self._report, SpeakerError(message))
        self._name = None
        for number in list(self._waiting):
            if waiting := self._waiting.pop(number, None):
                waiting[1].start = perf_counter()
        while ended and self._analyses:
            self._post(self._analyses.popitem()[1], SpeakerError(message))


def point(name: str, value: Any) -> Point:
    try:
        x, y, z, *more = (*map(float, value), 0.0)
        if len(more) < 2 and math.isfinite(x + y + z):
            return x, y, z
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be two or three numbers, such as (4, 0, -2), not {value!r}.")
