"""A session's KV cache on the disk. docs/inference.md gives the format."""

import contextlib
import hashlib
import os
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

import llama_cpp as lib

from engine_plugin.core.errors import InputError, unreadable

FORMAT = 1

_MAGIC = b"EPKV"
_HEADER = struct.Struct("<4sI32sII")  # Magic, format, fingerprint, number of tokens, CRC-32 of the rest.
_SAMPLES, _SAMPLE_BYTES = 64, 4096

Snapshot = tuple[list[int], bytes]
"""Tokens, and llama.cpp's state for them."""


def fingerprint(files: Mapping[Path, float], kv_type: str) -> bytes:
    """Of all that a cache's values depend on. Files are sampled, as hashing gigabytes would take seconds."""
    digest = hashlib.sha256(f"{lib.__version__} {kv_type}".encode())
    for path, scale in files.items():
        size = path.stat().st_size
        digest.update(f"{size} {scale}".encode())
        with path.open("rb") as file:
            for index in range(_SAMPLES):
                file.seek(size * index // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest()


def write(path: Path, model: bytes, snapshot: Snapshot) -> None:
    """The old file stays until the new one is whole."""
    tokens, state = struct.pack(f"<{len(snapshot[0])}i", *snapshot[0]), snapshot[1]
    header = _HEADER.pack(_MAGIC, FORMAT, model, len(snapshot[0]), zlib.crc32(state, zlib.crc32(tokens)))
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        with partial.open("wb") as file:
            file.writelines((header, tokens, state))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise InputError(
            f"The session file {path} could not be written: {error.strerror}. Check its folder and the free space."
        ) from None


def read(path: Path, model: bytes) -> Snapshot | None:
    """None if it is another model's. That is no fault, as "auto" picks differently on another machine."""
    try:
        if path.exists() and not path.is_file():
            raise IsADirectoryError
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(_MAGIC):
                raise InputError(f"{path} is not a session file. Give one that save_session wrote.")
            _, version, made_by, count, checksum = _HEADER.unpack(header)
            if version > FORMAT:
                raise InputError(f"The session file {path} is from a newer release. Upgrade engine-plugin.")
            if made_by != model:
                return None
            rest = file.read()
    except OSError as error:
        raise InputError(unreadable("session file", path, error)) from None
    if zlib.crc32(rest) != checksum or len(rest) < 4 * count:
        raise InputError(f"The session file {path} is cut short or damaged. Save it again, or leave load_session out.")
    return list(struct.unpack_from(f"<{count}i", rest)), rest[4 * count :]
