"""Reads a file that a user named, whatever the name turns out to be."""

import glob
import os
import re
import stat
from pathlib import Path

from engine_plugin.core.errors import InputError, unreadable
from engine_plugin.core.limits import MB, Limit


def absolute(path: str | os.PathLike[str]) -> Path:
    # Path.expanduser raises for a name such as "~lock.wav", which is nobody's home folder.
    return Path(os.path.expanduser(os.fsdecode(path))).absolute()  # noqa: PTH111


def read_bytes(what: str, file: Path, limit_mb: Limit, *, pipes: bool = False) -> bytes:
    """Without `pipes` only an ordinary file is read, as anything else could keep the game waiting for ever."""
    if "\0" in str(file):
        raise InputError(f"The {what} {str(file)!r} has a character that no path may hold. Check the path.")
    try:
        status = file.stat()
        if stat.S_ISDIR(status.st_mode):  # Windows would report a lack of permission.
            raise IsADirectoryError
        if not stat.S_ISREG(status.st_mode) and not (pipes and stat.S_ISFIFO(status.st_mode)):
            raise InputError(f"The {what} {file} is a device or a pipe. Give the path of an ordinary file.")
        limit_mb.check(f"The {what} {file}", status.st_size / MB)
        with file.open("rb") as stream:
            data = stream.read() if stat.S_ISREG(status.st_mode) else stream.read(limit_mb.most * MB + 1)
    except OSError as error:
        raise InputError(unreadable(what, file, error)) from None
    limit_mb.check(f"The {what} {file}", len(data) / MB)
    return data


def gguf_parts(path: Path) -> list[Path]:
    """A large GGUF may be split, as in "model-00001-of-00003.gguf"."""
    split = re.fullmatch(r"(.*-)\d{5}(-of-\d{5}\.gguf)", path.name)
    return (sorted(path.parent.glob(f"{glob.escape(split[1])}?????{split[2]}")) if split else []) or [path]
