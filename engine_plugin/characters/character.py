"""Who a character is, as given in code or in a character file. docs/characters.md describes the file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct

from engine_plugin.characters import state
from engine_plugin.characters.actions import WrittenAction
from engine_plugin.characters.lore_files import facts_in, read_notes
from engine_plugin.core import checks, files, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.languages import LANGUAGES
from engine_plugin.core.records import RecordError, check_format, convert, fault_at
from engine_plugin.core.text_files import located, parse_toml, read_text

FORMAT = 1

_T = TypeVar("_T")
_MOST = limits.TEXT_CHARACTERS.most
_Text = Annotated[str, Meta(pattern=r"\S", max_length=_MOST, description=f"text, of 1 to {_MOST:,} characters")]


@dataclass(frozen=True)
class Character:
    name: str
    persona: str
    knows: list[str] = field(default_factory=list)
    manner: str = ""
    private: str = ""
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
    actions: dict[str, WrittenAction] = field(default_factory=dict)
    """By the name of the game's function."""
    triggers: dict[str, str] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)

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


class _ActionKeys(Struct, forbid_unknown_fields=True):
    examples: list[str] | str = []
    when: _Text | None = None
    confirm: bool | str = False


class _CharacterKeys(Struct, forbid_unknown_fields=True):
    name: _Text
    persona: _Text
    format: Annotated[int, Meta(ge=1)] = FORMAT
    manner: Annotated[str, Meta(max_length=_MOST)] = ""
    private: Annotated[str, Meta(max_length=_MOST)] = ""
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
    triggers: Annotated[dict[str, Any], Meta(description='a [triggers] section, with lines like anger = "..."')] = {}
    state: Annotated[dict[str, Any], Meta(description='a [state] section, with lines like mood = "calm"')] = {}


def read_character(path: str | os.PathLike[str]) -> Character:
    """A fault is an InputError that gives its line and key."""
    source, file = read_text("character file", path), files.absolute(path)
    table = parse_toml(str(file), source)
    with located(file, source, table, _CharacterKeys):
        check_format(str(file), table, FORMAT)
        return _character(convert(str(file), table, _CharacterKeys), file.parent)


def _character(keys: _CharacterKeys, folder: Path) -> Character:
    voice = keys.voice and keys.voice.strip()
    if voice and re.search(r"\.onnx$|[/\\]", voice, re.IGNORECASE):
        voice = str(_checked("voice", _beside, folder, voice))
    return Character(
        name=keys.name.strip(),
        persona=keys.persona.strip(),
        manner=keys.manner.strip(),
        private=keys.private.strip(),
        knows=_checked("knows", checks.texts, "knows", keys.knows),
        lore=_checked("lore", _lore, folder, keys.lore),
        voice=voice,
        language=keys.language and _checked("language", checks.choice, "language", keys.language, LANGUAGES),
        speed=keys.speed,
        improvises=keys.improvises,
        terms=_checked("terms", checks.texts, "terms", keys.terms),
        secrets=[(one.text.strip(), one.when.strip()) for one in keys.secrets],
        examples=[(one.player.strip(), one.reply.strip()) for one in keys.examples],
        actions={name: _action(name, given) for name, given in keys.actions.items()},
        triggers={name: _checked(("triggers", name), _trigger, name, text) for name, text in keys.triggers.items()},
        state=_state(keys.state),
    )


def _action(name: str, given: object) -> WrittenAction:
    if not isinstance(given, dict):
        return WrittenAction(_checked(("actions", name), checks.texts, name, given))
    try:
        keys = convert("", given, _ActionKeys)
    except RecordError as error:
        raise fault_at("", ["actions", name, *error.path], error.problem) from None
    return WrittenAction(checks.texts(name, keys.examples), keys.when and keys.when.strip(), keys.confirm)


def _trigger(name: str, text: object) -> str:
    _check_place(name)
    return " ".join(checks.text(name, text, empty=False).split())


def _state(values: dict[str, Any]) -> dict[str, Any]:
    _checked("state", limits.STATE_VALUES.check, "It", len(values))
    for name in values:
        _checked(("state", name), _check_place, name)
        _checked(("state", name), state.checked, name, values[name])
    return values


def _check_place(name: str) -> None:
    """Written at the end of the file, `private = ...` would otherwise become state that the character tells."""
    if name in _CharacterKeys.__struct_fields__:
        raise InputError("It is a key for the character. Move it above the first [section], or rename it.")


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
        facts |= facts_in(read_notes(file, home))
        limits.FACTS.check("The lore", len(facts))
    return facts


def _beside(folder: Path, name: str) -> Path:
    # Windows signs in to any server that a path names, at the first look.
    if re.search(r"^[/\\]{2}|\0", name):
        raise InputError(f"{name!r} is not a path on this computer. Give it from this file's folder.")
    return folder / name.replace("\\", "/")
