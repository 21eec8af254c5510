"""Who a character is, as given in code or in a character file. docs/characters.md describes the file."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine_plugin.characters.facts import passages
from engine_plugin.core import checks, files, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import LANGUAGES
from engine_plugin.core.text_files import parse_toml, read_text

FORMAT = 1

_KEY_SHOWN = 80


@dataclass(frozen=True)
class Character:
    name: str
    persona: str
    knows: list[str] = field(default_factory=list)
    voice: str | None = None
    language: str | None = None
    speed: float = 1.0
    improvises: bool = False
    terms: list[str] = field(default_factory=list)
    secrets: list[tuple[str, str]] = field(default_factory=list)
    """Each fact, and the flag that frees it."""
    examples: list[tuple[str, str]] = field(default_factory=list)
    actions: dict[str, list[str]] = field(default_factory=dict)
    """More example phrases, by the name of the game's function."""


def read_character(path: str | os.PathLike[str]) -> Character:
    source = read_text("character file", path)
    file = files.absolute(path)
    try:
        table = parse_toml(source)
    except InputError as error:
        raise InputError(f"{file}{_syntax(source, str(error))}") from None
    return _CharacterReader(file, source).character(table)


def _syntax(source: str, message: str) -> str:
    found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", message)
    lines = source.rstrip().split("\n")
    number = min(int(found[2]), len(lines)) if found else len(lines)
    keys = re.findall(r"^[ \t]*+([\w-]++)[ \t]*+=", "\n".join(lines[:number]), re.MULTILINE)
    hint = 'Text goes in straight "quotes", and a list\'s items are separated by commas.'
    key = f", key {keys[-1]!r}" if keys else ""
    return f", line {number}{key}: this is not valid TOML ({found[1] if found else message}). {hint}"


class _CharacterReader:
    def __init__(self, file: Path, source: str) -> None:
        self._file, self._lines = file, source.split("\n")

    def character(self, table: dict[str, Any]) -> Character:
        self._fields({"format": table.get("format", FORMAT)}, {"format": _format}, ())
        readers: dict[str, Callable[[str, Any], Any]] = {
            "format": _format,
            "name": _text,
            "persona": _text,
            "knows": checks.texts,
            "lore": self._lore,
            "voice": self._voice,
            "language": lambda key, value: checks.choice(key, value, LANGUAGES),
            "speed": lambda key, value: checks.number(key, value, 0.25, 4),
            "improvises": _switch,
            "terms": checks.texts,
            "secrets": lambda key, value: self._pairs(key, value, "text", "when"),
            "examples": lambda key, value: self._pairs(key, value, "player", "reply"),
            "actions": self._actions,
        }
        fields = self._fields(table, readers, ("name", "persona"))
        fields.pop("format", None)
        fields["knows"] = [*fields.get("knows", ()), *fields.pop("lore", ())]
        return Character(**fields)

    def _fields(
        self, table: dict[str, Any], readers: dict[str, Any], required: tuple[str, ...], start: int = 0
    ) -> dict[str, Any]:
        fields = {}
        for key, value in table.items():
            try:
                fields[key] = readers[checks.choice("key", key, readers)](key, value)
            except _Located:
                raise
            except InputError as error:
                order = " Keys for the character go above the first [section]." if start and key not in readers else ""
                raise self._error(self._find(key, start), key, f"{error}{order}") from None
        for key in required:
            if key not in table:
                raise self._error(start, key, f'It is missing. Add a line: {key} = "..."')
        return fields

    def _pairs(self, key: str, value: object, *keys: str) -> list[tuple[str, ...]]:
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise InputError(f"Write each as a [[{key}]] section, with {' and '.join(keys)}.")
        pairs, start, headers = [], 0, self._lines_with(key, 0)
        for item in value:
            start = next(headers, start)
            fields = self._fields(item, dict.fromkeys(keys, _text), keys, start)
            pairs.append(tuple(fields[one] for one in keys))
        return pairs

    def _actions(self, key: str, value: object) -> dict[str, list[str]]:
        if not isinstance(value, dict):
            raise InputError('Write it as an [actions] section, with lines like: sell = ["I will buy that"]')
        return self._fields(value, dict.fromkeys(value, checks.texts), (), self._find(key, 0))

    def _lore(self, key: str, value: object) -> list[str]:
        """A character from a stranger must not be able to read the player's files, and tell them to a cloud model."""
        folder, facts = Path(os.path.realpath(self._file.parent)), list[str]()
        for name in dict.fromkeys(checks.texts(key, value)):
            file = self._beside(name)
            if not Path(os.path.realpath(file)).is_relative_to(folder):
                raise InputError(f"{name!r} is outside {folder}. Move it there, or have the game call facts.read().")
            for fact in passages(read_text("lore file", file)):
                facts.append(fact)
                limits.FACTS.check("The lore", len(facts))
        return facts

    def _voice(self, key: str, value: object) -> str:
        name = _text(key, value)
        is_path = name.lower().endswith(".onnx") or "/" in name or "\\" in name
        return str(self._beside(name)) if is_path else name

    def _beside(self, name: str) -> Path:
        # Windows signs in to any server that a path names, at the first look.
        if re.search(r"^[/\\]{2}|\0", name):
            raise InputError(f"{name!r} is not a path on this computer. Give it from this file's folder.")
        return self._file.parent / name.replace("\\", "/")

    def _find(self, key: str, start: int) -> int:
        return next(self._lines_with(key, start), start)

    def _lines_with(self, key: str, start: int) -> Iterator[int]:
        pattern = re.compile(rf"""(^\s*+\[*+|[{{,])\s*+["']?{re.escape(key[:_KEY_SHOWN])}["']?\s*+[=\].]""")
        return (index for index in range(start, len(self._lines)) if pattern.search(self._lines[index]))

    def _error(self, index: int, key: str, message: str) -> InputError:
        return _Located(f"{self._file}, line {index + 1}, key {key[:_KEY_SHOWN]!r}: {message}")


class _Located(InputError):
    """Already says where it is."""


def _text(key: str, value: object) -> str:
    return checks.text(key, value, empty=False).strip()


def _switch(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, without quotes, not {checks.shown(value)}.")
    return value


def _format(key: str, value: object) -> int:
    if (version := checks.integer(key, value, 1)) > FORMAT:
        raise InputError(f"Format {version} is from a newer release. Upgrade engine-plugin.")
    return version
