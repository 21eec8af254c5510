"""The game's end of playback: which device is open, and the clips on their way to it."""

import itertools
from collections.abc import Callable
from time import perf_counter

from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.clip import Clip
from engine_plugin.core.errors import Error, SpeakerError
from engine_plugin.core.events import EventBus
from engine_plugin.workers.parent.process import ChildProcess

Gains = tuple[float, float]
Point = tuple[float, float, float]


class AudioOutput:
    """The `on_` methods are the sound process's packets, and run on its reading thread."""

    def __init__(self, process: ChildProcess, events: EventBus) -> None:
        self.process, self._post, self._report = process, events.callbacks.post, events.report
        self.ear: Point = (0.0, 0.0, 0.0)
        self.right: Point = (1.0, 0.0, 0.0)
        """Where the player is, and which way is to their right."""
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
        self.process.start()
        self.process.send("playback.open", self._wanted)

    def play(self, channel: int, clip: Clip, gains: Gains) -> None:
        """Queue it behind the channel's others. Its `start` is set when it begins."""
        self._waiting[number := next(self._numbers)] = channel, clip
        self.process.start()
        self.process.send("playback.play", self._wanted, channel, number, clip.audio, gains)

    def set_gains(self, channel: int, gains: Gains) -> None:
        self.process.send("playback.set_gains", channel, gains)

    def hush(self, channel: int) -> None:
        self.process.send("playback.hush", channel)
        for number, (own, _) in self._waiting.copy().items():
            if own == channel:
                self._waiting.pop(number, None)

    def analyse(self, recording: Audio | AudioFile, text: str, receive: Callable[[Clip | Error], None]) -> None:
        self._analyses[number := next(self._numbers)] = receive
        self.process.start()
        self.process.send("playback.analyse", number, recording, text)

    def on_opened(self, name: str | None) -> None:
        self.device, self._complaint = name, ""

    def on_started(self, number: int, at: float) -> None:
        if waiting := self._waiting.pop(number, None):
            waiting[1].start = at

    def on_analysed(self, number: int, clip: Clip | Error) -> None:
        self._post(self._analyses.pop(number), clip)

    def on_failed(self, message: str) -> None:
        self._fail(message, ended=False)

    def on_exit(self, message: str) -> None:
        self._fail(message, ended=True)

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
