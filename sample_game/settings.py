"""The settings panel's logic: a column of rows, and beside it the choices of the selected row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Choice:
    value: Any
    label: str
    note: str = ""
    unavailable: str = ""
    """Why it cannot be picked, if it cannot."""


@dataclass(frozen=True)
class Row:
    label: str
    choices: Callable[[], Sequence[Choice]]
    """Called in every frame that shows the panel, as is `get`, so neither may block."""
    get: Callable[[], Any]
    set: Callable[[Any], object]

    @property
    def current(self) -> str:
        value = self.get()
        return next((choice.label for choice in self.choices() if choice.value == value), str(value))


class Panel:
    """Moving over a choice never applies it, since one may start a download."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.open = False
        self.row = 0
        self.choice: int | None = None
        """None while the cursor is in the column of rows."""

    @property
    def choices(self) -> Sequence[Choice]:
        return self.rows[self.row].choices()

    def move(self, step: int) -> None:
        if self.choice is None:
            self.row = (self.row + step) % len(self.rows)
        else:
            self.choice = (self.choice + step) % max(1, len(self.choices))

    def select(self, row: int) -> None:
        self.row, self.choice = row, None

    def enter(self) -> None:
        """Go to the row's choices, or pick the one under the cursor."""
        if self.choice is None:
            value = self.rows[self.row].get()
            self.choice = next((index for index, choice in enumerate(self.choices) if choice.value == value), 0)
        else:
            self.pick(self.choice)

    def pick(self, index: int) -> None:
        row, choices = self.rows[self.row], self.choices
        if index < len(choices):  # The list of microphones can shrink under the cursor.
            self.choice, choice = index, choices[index]
            if not choice.unavailable and choice.value != row.get():
                row.set(choice.value)
