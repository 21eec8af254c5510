"""Keeps a thought that has no opening tag out of a character's reply. Pure.

Only its closing tag shows what it was, so a model's first reply is held back for a moment, to learn its habit.
"""

import re
from dataclasses import dataclass

from engine_plugin.core import thoughts

FIRST_LOOK_S = 1.0

_CLOSING = re.compile(thoughts.CLOSING.pattern.removesuffix("$"))
_OPENING = re.compile(thoughts.OPENING.pattern.removesuffix("$"))


@dataclass
class ThinkingHabit:
    untagged: bool | None = None
    """Whether its replies begin in a thought. None until one has been seen."""


class ThoughtStripper:
    def __init__(self, habit: ThinkingHabit) -> None:
        self._habit, self._held = habit, ""
        self.holding = habit.untagged is not False
        self.in_thought = False

    def feed(self, piece: str) -> str:
        if not self.holding:
            return piece
        start, self._held = max(0, len(self._held) - thoughts.LONGEST_TAG), self._held + piece
        self.in_thought = bool(self._habit.untagged or _OPENING.match(self._held.lstrip()))
        if closing := _CLOSING.search(self._held, start):
            self._habit.untagged = not _OPENING.match(self._held.lstrip())
            self._held, self.in_thought = self._held[closing.end() :], False
            return self.release()
        return ""

    def grow_impatient(self) -> str:
        """The first look is over."""
        return "" if self.in_thought or thoughts.ALOUD.search(self._held) else self.release()

    def release(self) -> str:
        held, self._held, self.holding = self._held, "", False
        self._habit.untagged = bool(self._habit.untagged)
        return held
