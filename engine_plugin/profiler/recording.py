"""A finished profile, and its JSON form. docs/profiling.md describes the format."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from engine_plugin.core.errors import InputError, unreadable

FORMAT = 1

Columns = dict[str, npt.NDArray[Any]]

_TABLES = {
    "frames": ("begin_ms", "work_ms", "wait_ms", "callback_ms", "preempted_ms", "gl_ms", "target_ms", "jobs"),
    "slices": ("begin_ms", "length_ms", "worker", "kind"),
    "collections": ("begin_ms", "length_ms"),
    "memory": ("at_ms", "game_mb", "workers_mb"),
    "nodes": ("begin_ms", "length_ms", "site", "name"),
}
_TEXT_COLUMNS = ("worker", "kind", "site", "name")
_VRAM_FIELDS: dict[str, type] = {
    **dict.fromkeys(("at_ms", "mb", "measured_mb", "estimated_mb"), float),
    **dict.fromkeys(("event", "owner", "what", "device"), str),
    "measured": bool,
}


@dataclass(frozen=True)
class Recording:
    """Tables are columns of equal length. Times are milliseconds since the recording began."""

    settings: dict[str, Any]
    dropped_frames: int
    frames: Columns
    slices: Columns
    collections: Columns
    memory: Columns
    nodes: Columns
    turns: list[dict[str, Any]]
    vram: list[dict[str, Any]] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        tables = {
            table: {name: plain(getattr(self, table)[name]) for name in names} for table, names in _TABLES.items()
        }
        head = {"format": FORMAT, "settings": self.settings, "dropped_frames": self.dropped_frames}
        return {**head, **tables, "turns": self.turns, "vram": self.vram}


def plain(column: npt.NDArray[Any]) -> list[Any]:
    """For JSON and CSV: to the microsecond, with None for what was not measured."""
    if column.dtype.kind != "f":
        return list(column.tolist())
    return [None if value != value else value for value in column.round(3).tolist()]


def load(path: Path) -> Recording:
    """Read a .json recording, or the one in a profile's folder."""
    file = path / "profile.json" if path.is_dir() else path
    try:
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"The profile {file} is from a newer release. Upgrade engine-plugin.")
        tables = {table: _table(data[table], names) for table, names in _TABLES.items()}
        turns = [_turn(turn) for turn in data["turns"]]
        vram = [{key: kind(row[key]) for key, kind in _VRAM_FIELDS.items()} for row in data.get("vram", [])]
        return Recording(dict(data["settings"]), int(data["dropped_frames"]), turns=turns, vram=vram, **tables)
    except InputError:
        raise
    except OSError as error:
        raise InputError(unreadable("profile", file, error)) from None
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged or is not a recording ({type(error).__name__}: {error}). "
            "Give a profile's folder or its .json file, not the .trace.json, .csv or .html."
        ) from None


def _table(data: dict[str, Any], names: tuple[str, ...]) -> Columns:
    table = {name: np.array(data[name], str if name in _TEXT_COLUMNS else float) for name in names}
    if {column.shape for column in table.values()} != {(len(data[names[0]]),)}:
        raise ValueError("its columns differ in length")
    return table


def _turn(data: dict[str, Any]) -> dict[str, Any]:
    timings = {str(stage): float(at) for stage, at in data["timings"].items()}
    texts = {key: str(data[key]) for key in ("npc", "heard", "reply")}
    return {**texts, "start_ms": float(data["start_ms"]), "timings": timings}
