"""The game's end of playback: which device is open, and the clips on their way to it."""

import itertools
from collections.abc import Callable
from time import perf_counter
from typing import Any

from engine_plugin.audio.game.link import SoundLink
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, SpeakerError

Gains = tuple[float, float]


class AudioOutput:
    def __init__(self, link: SoundLink, post: Callable[..., None], report: Callable[[Error], None]) -> None:
        self.link, self._post, self._report = link, post, report
        link.receivers["speaker"] = self._receive
        self._wanted: str | None = None
        self.device: str | None = None
        self._numbers = itertools.count()
        self._waiting: dict[int, tuple[int, Clip]] = {}
        """The clips that were sent and have not begun, with their channels."""
        self._analyses: dict[int, Callable[[Clip | Error], None]] = {}
        self._complaint = ""

    def choose(self, device: str | None) -> None:
        self._wanted, self._complaint = device, ""
        self.wake()

    def wake(self) -> None:
        self.link.send("speaker", "open", self._wanted)

    def play(self, channel: int, clip: Clip, gains: Gains) -> None:
        """Queue it behind the channel's others. Its `start` is set when it begins."""
        self._waiting[number := next(self._numbers)] = channel, clip
        self.link.send("speaker", "play", self._wanted, channel, number, clip.audio, gains)

    def set_gains(self, channel: int, gains: Gains) -> None:
        self.link.tell("speaker", "set_gains", channel, gains)

    def hush(self, channel: int) -> None:
        self.link.tell("speaker", "hush", channel)
        for number, (own, _) in self._waiting.copy().items():
            if own == channel:
                self._waiting.pop(number, None)

    def analyse(self, recording: Audio | AudioFile, text: str, receive: Callable[[Clip | Error], None]) -> None:
        self._analyses[number := next(self._numbers)] = receive
        self.link.send("speaker", "analyse", number, recording, text)

    def _receive(self, event: str, *arguments: Any) -> None:
        if event == "opened":
            self.device, self._complaint = arguments[0], ""
        elif event == "started":
            if waiting := self._waiting.pop(arguments[0], None):
                waiting[1].start = arguments[1]
        elif event == "analysed":
            self._post(self._analyses.pop(arguments[0]), arguments[1])
        else:
            self._fail(arguments[0], ended=event == "ended")

    def _fail(self, message: str, *, ended: bool) -> None:
        """What could not be played goes on in silence, so that subtitles and faces carry the line."""
        if (self._waiting or self.device or not ended) and message != self._complaint:
            self._complaint = message
            self._post(self._report, SpeakerError(message))
        self.device = None
        for number in list(self._waiting):
            if waiting := self._waiting.pop(number, None):
                waiting[1].start = perf_counter()
        while ended and self._analyses:
            self._post(self._analyses.popitem()[1], SpeakerError(message))
