"""Feeds a stream from the microphone's ring, inside the worker, so that sound costs the game's frames nothing."""

import sys
import threading

from engine_plugin.audio.ring import RingBuffer
from engine_plugin.backends.base import Task
from engine_plugin.core.audio import SPEECH_RATE, Audio
from engine_plugin.system import priority

_EVERY_S = 0.032


class MicrophoneFeed:
    def __init__(self, ring: RingBuffer, start: int, task: Task, wake: threading.Event) -> None:
        self._end = sys.maxsize
        self._stopped = threading.Event()
        threading.Thread(target=self._run, args=(ring, start, task, wake), daemon=True).start()

    def stop(self, end: int) -> None:
        self._end = end
        self._stopped.set()

    def _run(self, ring: RingBuffer, position: int, task: Task, wake: threading.Event) -> None:
        priority.lower()
        while not task.ended and not task.cancelled:
            last = self._stopped.wait(_EVERY_S)
            if (end := min(ring.written, self._end)) > position:
                task.chunks.append(Audio(ring.read(position, end), SPEECH_RATE))
                position = end
            if last:
                task.ended = True
            wake.set()
