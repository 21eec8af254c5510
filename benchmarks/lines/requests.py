"""CLINC150's lines: requests that no character here can serve, small talk, and ways to say yes and no."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from benchmarks.lines.cases import SMALL_TALK, UNRELATED, Action, Case, Role, part_of
from benchmarks.lines.coffee import BARISTA

SMITH = Role(
    "Brom",
    "A gruff blacksmith in the village of Emberwick.",
    [
        Action(
            "sell",
            "Sell the player an item.",
            ["I'd like to buy a sword", "give me some arrows"],
            {"item": Literal["sword", "shield", "arrow", "helmet"], "count": int},
            {"count": 1},
        ),
        Action("repair", "Repair the player's gear.", ["can you fix this", "my armour needs mending"]),
        Action("lock_door", "Lock the door of the smithy.", ["lock the door"]),
        Action("send_letter", "Send a letter to someone.", ["write to {recipient} for me"], {"recipient": str}),
    ],
    ["A sword costs 40 gold.", "A shield costs 25 gold.", "The mine is north of the village."],
)

_SMALL_TALK = {
    "greeting", "goodbye", "thank_you", "what_are_your_hobbies", "what_is_your_name", "where_are_you_from",
    "do_you_have_pets", "meaning_of_life", "tell_joke", "who_do_you_work_for",
}  # fmt: skip
# These could be meant for one of the characters' actions.
_RELATED = {"order", "text", "smart_home", "schedule_maintenance", "yes", "no", "maybe"}


def cases(folder: Path, part: str) -> Iterator[Case]:
    for number, (line, intent) in enumerate(labelled(folder, part)):
        if intent not in _RELATED:
            yield Case(SMALL_TALK if intent in _SMALL_TALK else UNRELATED, (BARISTA, SMITH)[number % 2], line)


def answers(folder: Path, part: str) -> dict[bool, list[str]]:
    lines = labelled(folder, part)
    return {yes: [line for line, intent in lines if intent == ("yes" if yes else "no")] for yes in (True, False)}


def labelled(folder: Path, part: str) -> list[tuple[str, str]]:
    sets = json.loads((folder / "requests.json").read_bytes())
    return [(line, intent) for lines in sets.values() for line, intent in lines if part_of(line) == part]
