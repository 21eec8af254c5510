"""The sound process's loop.

It is a process because a device's callback in the game would need the GIL. A game that holds the GIL for a
moment would lose samples, and closing a device can deadlock against its callback. It keeps normal priority.
"""

import contextlib
import queue
from time import perf_counter

from engine_plugin.audio.process import devices
from engine_plugin.audio.process.capture import Capture
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.process.playback import Playback
from engine_plugin.audio.ring import RingBuffer
from engine_plugin.frame import window
from engine_plugin.system.cores import CoreAffinity
from engine_plugin.system.memory import MemoryKey
from engine_plugin.workers.pipe import Packet, ParentPipe, dispatch

_CHECK_EVERY_S = 0.25


class SoundServer:
    """The game's packets name its methods, and those of `capture` and `playback`. All run on the main thread."""

    def __init__(self, parent: ParentPipe, frames: MemoryKey, ring: MemoryKey) -> None:
        echo, affinity, cells = EchoRemover(), CoreAffinity(), window.cells(frames.map())

        def step_aside() -> None:
            affinity.step_aside(window.game_core(cells))

        self._send = parent.send
        self.capture = Capture(parent.send, RingBuffer(ring.map()), echo, step_aside)
        self.playback = Playback(parent.send, echo, step_aside)

    def ping(self, number: int) -> None:
        self._send("pong", number)

    def list_devices(self, playback: bool) -> None:
        self._send("on_devices", playback, [*devices.find(playback=playback).identities])


def serve(parent: ParentPipe, frames: MemoryKey, ring: MemoryKey) -> None:
    server, commands, checked = SoundServer(parent, frames, ring), queue.SimpleQueue[Packet](), 0.0
    parent.listen(commands.put)
    while True:
        busy = server.capture.busy or server.playback.busy
        with contextlib.suppress(queue.Empty):
            dispatch(server, commands.get(timeout=_CHECK_EVERY_S if busy else None))
        if perf_counter() - checked >= _CHECK_EVERY_S:
            checked = perf_counter()
            server.capture.check()
            server.playback.check()
