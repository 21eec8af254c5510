"""Mixes the characters' voices. Pure, but for a lock between the device's thread and the one that feeds it."""

import threading
from collections import deque
from dataclasses import dataclass, field

import numpy as np
import soxr

from engine_plugin.core.audio import SPEECH_RATE, Audio, Samples

RATE = 48_000

_STEP = RATE // SPEECH_RATE
_REFERENCE_LEAD = SPEECH_RATE // 25  # The echo canceller must have a sound well before its echo, on any device.
_FADE = RATE // 200  # A voice that stopped dead would click.


@dataclass
class _Sound:
    number: int
    samples: Samples
    reference: Samples
    """The same at the microphone's rate, and a little ahead."""
    position: int = 0


@dataclass
class _Channel:
    gains: Samples
    wanted: Samples
    sounds: deque[_Sound] = field(default_factory=deque)


@dataclass
class MixedBlock:
    stereo: Samples
    reference: Samples
    started: list[tuple[int, float]] = field(default_factory=list)
    """The sounds that begin in it, and how many seconds in."""


class Mixer:
    def __init__(self) -> None:
        self._channels: dict[int, _Channel] = {}
        self._fading: list[_Channel] = []
        self._lock = threading.Lock()

    @property
    def silent(self) -> bool:
        return not self._channels and not self._fading

    def add(self, channel: int, number: int, audio: Audio, gains: tuple[float, float]) -> None:
        """Play it right after the channel's other sounds."""
        reference = soxr.resample(audio.samples, audio.rate, SPEECH_RATE)
        samples = np.pad(soxr.resample(audio.samples, audio.rate, RATE), (0, _STEP))[: len(reference) * _STEP]
        reference = np.pad(reference, (0, _REFERENCE_LEAD))[_REFERENCE_LEAD:]
        both = np.array(gains, np.float32)
        with self._lock:
            self._channels.setdefault(channel, _Channel(both, both)).sounds.append(_Sound(number, samples, reference))

    def set_gains(self, channel: int, gains: tuple[float, float]) -> None:
        if found := self._channels.get(channel):
            found.wanted = np.array(gains, np.float32)

    def hush(self, channel: int) -> None:
        with self._lock:
            if (found := self._channels.pop(channel, None)) and found.sounds[0].position:
                self._fading.append(_Channel(found.gains, 0 * found.gains, deque([found.sounds[0]])))

    def clear(self) -> None:
        with self._lock:
            self._channels.clear()
            self._fading.clear()

    def mix(self, frames: int) -> MixedBlock:
        block = MixedBlock(np.zeros((frames, 2), np.float32), np.zeros(frames // _STEP, np.float32))
        if self.silent:
            return block
        with self._lock:
            for channel in self._channels.values():
                _add(channel, block, frames)
            while self._fading:
                _add(self._fading.pop(), block, min(frames, _FADE))
            self._channels = {key: channel for key, channel in self._channels.items() if channel.sounds}
        block.stereo.clip(-1, 1, out=block.stereo)
        return block


def _add(channel: _Channel, block: MixedBlock, frames: int) -> None:
    gains = channel.gains
    if gains is not channel.wanted:
        gains = np.linspace(gains, channel.wanted, frames, dtype=np.float32)
    mono, filled = np.zeros((frames, 1), np.float32), 0
    while channel.sounds and filled < frames:
        sound = channel.sounds[0]
        if not sound.position:
            block.started.append((sound.number, filled / RATE))
        part = sound.samples[sound.position :][: frames - filled]
        mono[filled : filled + len(part), 0] = part
        reference = block.reference[filled // _STEP :][: len(part) // _STEP]
        reference += sound.reference[sound.position // _STEP :][: len(reference)] * (channel.gains.sum() / 2)
        filled, sound.position = filled + len(part), sound.position + len(part)
        if sound.position == len(sound.samples):
            channel.sounds.popleft()
    block.stereo[:frames] += mono * gains
    channel.gains = channel.wanted
