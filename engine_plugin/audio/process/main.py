"""The sound process: owns the microphone and the speakers.

It is a process because a device's callback in the game would need the GIL. A game that holds the GIL for a
moment would lose samples, and closing a device can deadlock against its callback. It keeps normal priority.

The game sends the MemoryKeys of the ring and the frame window, then (part, method, arguments...). It gets
(part, event, arguments...). The parts are "microphone" (`Capture`) and "speaker" (`Playback`). The game also
gets ("link", "alive", how many commands are done, whether a device is open), so that it can tell a hang.
"""

import functools
import queue
import threading
from time import perf_counter

from engine_plugin.audio.process.capture import Capture
from engine_plugin.audio.process.echo import EchoRemover
from engine_plugin.audio.process.playback import Playback
from engine_plugin.audio.ring import RingBuffer
from engine_plugin.frame import window
from engine_plugin.system.cores import CoreAffinity
from engine_plugin.workers.parent.process import Packet, Parent

_CHECK_EVERY_S = 0.25
_ALIVE_EVERY_S = 0.7


def main() -> None:
    parent = Parent()
    packets = parent.packets()
    ring, frames = next(packets)
    echo, steering, cells = EchoRemover(), CoreAffinity(), window.cells(frames.map())

    def step_aside() -> None:
        steering.step_aside(window.game_core(cells))

    capture = Capture(functools.partial(parent.send, "microphone"), RingBuffer(ring.map()), echo, step_aside)
    playback = Playback(functools.partial(parent.send, "speaker"), echo, step_aside)
    parts = {"microphone": capture, "speaker": playback}
    commands: queue.SimpleQueue[Packet] = queue.SimpleQueue()
    threading.Thread(target=lambda: list(map(commands.put, packets)), daemon=True).start()
    checked = vouched = 0.0
    done, busy = 0, False
    while True:
        try:
            part, method, *arguments = commands.get(timeout=_CHECK_EVERY_S if busy else None)
        except queue.Empty:
            pass
        else:
            getattr(parts[part], method)(*arguments)
            done += 1
        if perf_counter() - checked >= _CHECK_EVERY_S:
            checked = perf_counter()
            capture.check()
            playback.check()
        busy = capture.busy or playback.busy
        if not busy or perf_counter() - vouched >= _ALIVE_EVERY_S:
            vouched = perf_counter()
            parent.send("link", "alive", done, busy)


if __name__ == "__main__":
    main()
