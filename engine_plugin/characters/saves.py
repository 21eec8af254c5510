"""The saved form of a character, and the checks that it passes before anything is changed. Pure."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.records import Text, convert_saved
from engine_plugin.core.situation import Argument, Exchange, Proposal

FORMAT = 1


class _SavedCall(Struct):
    exchange: Annotated[int, Meta(ge=0)]
    name: str
    arguments: dict[str, Argument]
    result: str


class _SavedCharacter(Struct):
    name: str
    exchanges: list[tuple[str, str]]
    facts: dict[str, Any]
    calls: list[_SavedCall] = []

    def __post_init__(self) -> None:
        for number, call in enumerate(self.calls, 1):
            if call.exchange >= len(self.exchanges):
                raise InputError(f"Its call {number} belongs to an exchange that is not there.")


class _SavedFacts(Struct):
    set: dict[Text, Text]
    removed: list[Text]


def character(name: str, history: Sequence[Exchange], facts: dict[str, Any]) -> dict[str, Any]:
    state = {"format": FORMAT, "name": name, "exchanges": [[one.heard, one.reply] for one in history], "facts": facts}
    calls = [
        {"exchange": index, "name": call.name, "arguments": dict(call.arguments), "result": result}
        for index, one in enumerate(history)
        for call, result in one.calls
    ]
    return state | {"calls": calls} if calls else state


def read_character(state: object, name: str) -> tuple[list[Exchange], object]:
    """The history, and the facts' own saved state."""
    saved = convert_saved("The saved character", state, _SavedCharacter, FORMAT)
    if saved.name != name:
        raise InputError(f"This saved state is {saved.name!r}'s, not {name!r}'s. To rename, change its \"name\".")
    fact_changes(saved.facts)
    calls: dict[int, list[tuple[Proposal, str]]] = {}
    for call in saved.calls:
        arguments = {_text(key): _text(one) if isinstance(one, str) else one for key, one in call.arguments.items()}
        calls.setdefault(call.exchange, []).append((Proposal(_text(call.name), arguments), _text(call.result)))
    numbered = enumerate(saved.exchanges)
    history = [Exchange(_text(heard), _text(reply), tuple(calls.get(index, ()))) for index, (heard, reply) in numbered]
    return history, saved.facts


def fact_changes(state: object) -> tuple[dict[str, str], set[str]]:
    saved = convert_saved("The saved facts", state, _SavedFacts, FORMAT)
    limits.FACTS.check("The saved state", len(saved.set))
    return {key: _text(text) for key, text in saved.set.items()}, set(saved.removed)


def _text(value: str) -> str:
    return checks.text("A text in the saved state", value)
