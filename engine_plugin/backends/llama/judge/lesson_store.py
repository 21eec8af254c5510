"""The KV cache of the judge's lessons, kept on the disk. Reading them takes a CPU half a minute, and they never change.

It is only a cache: if it cannot be read or written, the lessons are read as if it were not there.
"""

import contextlib
import hashlib
from pathlib import Path

from engine_plugin.backends.llama import session_file
from engine_plugin.core.errors import InputError

MOST_BYTES = 1 << 30


class LessonStore:
    def __init__(self, folder: Path, fingerprint: bytes) -> None:
        self._folder, self._fingerprint = folder, fingerprint

    def get(self, tokens: list[int]) -> session_file.Snapshot | None:
        try:
            snapshot = session_file.read(file := self._file(tokens), self._fingerprint)
        except InputError:
            return None
        with contextlib.suppress(OSError):
            file.touch()
        return snapshot

    def add(self, snapshot: session_file.Snapshot) -> None:
        """Those that were used longest ago make room."""
        with contextlib.suppress(InputError, OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            session_file.write(self._file(snapshot[0]), self._fingerprint, snapshot)
            total = 0
            for file in sorted(self._folder.iterdir(), key=lambda file: -file.stat().st_mtime_ns):
                if (total := total + file.stat().st_size) > MOST_BYTES:
                    file.unlink()

    def _file(self, tokens: list[int]) -> Path:
        return self._folder / f"{hashlib.sha256(self._fingerprint + repr(tokens).encode()).hexdigest()[:32]}.kv"
