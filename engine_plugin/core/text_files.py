"""Reads the files that writers edit."""

import codecs
import io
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
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"The {what} {file} is not UTF-8 text. Save it as UTF-8.")
    # Files that were joined together have a byte order mark at each joint.
    return unicodedata.normalize("NFC", text.replace("\ufeff", "")).replace("\N{NO-BREAK SPACE}", " ")


def parse_toml(source: str) -> dict[str, Any]:
    """Every fault is an InputError, with the parser's own words."""
    if _DEEP_KEY.search(source):
        limits.NESTING.check("a key", math.inf)
    try:
        return tomllib.loads(source)
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValueError as error:  # A number with thousands of digits is no TOMLDecodeError.
        raise InputError(str(error)) from None
