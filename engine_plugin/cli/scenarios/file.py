"""A scenario file. docs/testing.md describes it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from engine_plugin.characters import state
from engine_plugin.core import checks, files, mentions
from engine_plugin.core.errors import InputError
from engine_plugin.core.records import Text, check_format, convert
from engine_plugin.core.text_files import located, parse_toml, read_text

FORMAT = 1

_Texts = Annotated[list[Text] | str, Meta(description="text, or a list of texts")]
_CALL = re.compile(r"([^()]+?)\s*(?:\((.*)\))?", re.DOTALL)
_ARGUMENT = re.compile(r"""\s*(\w+)\s*=\s*("[^"]*"|'[^']*'|[^,=]*?)\s*(?:,|$)""")


class ScenarioStep(Struct, forbid_unknown_fields=True):
    scene: Text | None = None
    to: _Texts = []
    flags: _Texts = []
    clear_flags: _Texts = []
    state: dict[str, Any] = {}
    world: dict[str, Any] = {}
    notice: Text | None = None
    react: bool = False
    save_and_load: bool = False
    say: Text | None = None
    speaker: Text | None = None
    calls: _Texts | None = None
    triggers: _Texts | None = None
    asks: bool | None = None
    says: _Texts = []
    never_says: _Texts = []
    silent: _Texts | bool = False

    def __post_init__(self) -> None:
        for name, value in (self.state | self.world).items():
            state.checked(name, value)
        for call in listed(self.calls):
            read_call(call)
        for phrase in (one for phrases in listed(self.says) + listed(self.never_says) for one in phrases.split("|")):
            if not mentions.words(phrase):
                raise InputError(f"There is no word in {phrase!r} to look for.")
        if self.react and not self.notice:
            raise InputError("react needs a notice to react to.")

    @property
    def expects(self) -> bool:
        exact = self.speaker, self.calls, self.triggers, self.asks
        return any(one is not None for one in exact) or bool(self.says or self.never_says or self.silent)


class _ScenarioKeys(Struct, forbid_unknown_fields=True):
    step: Annotated[list[ScenarioStep], Meta(min_length=1, description="one or more [[step]] sections")]
    format: Annotated[int, Meta(ge=1)] = FORMAT
    characters: _Texts = []
    setup: Annotated[str, Meta(pattern=r"\.py:\w+$", description='a file and a function, like "game.py:setup"')] = ""


@dataclass(frozen=True)
class Scenario:
    path: Path
    characters: list[Path]
    setup: tuple[Path, str] | None
    steps: list[ScenarioStep]


def read_scenario(path: str | os.PathLike[str]) -> Scenario:
    source, file = read_text("scenario file", path), files.absolute(path)
    table = parse_toml(str(file), source)
    with located(file, source, table, _ScenarioKeys):
        check_format(str(file), table, FORMAT)
        keys = convert(str(file), table, _ScenarioKeys)
    if not (keys.characters or keys.setup):
        raise InputError(f'{file} has no one to talk to. Begin it with characters = ["mara.toml"], or with setup.')
    if not any(step.expects for step in keys.step):
        raise InputError(f"{file} expects nothing, and so cannot fail. Give a step says, calls or the like.")
    script, _, function = keys.setup.replace("\\", "/").rpartition(":")
    characters = [file.parent / name.replace("\\", "/") for name in listed(keys.characters)]
    return Scenario(file, characters, (file.parent / script, function) if script else None, keys.step)


def listed(texts: list[str] | str | bool | None) -> list[str]:
    return checks.texts("", texts) if isinstance(texts, list | str) else []


def read_call(text: str) -> tuple[str, dict[str, str]]:
    """ "sell(item=sword, count=2)" as a name and arguments."""
    found = _CALL.fullmatch(text.strip())
    if not found or _ARGUMENT.sub("", found[2] or "").strip():
        raise InputError(f'The call {text!r} cannot be read. Write it like "sell" or "sell(item=sword, count=2)".')
    return found[1], {name: value.strip("\"'") for name, value in _ARGUMENT.findall(found[2] or "")}
