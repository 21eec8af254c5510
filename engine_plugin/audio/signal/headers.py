"""What an audio file's container says about its own length. Pure.

libsndfile plays a file that was cut off as if it were whole, and a WAV file whose length was never filled in as
if it were empty.
"""

import struct

_UNKNOWN = 0x7FFF_0000
"""A program that writes WAV into a pipe cannot go back, and gives some length from here up."""
_SLACK = 256  # Some programs count the header as data.
_OGG_HEADER = 27


def cut_off(data: bytes) -> bool:
    """Whether a WAV or Ogg file ends before its header says that it does."""
    if data.startswith(b"OggS"):
        return _ogg_end(data) > len(data)
    if not (start := _wav_samples(data)):
        return False
    size = _number(data, start - 4, 4)
    if data.startswith(b"RF64") and data[12:16] == b"ds64":
        size = _number(data, 28, 8)
    return len(data) - start + _SLACK < size < _UNKNOWN


def with_length(data: bytes) -> bytes:
    """Mend the WAV file of a recorder that was stopped before it could write the length."""
    start = _wav_samples(data)
    if not start or _number(data, start - 4, 4) or _is_chunk(data, start):
        return data
    return data[: start - 4] + struct.pack("<I", len(data) - start) + data[start:]


def mp3_knows_its_length(data: bytes) -> bool:
    """Without this mark in its first frame, a decoder only guesses the length."""
    start = 0
    if data.startswith(b"ID3"):
        start = 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(data[6:10])))
    first = data[start : start + 48]
    return b"Xing" in first or b"Info" in first


def _wav_samples(data: bytes) -> int | None:
    if data[:4] not in (b"RIFF", b"RF64") or data[8:12] != b"WAVE":
        return None
    at = 12
    while at + 8 <= len(data) and data[at : at + 4].strip(b"\0"):
        if data[at : at + 4] == b"data":
            return at + 8
        size = _number(data, at + 4, 4)
        at += 8 + size + size % 2
    return None


def _is_chunk(data: bytes, at: int) -> bool:
    """Tags can follow samples that really are empty."""
    return data[at : at + 4].strip().isalnum() and at + 8 + _number(data, at + 4, 4) <= len(data)


def _ogg_end(data: bytes) -> int:
    at = 0
    while data.startswith(b"OggS", at):
        segments = _number(data, at + _OGG_HEADER - 1, 1)
        at += _OGG_HEADER
        at += segments + sum(data[at : at + segments])
    return at


def _number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "little")
