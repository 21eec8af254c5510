"""Who a character is, as given in code or in a character file. docs/characters.md describes the file."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from engine_plugin.characters.lore import passages
from engine_plugin.core import checks, files, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import LANGUAGES
from engine_plugin.core.records import RecordError, check_format, convert, fault_at
from engine_plugin.core.text_files import parse_toml, read_text

FORMAT = 1

_T = TypeVar("_T")
_KEY_SHOWN = 80
_MOST = limits.TEXT_CHARACTERS.most
_Text = Annotated[str, Meta(pattern=r"\S", max_length=_MOST, description=f"text, of 1 to {_MOST:,} characters")]


@dataclass(frozen=True)
class Character:
    name: str
    persona: str
    knows: list[str] = field(default_factory=list)
    lore: dict[str, str] = field(default_factory=dict)
    """The facts in its lore files, by key."""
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

    @property
    def facts(self) -> dict[str, str]:
        """All that it knows at the start, by key, but for secrets."""
        return {text: text for text in map(str.strip, self.knows) if text} | self.lore


class _Secret(Struct, forbid_unknown_fields=True):
    text: _Text
    when: _Text


class _Example(Struct, forbid_unknown_fields=True):
    player: _Text
    reply: _Text


class _CharacterKeys(Struct, forbid_unknown_fields=True):
    name: _Text
    persona: _Text
    format: Annotated[int, Meta(ge=1)] = FORMAT
    knows: list[str] | str = []
    lore: list[str] | str = []
    voice: _Text | None = None
    language: _Text | None = None
    speed: Annotated[float, Meta(ge=0.25, le=4)] = 1.0
    improvises: Annotated[bool, Meta(description="true or false, without quotes")] = False
    terms: list[str] | str = []
    secrets: Annotated[list[_Secret], Meta(description="[[secrets]] sections, each with text and when")] = []
    examples: Annotated[list[_Example], Meta(description="[[examples]] sections, each with player and reply")] = []
    actions: Annotated[dict[str, Any], Meta(description='an [actions] section, with lines like sell = ["Buy"]')] = {}


def read_character(path: str | os.PathLike[str]) -> Character:
    """A fault is an InputError that gives its line and key."""
    source, file = read_text("character file", path), files.absolute(path)
    table = parse_toml(str(file), source)
    try:
        check_format(str(file), table, FORMAT)
        return _character(convert(str(file), table, _CharacterKeys), file.parent)
    except RecordError as error:
        key = [step for step in error.path if isinstance(step, str)][-1][:_KEY_SHOWN]
        misplaced = len(error.path) > 2 and key in _CharacterKeys.__struct_fields__
        order = " Keys for the character go above the first [section]." if misplaced else ""
        line = _line(source.split("\n"), table, error.path)
        raise InputError(f"{file}, line {line}, key {key!r}: {error.problem}{order}") from None


def _character(keys: _CharacterKeys, folder: Path) -> Character:
    voice = keys.voice and keys.voice.strip()
    if voice and re.search(r"\.onnx$|[/\\]", voice, re.IGNORECASE):
        voice = str(_checked("voice", _beside, folder, voice))
    return Character(
        name=keys.name.strip(),
        persona=keys.persona.strip(),
        knows=_checked("knows", checks.texts, "knows", keys.knows),
        lore=_checked("lore", _lore, folder, keys.lore),
        voice=voice,
        language=keys.language and _checked("language", checks.choice, "language", keys.language, LANGUAGES),
        speed=keys.speed,
        improvises=keys.improvises,
        terms=_checked("terms", checks.texts, "terms", keys.terms),
        secrets=[(one.text.strip(), one.when.strip()) for one in keys.secrets],
        examples=[(one.player.strip(), one.reply.strip()) for one in keys.examples],
        actions={name: _checked(("actions", name), checks.texts, name, said) for name, said in keys.actions.items()},
    )


def _checked(key: str | tuple[str, ...], check: Callable[..., _T], *arguments: object) -> _T:
    """Call `check`, and blame `key` for its fault."""
    try:
        return check(*arguments)
    except InputError as error:
        raise fault_at("", [key] if isinstance(key, str) else key, str(error)) from None


def _lore(folder: Path, names: list[str] | str) -> dict[str, str]:
    """A character from a stranger must not be able to read the player's files, and tell them to a cloud model."""
    home, facts = Path(os.path.realpath(folder)), dict[str, str]()
    for name in dict.fromkeys(checks.texts("lore", names)):
        file = _beside(folder, name)
        if not Path(os.path.realpath(file)).is_relative_to(home):
            raise InputError(f"{name!r} is outside {home}. Move it there, or have the game call facts.read().")
        facts |= passages(read_text("lore file", file))
        limits.FACTS.check("The lore", len(facts))
    return facts


def _beside(folder: Path, name: str) -> Path:
    # Windows signs in to any server that a path names, at the first look.
    if re.search(r"^[/\\]{2}|\0", name):
        raise InputError(f"{name!r} is not a path on this computer. Give it from this file's folder.")
    return folder / name.replace("\\", "/")


def _line(lines: list[str], part: Any, path: Sequence[str | int]) -> int:
    """Where a key is written, as tomllib keeps no places. For a key that is missing, where its section begins."""
    found = [0]
    for step in path:
        if isinstance(step, int):
            found = found[step:] or found
        elif step in part:
            key = re.compile(rf"""(^\s*+\[*+|[{{,])\s*+["']?{re.escape(step[:_KEY_SHOWN])}["']?\s*+[=\].]""")
            found = [index for index in range(found[0], len(lines)) if key.search(lines[index])] or found
        else:
            break
        part = part[step]
    return found[0] + 1
