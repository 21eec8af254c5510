"""Reads the files that writers edit."""

import io
import json
import math
import os
import re
import tomllib
import unicodedata
from typing import Any

from engine_plugin.core import limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.files import absolute, read_bytes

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
