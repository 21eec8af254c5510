"""How a character sounds, and what its mouth is doing."""

import bisect
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from engine_plugin.audio.game.output import Gains, Point
from engine_plugin.audio.game.speaker import gains, point
from engine_plugin.core import checks
from engine_plugin.core.clip import MOUTH_RATE, SHAPES, Clip
from engine_plugin.inference.instance import Instance
from engine_plugin.turn.services import Services

Filter = Callable[[str], str | None]

_WHILE_TALKED_OVER = 0.25  # Of the volume. It gives way at once, as the player's words take a second to make out.


@dataclass
class VoiceChannel:
    """What a character's `Voice` and `Face` share with its turns."""

    number: int = field(default_factory=itertools.count().__next__)
    """In the mixer."""
    tts: Instance | None = None
    filters: tuple[Filter, ...] = ()
    clip: Clip | None = None
    """The one that is playing."""
    talked_over: bool = False


class Voice:
    """`npc.voice`. A change of model or speed counts from the next sentence, and the others at once."""

    speed = checks.Number(0.25, 4)
    """From 0.25 to 4."""
    volume = checks.Number(0, 4)
    """From 0 to 4."""

    def __init__(self, services: Services, channel: VoiceChannel, model: str | None, speed: float) -> None:
        self._services, self._channel = services, channel
        self.speed, self.model = speed, model
        self.plays = True
        """With False the plugin makes no sound, and the game plays each "speech" event's audio."""
        self.volume = 1.0
        self._position: Point | None = None

    @property
    def model(self) -> str | None:
        """A voice's name or path, "auto", or None to answer in text alone."""
        return self._model

    @model.setter
    def model(self, value: str | None) -> None:
        self._model = None if value is None else checks.name_or_path("voice", value)
        self._channel.tts = self._services.tts(self._model) if self._model else None
        self._services.free_voices()

    @property
    def position(self) -> Point | None:
        """Where it comes from, relative to `ai.speaker.place`. None is in the middle, at full volume."""
        return self._position

    @position.setter
    def position(self, value: Iterable[float] | None) -> None:
        self._position = None if value is None else point("position", value)

    @property
    def gains(self) -> Gains:
        """The left and right volumes that follow from all of that, for a game that plays the sound itself."""
        volume = self.volume * (_WHILE_TALKED_OVER if self._channel.talked_over else 1)
        return gains(self._services.audio.speaker, self._services.audio.output, self._position, volume)


class Face:
    """`npc.face`. Read it while drawing: it follows the clock of the sound, not the frames."""

    def __init__(self, channel: VoiceChannel, clock: Callable[[], float]) -> None:
        self._channel, self._clock = channel, clock

    @property
    def weights(self) -> dict[str, float]:
        """From 0 to 1, already blended: "open" (jaw), "wide", "round", "closed" (lips pressed) and "teeth"."""
        clip, seconds = self._now()
        row = int(seconds * MOUTH_RATE)
        if not clip or row >= len(clip.mouth):
            return dict.fromkeys(SHAPES, 0.0)
        return dict(zip(SHAPES, clip.mouth[row].tolist(), strict=True))

    @property
    def viseme(self) -> str:
        """One of sil, PP, FF, TH, DD, kk, CH, SS, nn, RR, aa, E, ih, oh and ou."""
        clip, seconds = self._now()
        visemes = clip.visemes if clip else []
        index = bisect.bisect_right(visemes, seconds, key=lambda viseme: viseme.end_s)
        return visemes[index].name if index < len(visemes) else "sil"

    def _now(self) -> tuple[Clip | None, float]:
        clip = self._channel.clip
        return clip, max(0.0, self._clock() - clip.start) if clip and clip.start else 0.0
