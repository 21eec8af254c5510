"""Finds and reads lore: one file, or a folder of notes."""

import csv
import io
import json
import os
import pickle
import re
from pathlib import Path
from typing import NamedTuple

from engine_plugin.characters import lore
from engine_plugin.core import files, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.text_files import read_text

_PART = 1000  # Facts.
_MOST_TITLES = 10
_PROSE, _TABLES = (".md", ".markdown", ".txt", ".text"), (".csv", ".tsv")
# fmt: off
_FORMATS = {
    ".rtf": "RTF", ".json": "JSON", ".jsonl": "JSON Lines", ".yaml": "YAML", ".yml": "YAML", ".toml": "TOML",
    ".xml": "XML", ".html": "HTML", ".htm": "HTML", ".doc": "Word", ".docx": "Word", ".odt": "OpenDocument",
    ".pdf": "PDF", ".xls": "Excel", ".xlsx": "Excel",
}
# fmt: on
_OPENINGS = {
    r"\{\\rtf": "RTF",
    r"(?i:<!doctype html|<html)": "HTML",
    r"<\?xml": "XML",
    r'(?:\[\s*)?\{\s*"|\[\s*"': "JSON",
}


class Note(NamedTuple):
    text: str
    suffix: str
    title: str = ""
    """In a folder, a note is named by its file."""


def read_notes(path: object, within: Path | None = None) -> list[Note]:
    """Only the quick part. No file may lie outside `within`, wherever its links lead."""
    if not isinstance(path, str | os.PathLike) or not os.path.isdir(folder := files.absolute(path)):  # noqa: PTH112
        return [_note(path, "")]
    notes, size = [], 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))):
            if file.suffix.lower() in (*_PROSE, *_TABLES, ".rtf", ".doc", ".docx", ".odt"):
                if within and not Path(os.path.realpath(file)).is_relative_to(within):
                    raise InputError(f"{file} leads outside {within}. Copy it in, or have the game call facts.read().")
                notes.append(_note(file, file.stem.replace("_", " ")))
                limits.TEXT_FILE_MB.check(f"The lore in {folder}", (size := size + len(notes[-1].text)) / limits.MB)
                limits.LORE_FILES.check(f"The folder {folder}", len(notes))
    if not notes:
        raise InputError(f"The folder {folder} holds no notes. They are files that end in .md, .txt, .csv or .tsv.")
    return notes


def facts_in(notes: list[Note]) -> dict[str, str]:
    """By key."""
    return lore.keyed(
        one for note in notes for one in (_rows if note.suffix in _TABLES else lore.passages)(note.text, note.title)
    )


def in_parts(notes: list[Note]) -> list[bytes]:
    """For another process. The game then unpacks one in each frame."""
    facts = list(facts_in(notes).items())
    return [pickle.dumps(dict(facts[start : start + _PART])) for start in range(0, len(facts) or 1, _PART)]


def _note(path: object, title: str) -> Note:
    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
    text = "" if suffix in _FORMATS else read_text("lore file", path)
    start = text[:200].lstrip()
    kind = _FORMATS.get(suffix) or next((name for one, name in _OPENINGS.items() if re.match(one, start)), None)
    if kind and (kind != "JSON" or suffix in _FORMATS or _is_json(text)):
        raise InputError(f"The lore file {path} is {kind}, which is not read. Save it as plain text, Markdown or CSV.")
    return Note(text, suffix, title)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _rows(text: str, title: str) -> list[lore.Passage]:
    """The first row under any titles names the columns. Spreadsheets part them with a comma, a semicolon or a tab."""
    text = re.sub(r"\Asep=.\n", "", text.lstrip("\n"))
    first = next((line for line in text.split("\n", _MOST_TITLES)[:-1] if re.search("[,;\t]", line)), text)
    try:
        reader = csv.reader(
            io.StringIO(text), delimiter=max(",;\t", key=first.count), skipinitialspace=True, strict=True
        )
        rows = [[" ".join(cell.split()) for cell in row] for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"The lore is not valid CSV in line {reader.line_num} ({error}). Check its quotes.") from None
    top = _title_rows(rows)
    headings, rows = (title, *(row[0] for row in rows[:top] if not row[0].startswith("#"))), rows[top:]
    if rows and len(rows[0]) == 1:  # A fact on each line, under a name for the column or not.
        named = not rows[0][0].endswith((".", "!", "?")) and len(rows[0][0].split()) <= 2
        return [((title,), ", ".join(row)) for row in rows[named:]]
    for row in rows[1:]:
        if any(row[len(rows[0]) :]):
            raise InputError(
                f"The lore's row {row[0]!r} has more cells than there are columns. Quote any cell with a comma."
            )
    return [(headings, lore.row(rows[0], row)) for row in rows[1:]]


def _title_rows(rows: list[list[str]]) -> int:
    """How many rows of one cell stand over a table. Its columns' names are neither figures nor sentences."""
    top = next((index for index, row in enumerate(rows[:_MOST_TITLES]) if any(row[1:])), 0)
    is_table = len(rows) > top + 1 and len({len(row) for row in rows[top:]}) == 1
    return top if is_table and not any(re.search(r"^[\d.,]+$|[!?]$|\w{4}\.$", cell) for cell in rows[top]) else 0
