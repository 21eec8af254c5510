"""The saved forms of facts, a character and a world, and the checks that they pass before anything is changed. Pure.

Secrets are bytes, which JSON holds as base64, so that a glance at a save spoils nothing.
"""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.records import Text, convert_saved
from engine_plugin.core.situation import Argument

FORMAT = 2

_T = TypeVar("_T")
_Format = Annotated[int, Meta(ge=1, le=FORMAT, description=f"at most {FORMAT} (or else upgrade engine-plugin)")]
_Index = Annotated[int, Meta(ge=0)]


class SavedLore(Struct):
    file: str
    facts: dict[Text, Text]


class SavedSecret(Struct):
    key: bytes
    text: bytes
    when: str | bool
    """A flag, or what its function gave at the time."""
    set_up: bool


class SavedFacts(Struct, omit_defaults=True):
    format: _Format
    set: dict[Text, Text]
    removed: list[Text]
    lore: list[SavedLore] = []
    secrets: list[SavedSecret] = []
    removed_secrets: list[bytes] = []
    freed: list[str] = []
    """Those of `set` that were secrets."""

    def __post_init__(self) -> None:
        count = len(self.set) + len(self.secrets) + sum(len(one.facts) for one in self.lore)
        limits.FACTS.check("The saved state", count)


class SavedValues(Struct):
    set: dict[Text, Any]
    removed: list[Text]

    def __post_init__(self) -> None:
        limits.STATE_VALUES.check("The saved state", len(self.set))
        self.set = checks.json_object("The saved state", self.set)


class SavedProposal(Struct, omit_defaults=True):
    name: str
    arguments: dict[str, Argument]
    confidence: Annotated[float, Meta(ge=0, le=1)] = 1.0


class SavedCall(Struct):
    name: str
    arguments: dict[str, Argument]
    exchange: _Index
    result: str


class SavedQuestion(Struct):
    text: Text
    choices: Annotated[list[Text], Meta(min_length=1, max_length=limits.ANSWERS.most)]
    number: int = 0
    asker: str = ""


class SavedCharacter(Struct, omit_defaults=True):
    format: _Format
    name: str
    exchanges: list[tuple[str, str]]
    facts: SavedFacts
    calls: list[SavedCall] = []
    noticed: list[tuple[_Index, str]] = []
    """Each with the index of the exchange that came next."""
    notes: list[str] = []
    summarised: _Index = 0
    state: SavedValues | None = None
    persona: str | None = None
    manner: str | None = None
    private: bytes | None = None
    improvises: bool | None = None
    deleted_actions: list[str] = []
    asked: list[SavedProposal] = []
    later: list[SavedProposal] = []
    question: SavedQuestion | None = None

    def __post_init__(self) -> None:
        for number, call in enumerate(self.calls, 1):
            if call.exchange >= len(self.exchanges):
                raise InputError(f"Its call {number} belongs to an exchange that is not there.")


class SavedWorld(Struct):
    format: _Format
    characters: dict[str, Any]
    facts: SavedFacts
    state: SavedValues
    flags: list[str]


def plain(saved: Struct) -> dict[str, Any]:
    """With lists for tuples, so that it equals itself once it has been through a file."""
    return dict(msgspec.json.decode(msgspec.json.encode(saved)))


def read(what: str, state: object, kind: type[_T]) -> _T:
    saved = convert_saved(what, state, kind, FORMAT)
    try:
        msgspec.json.encode(saved)
    except UnicodeError:  # No tokenizer would take it.
        raise InputError(f"{what} holds text that is not valid Unicode. Nothing was changed.") from None
    return saved


def read_character(state: object, name: str) -> SavedCharacter:
    saved = read("The saved character", state, SavedCharacter)
    if saved.name != name:
        raise InputError(f"This saved state is {saved.name!r}'s, not {name!r}'s. To rename, change its \"name\".")
    return saved


def revealed(hidden: bytes) -> str:
    return hidden.decode(errors="replace")
