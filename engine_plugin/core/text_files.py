"""Reads the files that writers edit."""

import codecs
import os
import unicodedata
from pathlib import Path

from engine_plugin.core.errors import InputError, unreadable

MAX_TEXT_MB = 4


def read_text(what: str, path: object) -> str:
    """UTF-8, or the UTF-16 that Notepad and PowerShell write. Line ends, accents and spaces are made uniform."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The {what} must be given as a path, not {type(path).__name__}.")
    file = Path(path).expanduser().absolute()
    try:
        if file.stat().st_size > MAX_TEXT_MB << 20:
            raise InputError(f"The {what} {file} is larger than {MAX_TEXT_MB} MB. Split it, or leave some out.")
        wide = file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = file.read_text("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise InputError(unreadable(what, file, error)) from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"The {what} {file} is not UTF-8 text. Save it as UTF-8.")
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
