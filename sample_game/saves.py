"""The save file: versioned JSON."""

import contextlib
import json
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import platformdirs

from sample_game.quest import Quest
from sample_game.world import Player

FORMAT = 2


class SaveError(Exception):
    pass


@dataclass
class Save:
    player: Player
    quest: Quest
    ai: dict[str, Any]
    """From `Engine.save`. Nothing here looks inside it."""


def default_path() -> Path:
    return platformdirs.user_data_path("engine-plugin", appauthor=False) / "village.json"


def write(path: Path, save: Save) -> None:
    """The old save survives a crash or a full disk, as it is replaced only by a whole new one."""
    data = {"format": FORMAT, "player": asdict(save.player), "quest": save.quest.save(), "ai": save.ai}
    text, draft = json.dumps(data, indent=1), path.parent / f"{path.name}.{os.getpid()}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise SaveError(f"{path} could not be written ({error.strerror}). Choose another with --save.") from None


def read(path: Path) -> Save:
    try:
        return _save(json.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise SaveError(f"There is no save at {path}. F5 makes one.") from None
    except OSError as error:
        raise SaveError(f"{path} could not be read ({error.strerror}).") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise SaveError(f"{path} is not a usable save: {error}.") from None


def _save(data: object) -> Save:
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise ValueError("it has no format number")
    if not 1 <= data["format"] <= FORMAT:
        raise ValueError(f"its format is {data['format']}, and this version of the game reads up to {FORMAT}")
    player, ai = data.get("player"), data.get("ai")
    if data["format"] == 1:  # It held the characters alone.
        nothing: dict[str, Any] = {"set": {}, "removed": []}
        ai = {"format": 2, "characters": data.get("characters"), "facts": {"format": 1, **nothing}}
        ai |= {"state": nothing, "flags": []}
    if not isinstance(player, dict) or player.keys() != {"x", "z", "yaw"}:
        raise ValueError("the player must have x, z and yaw")
    if not all(type(value) in (int, float) and math.isfinite(value) for value in player.values()):
        raise ValueError("the player's place must be finite numbers")
    if not isinstance(ai, dict):
        raise ValueError("it has no characters")
    return Save(Player(**player), Quest.load(data.get("quest")), ai)
