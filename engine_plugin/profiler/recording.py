"""A finished profile, and its JSON form. docs/profiling.md describes the format."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import numpy.typing as npt

from engine_plugin.core.errors import InputError, unreadable

FORMAT = 1

Columns = dict[str, Any]
"""Arrays of equal length, by name."""

_TABLES = {
    "frames": ("begin_ms", "work_ms", "wait_ms", "callback_ms", "preempted_ms", "gl_ms", "target_ms", "jobs"),
    "slices": ("begin_ms", "length_ms", "worker", "kind"),
    "collections": ("begin_ms", "length_ms"),
    "memory": ("at_ms", "game_mb", "workers_mb"),
    "nodes": ("begin_ms", "length_ms", "site", "name"),
}
_TEXT_COLUMNS = ("worker", "kind", "site", "name")


class RecordedWork(TypedDict):
    """Its times count from the turn's start, so what ran ahead begins before 0."""

    name: str
    begin_ms: float
    length_ms: float
    used: bool


class RecordedTurn(TypedDict):
    npc: str
    heard: str
    reply: str
    start_ms: float
    timings: dict[str, float]
    work: NotRequired[list[RecordedWork]]


class VramChange(TypedDict):
    """An `Allocation`, and the totals after it, which stay right when older changes are dropped."""

    at_ms: float
    event: str
    owner: str
    what: str
    device: str
    mb: float
    measured: bool
    measured_mb: float
    estimated_mb: float


@dataclass
class Recording:
    """Times are milliseconds since the recording began."""

    settings: dict[str, Any]
    dropped_frames: int
    frames: Columns
    slices: Columns
    collections: Columns
    memory: Columns
    nodes: Columns
    turns: list[RecordedTurn]
    vram: list[VramChange] = field(default_factory=list)

    def __post_init__(self) -> None:
        for table, names in _TABLES.items():
            given = getattr(self, table)
            columns = {name: np.array(given[name], str if name in _TEXT_COLUMNS else float) for name in names}
            if {column.shape for column in columns.values()} != {(len(given[names[0]]),)}:
                raise ValueError(f"the columns of {table} differ in length")
            setattr(self, table, columns)


def plain(column: npt.NDArray[Any]) -> list[Any]:
    """For JSON and CSV: to the microsecond, with None for what was not measured."""
    if column.dtype.kind != "f":
        return list(column.tolist())
    return [None if value != value else value for value in column.round(3).tolist()]


def rows(table: Columns) -> Iterator[dict[str, Any]]:
    return (dict(zip(table, row, strict=True)) for row in zip(*map(plain, table.values()), strict=True))


def load(path: Path) -> Recording:
    """Read a .json recording, or the one in a profile's folder."""
    import msgspec  # A game that only records has no need of it.

    file = path / "profile.json" if path.is_dir() else path
    try:
        data = json.loads(file.read_bytes())
        if data["format"] <= FORMAT:
            return msgspec.convert(data, Recording)
    except OSError as error:
        raise InputError(unreadable("profile", file, error)) from None
    except (msgspec.ValidationError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged or is not a recording ({type(error).__name__}: {error}). "
            "Give a profile's folder or its .json file, not the .trace.json, .csv or .html."
        ) from None
    raise InputError(f"The profile {file} is from a newer release. Upgrade engine-plugin.")
