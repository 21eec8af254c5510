"""Reads the files that writers edit."""

import contextlib
import io
import json
import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from engine_plugin.core import limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.files import absolute, read_bytes
from engine_plugin.core.records import RecordError

_KEY_SHOWN = 80
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"""(?:^|[{{,])[ \t\[]*+(?:[\w"'-]++[ \t]*+\.[ \t]*+){{{limits.NESTING.most}}}""", re.MULTILINE)


def read_text(what: str, path: object) -> str:
    """UTF-8, or the UTF-16 that Notepad and PowerShell write. Line ends, accents and spaces are made uniform."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The {what} must be given as a path, not {type(path).__name__}.")
    file = absolute(path)
    data = read_bytes(what, file, limits.TEXT_FILE_MB)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"The {what} {file} is not UTF-8 text. Save it as UTF-8.")
    # Files that were joined together have a byte order mark at each joint.
    return unicodedata.normalize("NFC", text.replace("\ufeff", "")).replace("\N{NO-BREAK SPACE}", " ")


def parse_toml(what: str, source: str) -> dict[str, Any]:
    """A fault is an InputError that begins with `what`, and gives the line and the last key before it."""
    if _DEEP_KEY.search(source):
        limits.NESTING.check(f"{what} has a key that", math.inf)
    try:
        return tomllib.loads(source)
    except RecursionError:
        raise InputError(f"{what} is nested too deeply. Flatten it.") from None
    except ValueError as error:  # A number with thousands of digits is no TOMLDecodeError.
        found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error))
        cause, number = (found[1], int(found[2])) if found else (str(error), None)
    lines = source.rstrip().split("\n")[:number]
    keys = re.findall(r"^[ \t]*+([\w-]++)[ \t]*+=", "\n".join(lines), re.MULTILINE)
    key = f", key {keys[-1]!r}" if keys else ""
    raise InputError(
        f"{what}, line {len(lines)}{key}: this is not valid TOML ({cause}). "
        'Text goes in straight "quotes", and a list\'s items are separated by commas.'
    )


@contextlib.contextmanager
def located(file: Path, source: str, table: dict[str, Any], keys: type[Struct]) -> Iterator[None]:
    """Gives each RecordError about `table` its line in `source`. `keys` are those of the file's top level."""
    try:
        yield
    except RecordError as error:
        key = [step for step in error.path if isinstance(step, str)][-1][:_KEY_SHOWN]
        misplaced = len(error.path) > 2 and key in keys.__struct_fields__ and "Unknown key" in error.problem
        order = " Keys for the whole file go above the first [section]." if misplaced else ""
        line = _line(source.split("\n"), table, error.path)
        raise InputError(f"{file}, line {line}, key {key!r}: {error.problem}{order}") from None


def _line(lines: list[str], part: Any, path: Sequence[str | int]) -> int:
    """Where a key is written, as tomllib keeps no places. For a key that is missing, where its section begins."""
    found = [0]
    for step in path:
        if isinstance(step, int):
            found = found[step:] or found
        elif step in part:
            key = re.compile(rf"""(^\s*+\[*+|[{{,.])\s*+["']?{re.escape(step[:_KEY_SHOWN])}["']?\s*+[=\].]""")
            found = [index for index in range(found[0], len(lines)) if key.search(lines[index])] or found
        else:
            break
        part = part[step]
    return found[0] + 1
