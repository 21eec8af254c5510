"""Plays a character's clips one after another, and shows each word as it is spoken. Runs on the game's thread."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from engine_plugin.core.clip import Clip, Word
from engine_plugin.turn.services import Services
from engine_plugin.turn.voice import Voice, VoiceChannel


class PlaybackListener(Protocol):
    def on_words(self, text: str) -> None: ...

    def on_sound(self, clip: Clip) -> None: ...


class SpeechPlayback:
    def __init__(self, services: Services, voice: Voice, channel: VoiceChannel, listener: PlaybackListener) -> None:
        self._services, self._voice, self._channel, self._listener = services, voice, channel, listener
        self._plays = voice.plays
        self._gains = voice.gains
        self._clips: deque[Clip] = deque()
        self._words: deque[Word] = deque()
        self._began = self._free_at = 0.0
        self._stopped = self._ticking = False
        self._on_finished: Callable[[], None] | None = None
        if self._plays and voice.model:
            services.audio.output.wake()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._free_at - self._services.now()) + sum(clip.audio.seconds for clip in self._clips)

    @property
    def finished(self) -> bool:
        return not self._clips and not self._words and self._services.now() >= self._free_at

    def add(self, clip: Clip) -> None:
        self._clips.append(clip)
        if self._plays and clip.audio.seconds:
            self._services.audio.output.play(self._channel.number, clip, self._gains)
        self._advance()

    def when_finished(self, function: Callable[[], None]) -> None:
        """No more clips will come."""
        self._on_finished = function
        self._advance()

    def stop(self) -> None:
        if self._stopped:
            return
        if self._plays and not self.finished:
            self._services.audio.output.hush(self._channel.number)
        elif not self.finished:
            self._services.audio.input.deafen(self._services.now())
        if self._services.echo_filter.until == self._free_at:
            self._services.echo_filter.until = min(self._free_at, self._services.now())
        if self._began:
            self._channel.clip = None
        self._stopped = True

    def _tick(self) -> None:
        self._ticking = False
        self._advance()

    def _advance(self) -> None:
        """Runs in every frame until all is played."""
        now = self._services.now()
        self._show(now)
        while self._clips and not self._stopped and (start := self._start_of(self._clips[0], now)) <= now:
            self._show(float("inf"))
            if not self._stopped:
                self._begin(self._clips.popleft(), start)
                self._show(now)
        if self._plays and not self._stopped and (gains := self._voice.gains) != self._gains:
            self._gains = gains
            self._services.audio.output.set_gains(self._channel.number, gains)
        if self._stopped:
            return
        if self.finished:
            if self._on_finished:
                self._on_finished()
        elif not self._ticking:
            self._ticking = True
            self._services.callbacks.post(self._tick)

    def _start_of(self, clip: Clip, now: float) -> float:
        if self._plays and clip.audio.seconds:
            return float("inf") if clip.start is None else max(clip.start, self._free_at)
        return max(now, self._free_at)

    def _begin(self, clip: Clip, start: float) -> None:
        clip.start, self._began, self._free_at = start, start, start + clip.audio.seconds
        self._words.extend(clip.words)
        self._channel.clip = clip
        if clip.audio.seconds:
            self._services.echo_filter.until = max(self._services.echo_filter.until, self._free_at)
            if not self._plays:
                self._services.audio.input.deafen(self._free_at)
            self._listener.on_sound(clip)

    def _show(self, now: float) -> None:
        while self._words and not self._stopped and (at := self._began + self._words[0].start_s) <= now:
            text = self._words.popleft().text
            self._services.echo_filter.add(at, text)
            self._listener.on_words(text)
