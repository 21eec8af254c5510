"""What the test has told the characters to do and say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.core.errors import Error, InputError
from engine_plugin.core.mentions import words

FILLER = "I see."


@dataclass(frozen=True)
class ScriptEntry:
    reply: str | None = None
    action: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    error: Error | None = None
    answer: str | None = None


class Script:
    def __init__(self) -> None:
        self.mistakes: list[InputError] = []
        """In the script itself. They would only fail a turn, and are to fail the test."""
        self._entries: dict[tuple[str | None, str], ScriptEntry] = {}

    def add(self, name: str | None, line: str, entry: ScriptEntry) -> None:
        self._entries[name, _key(line)] = entry

    def find(self, name: str | None, line: str) -> ScriptEntry:
        return self._entries.get((name, _key(line))) or self._entries.get((None, _key(line)), ScriptEntry())


def _key(line: str) -> str:
    return " ".join(words(line)) or line.strip()
