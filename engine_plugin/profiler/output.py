"""Writes a recording in the format that a path asks for."""

import csv
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from engine_plugin.core.errors import InputError
from engine_plugin.profiler import trace
from engine_plugin.profiler.analysis import frame_table, summarise
from engine_plugin.profiler.recording import FORMAT, Recording, plain

Writer = Callable[[Recording, TextIO], None]


def _json(recording: Recording, file: TextIO) -> None:
    data = {"summary": summarise(recording), "format": FORMAT, **vars(recording)}
    file.write(json.dumps(data, separators=(",", ":"), default=plain))


def _trace(recording: Recording, file: TextIO) -> None:
    file.write('{"displayTimeUnit":"ms","traceEvents":[')
    for index, event in enumerate(trace.events(recording)):
        file.write(("," if index else "") + json.dumps(event, separators=(",", ":")) + "\n")
    file.write("]}")


def _csv(recording: Recording, file: TextIO) -> None:
    table = frame_table(recording)
    csv.writer(file).writerows([list(table), *zip(*map(plain, table.values()), strict=True)])


def _html(recording: Recording, file: TextIO) -> None:
    from engine_plugin.profiler import report  # Jinja is too heavy for a game that writes no report.

    file.write(report.render(recording))


_WRITERS: dict[str, Writer] = {".trace.json": _trace, ".json": _json, ".csv": _csv, ".html": _html}


def targets(path: Path) -> dict[Path, Writer]:
    for ending, writer in _WRITERS.items():
        if path.name.lower().endswith(ending):
            return {path: writer}
    return {path / f"profile{ending}": writer for ending, writer in _WRITERS.items()}


def check_writable(path: Path) -> None:
    """Find out now, and not after an hour of play."""
    for target in targets(path):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("r+b") if target.exists() else tempfile.TemporaryFile(dir=target.parent):
                pass
        except OSError as error:
            raise _unwritable(target, error) from None


def write(recording: Recording, path: Path) -> None:
    """Each file replaces an earlier one only when it is whole."""
    check_writable(path)
    for target, writer in targets(path).items():
        partial = target.with_name(f".{target.name}.partial")
        try:
            with partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
                writer(recording, file)
            partial.replace(target)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise _unwritable(target, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"The profile cannot be written to {path} ({error.strerror}). Choose another path.")
