"""The embeddings of lore, kept on the disk by their text and model, so that a second launch does not make them again.

It is only a cache: if it cannot be read or written, the texts are embedded as if it were not there.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from engine_plugin.models.manifest import sha256

_MOST_ROWS = 200_000
_ROWS_AT_ONCE = 64

Embedding = tuple[npt.NDArray[np.float32], int]
"""With its number of tokens."""


class EmbeddingStore:
    def __init__(self, folder: Path, model_files: Sequence[Path]) -> None:
        self._file = folder / f"{_key(' '.join(map(sha256, model_files))).hex()}.sqlite"
        self._unwritten: list[tuple[bytes, bytes, int]] = []
        self._database: sqlite3.Connection | None = None
        for _ in range(2):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                database = sqlite3.connect(self._file, timeout=0.05)
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB UNIQUE, vector BLOB, tokens INTEGER)")
            except (OSError, sqlite3.OperationalError):
                return
            except sqlite3.DatabaseError:  # It is damaged.
                database.close()
                with contextlib.suppress(OSError):
                    self._file.unlink()
            else:
                self._database = database
                return

    def get(self, text: str) -> Embedding | None:
        with contextlib.suppress(sqlite3.Error):
            query = "SELECT vector, tokens FROM texts WHERE key = ?"
            if self._database and (row := self._database.execute(query, [_key(text)]).fetchone()):
                return np.frombuffer(row[0], np.float32), row[1]
        return None

    def add(self, text: str, embedding: Embedding) -> None:
        self._unwritten.append((_key(text), embedding[0].tobytes(), embedding[1]))
        if len(self._unwritten) >= _ROWS_AT_ONCE:
            self.write()

    def write(self) -> None:
        rows, self._unwritten = self._unwritten, []
        if self._database and rows:
            with contextlib.suppress(sqlite3.Error), self._database as database:
                database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?, ?)", rows)
                database.execute("DELETE FROM texts WHERE rowid <= (SELECT max(rowid) FROM texts) - ?", [_MOST_ROWS])


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
