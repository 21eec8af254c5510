"""The protocol between the game and every child, over the child's own pipes, which no other program can open.

A packet is a pickled tuple: the name of a method of the object at the other end, then its arguments. The first packet
to a child is the exception, and holds the arguments of its service. Packets arrive in the order that they were sent.

The parent sends ("ping", number) each second while it waits for something. The child answers ("pong", number) if it
is getting anywhere.
"""

import contextlib
import operator
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

from engine_plugin.system import priority

Packet = tuple[Any, ...]


def read(pipe: IO[bytes]) -> Iterator[Packet]:
    """Blocks for each packet, and ends when the other process does."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def write(pipe: IO[bytes], packet: Packet) -> None:
    pipe.write(pickle.dumps(packet, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def dispatch(receiver: object, packet: Packet) -> None:
    operator.attrgetter(packet[0])(receiver)(*packet[1:])


class ParentPipe:
    """The child's end. When the game is gone this process ends, whatever it was doing."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.packets, self._outgoing = read(incoming), outgoing
        self._lock = threading.Lock()

    def send(self, *packet: Any) -> None:
        """For any thread."""
        with self._lock:
            try:
                write(self._outgoing, packet)
            except OSError:
                os._exit(0)

    def listen(self, receive: Callable[[Packet], None]) -> None:
        """Hand each packet to `receive`, on a thread that keeps normal priority."""

        def run() -> None:
            priority.stay_responsive()
            for packet in self.packets:
                receive(packet)
            os._exit(0)

        threading.Thread(target=run, daemon=True).start()
