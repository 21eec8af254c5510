"""The shared buffer between the sound process, which writes, and the ASR worker, which reads."""

import mmap

import numpy as np

from engine_plugin.core.audio import Samples

CAPACITY = 1 << 20
"""65 s. The reader may stall for that long and lose nothing."""
_HEADER_BYTES = 32
SIZE = _HEADER_BYTES + 4 * CAPACITY


class RingBuffer:
    def __init__(self, buffer: mmap.mmap | bytearray) -> None:
        self._header = memoryview(buffer)[:_HEADER_BYTES].cast("d")
        self._samples = np.frombuffer(buffer, np.float32, CAPACITY, offset=_HEADER_BYTES)

    @property
    def written(self) -> int:
        """How many samples have ever been written."""
        return int(self._header[0])

    @property
    def last_sound(self) -> int:
        """`written`, as it was after the last samples that were not all zero."""
        return int(self._header[2])

    @property
    def last_echo(self) -> int:
        """`written`, as it was after the last samples in which a character was heard and the player was not."""
        return int(self._header[3])

    @property
    def level(self) -> float:
        return self._header[1]

    @level.setter
    def level(self, value: float) -> None:
        self._header[1] = value

    def write(self, samples: Samples, *, silent: bool, echo: bool = False) -> None:
        start = self.written
        first = start % CAPACITY
        fits = min(len(samples), CAPACITY - first)
        self._samples[first : first + fits] = samples[:fits]
        if fits < len(samples):
            self._samples[: len(samples) - fits] = samples[fits:]
        if not silent:
            self._header[2] = float(start + len(samples))
        if echo:
            self._header[3] = float(start + len(samples))
        self._header[0] = float(start + len(samples))  # Last, so that a reader never sees unwritten samples.

    def read(self, start: int, stop: int) -> Samples:
        """A copy of those samples, less any that have since been overwritten."""
        count = min(stop - start, CAPACITY)
        first = (stop - count) % CAPACITY
        head = self._samples[first : first + count]
        return head.copy() if len(head) == count else np.concatenate([head, self._samples[: count - len(head)]])
