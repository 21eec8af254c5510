"""Memory shared with a child process that leaves nothing behind, however the processes end.

multiprocessing.shared_memory would start a tracker process, and leaks its name when both are killed.
"""

import importlib
import mmap
import os
import secrets
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class MemoryKey:
    """What a child needs to map the same memory."""

    size: int
    descriptor: int = -1
    tag: str | None = None

    def map(self) -> mmap.mmap:
        if sys.platform == "win32":
            return mmap.mmap(-1, self.size, tagname=self.tag)
        return mmap.mmap(self.descriptor, self.size)


class SharedMemory:
    def __init__(self, size: int) -> None:
        self._file = None
        if sys.platform == "win32":
            self.key = MemoryKey(size, tag=f"engine-plugin-{secrets.token_hex(16)}")
        else:
            _fill_standard_streams()
            if sys.platform == "linux" and hasattr(os, "memfd_create"):
                self._file = os.fdopen(os.memfd_create("engine-plugin"), "rb", 0)
            else:
                self._file = os.fdopen(_unnamed_memory(), "rb", 0)
            os.ftruncate(self._file.fileno(), size)
            self.key = MemoryKey(size, self._file.fileno())
        self.buffer = self.key.map()

    def close(self) -> None:
        """Stop offering it to children. The mapping lasts while anything refers to it."""
        if self._file:
            self._file.close()


def _unnamed_memory() -> int:
    """Not a temporary file, which would put the player's voice on the disk."""
    posix, name = importlib.import_module("_posixshmem"), f"/ep-{secrets.token_hex(12)}"  # macOS allows 31 letters.
    descriptor: int = posix.shm_open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode=0o600)
    posix.shm_unlink(name)
    return descriptor


def _fill_standard_streams() -> None:
    """A game started with no console may have 0, 1 or 2 closed. Our memory and pipes must not get those numbers:
    a child's own streams would replace them, and whatever a library printed would land in them."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
