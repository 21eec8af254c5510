"""A recording's samples, with a clear message for each way in which a file can be wrong. Never runs in the game."""

import io
import re
from collections.abc import Iterator

import miniaudio
import numpy as np
import soundfile

from engine_plugin.core import limits
from engine_plugin.core.audio import MAX_CHANNELS, Audio, AudioFile, Samples, check_rate
from engine_plugin.core.errors import InputError

_UNKNOWN_FRAMES = 1 << 62
_UNKNOWN_BYTES = 0x7FFF_0000  # A program that writes WAV into a pipe cannot go back, and gives a length from here up.
_SLACK_BYTES = 256  # Some programs count the header as data.
_LOGGED_LENGTH = re.compile(r"^ *(?:RIFF|Riff size|data) : (\d+)(?: \(should be (\d+)\))?$", re.MULTILINE)
_MP3_LENGTH_MARK = re.compile(rb"\0{7}(Xing|Info)\0{3}")  # Without it, a decoder only guesses the length.
_OGG_HEADER_BYTES = 27
_CUT_OFF = "It is cut off: it ends before its header says that it does. Copy or record it again."


class _File(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile would seek after each read, which makes MP3 click, and fails in FLAC of unknown length."""
        return False


def blocks(recording: Audio | AudioFile) -> Iterator[Audio]:
    """A second at a time, so that a long file takes little memory and can be cancelled."""
    if isinstance(recording, Audio):
        for start in range(0, len(recording.samples), recording.rate):
            yield Audio(recording.samples[start : start + recording.rate], recording.rate)
        return
    if not recording.data:
        raise InputError(f"The audio file {recording.path} is empty. Record it again.")
    try:
        yield from _decode(recording.data)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"The audio file {recording.path} cannot be decoded ({error.error_string.strip().rstrip('.')}). "
            "It is cut off, damaged or in another format. Give a whole WAV, FLAC, Ogg or MP3 file."
        ) from None
    except InputError as error:
        raise type(error)(f"The audio file {recording.path} cannot be used. {error}") from None


def whole(recording: Audio | AudioFile) -> Audio:
    """All of a recorded line, at its own rate."""
    parts, length = [], 0
    for block in blocks(recording):
        parts.append(block.samples)
        length += len(block.samples)
        limits.PLAYED_LINE_S.check("The recording", length / block.rate)
    check_not_empty(length)
    return Audio(np.concatenate(parts), block.rate)


def check_not_empty(length: int) -> None:
    if not length:
        raise InputError("The recording is empty: it holds no samples. Record it again.")


def _decode(data: bytes) -> Iterator[Audio]:
    with _open(data) as file:
        if _ends_early(file, data):
            raise InputError(_CUT_OFF)
        if _is_padded(file):
            raise InputError("Its samples are stored in more bytes than its header says. Save it as 16-bit WAV.")
        rate, length = check_rate(file.samplerate), 0
        if file.channels > MAX_CHANNELS:
            raise InputError(f"It has {file.channels} channels. Mix it down to {MAX_CHANNELS} or fewer.")
        guessed = file.format == "MP3" and not _MP3_LENGTH_MARK.search(data)
        promised = file.frames if file.frames < _UNKNOWN_FRAMES and not guessed else 0
        for block in _mp3_to_its_end(data, file.channels, rate) if guessed else _seconds(file):
            length += len(block)
            limits.RECORDING_S.check("Its length", max(promised, length) / rate)
            yield Audio(block, rate)
    if length < promised - rate // 10:  # Encoders differ in how they count their padding.
        raise InputError(_CUT_OFF)
    check_not_empty(length)


def _seconds(file: _File) -> Iterator[Samples]:
    while len(block := file.read(file.samplerate, dtype="float32")):
        yield block


def _mp3_to_its_end(data: bytes, channels: int, rate: int) -> Iterator[Samples]:
    """libsndfile stops at the length that it guessed, which with a variable bitrate may be a fifth of the sound."""
    try:
        for block in miniaudio.stream_memory(data, miniaudio.SampleFormat.FLOAT32, channels, rate, 16_384):
            yield np.array(block, np.float32).reshape(-1, channels)
    except miniaudio.DecodeError:
        raise InputError("It is damaged. Copy or record it again.") from None


def _open(data: bytes) -> _File:
    """A recorder that was stopped early leaves a WAV file whose header says that it is empty."""
    file = _File(io.BytesIO(data))
    if file.frames or not data.startswith(b"RIFF") or "\nEnd\n" in file.extra_info:  # Nothing but tags follows.
        return file
    file.close()
    return _File(io.BytesIO(b"RIFF\x08\0\0\0" + data[8:]))  # Given this length, libsndfile works out the real one.


def _is_padded(file: _File) -> bool:
    """As with 24 bits in four bytes. Nothing says which end the spare byte is at, and libsndfile guesses."""
    found = re.search(r"Block Align +: (\d+).*?Bit Width +: (\d+)", file.extra_info, re.DOTALL)
    return bool(found and int(found[2]) in (20, 24) and int(found[1]) == 4 * file.channels)


def _ends_early(file: _File, data: bytes) -> bool:
    """libsndfile reads a WAV or Ogg file that is cut off as if it were whole, and only logs the fault."""
    if file.format == "OGG":  # Long tags fill the log before it gets that far.
        table = data.rfind(b"OggS") + _OGG_HEADER_BYTES
        segments = sum(data[table - 1 : table])
        return table + segments + sum(data[table : table + segments]) > len(data)
    # The samples' length is logged last, unless tags have filled the log. Then the whole file's has to do.
    stated, real = [("", ""), *_LOGGED_LENGTH.findall(file.extra_info)][-1]
    return bool(real) and int(real) + _SLACK_BYTES < int(stated) < _UNKNOWN_BYTES
