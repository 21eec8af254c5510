"""The saved form of a character, and the checks that it passes before anything is changed. Pure."""

from collections.abc import Sequence
from typing import Any

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import Exchange, Proposal

FORMAT = 1


def character(name: str, history: Sequence[Exchange], facts: dict[str, Any]) -> dict[str, Any]:
    exchanges = [[one.heard, one.reply] for one in history]
    calls = [
        {"exchange": index, "name": call.name, "arguments": dict(call.arguments), "result": result}
        for index, one in enumerate(history)
        for call, result in one.calls
    ]
    return {"format": FORMAT, "name": name, "exchanges": exchanges, "facts": facts} | (
        {"calls": calls} if calls else {}
    )


def read_character(state: object, name: str) -> tuple[list[Exchange], object]:
    """The history, and the facts' own saved state."""
    data = _table(state, name=str, exchanges=list, facts=dict)
    if data["name"] != name:
        raise InputError(f"This saved state is {data['name']!r}'s, not {name!r}'s. To rename, change its \"name\".")
    for number, pair in enumerate(data["exchanges"], 1):
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and all(isinstance(text, str) for text in pair)):
            raise _damaged(f"exchange {number} is not a pair of texts")
    fact_changes(data["facts"])
    calls = _calls(data.get("calls", []), len(data["exchanges"]))
    numbered = enumerate(data["exchanges"])
    history = [Exchange(_text(heard), _text(reply), tuple(calls.get(index, ()))) for index, (heard, reply) in numbered]
    return history, data["facts"]


def _calls(saved: object, exchanges: int) -> dict[int, list[tuple[Proposal, str]]]:
    """By the index of their exchange."""
    calls: dict[int, list[tuple[Proposal, str]]] = {}
    for number, call in enumerate(saved if isinstance(saved, list) else [None], 1):
        match call:
            case {"exchange": int(index), "name": str(name), "arguments": dict(given), "result": str(result)} if (
                0 <= index < exchanges
                and all(isinstance(key, str) and isinstance(one, str | int | float) for key, one in given.items())
            ):
                arguments = {_text(key): _text(one) if isinstance(one, str) else one for key, one in given.items()}
                calls.setdefault(index, []).append((Proposal(_text(name), arguments), _text(result)))
            case _:
                raise _damaged(f"call {number} lacks its exchange, name, arguments or result")
    return calls


def fact_changes(state: object) -> tuple[dict[str, str], set[str]]:
    data = _table(state, set=dict, removed=list)
    limits.FACTS.check("The saved state", len(data["set"]))
    if not all(
        isinstance(text, str) and text.strip() for text in (*data["set"], *data["set"].values(), *data["removed"])
    ):
        raise _damaged("a fact or its key is not text")
    return {key: _text(text) for key, text in data["set"].items()}, set(data["removed"])


def _text(value: str) -> str:
    return checks.text("A text in the saved state", value)


def _table(state: object, **kinds: type) -> dict[str, Any]:
    if not isinstance(state, dict):
        hint = " Parse it with json.loads first." if isinstance(state, str | bytes) else ""
        raise InputError(f"A saved state is the dict that save() returned, not {type(state).__name__}.{hint}")
    version = state.get("format")
    if type(version) is not int or version < 1:
        raise _damaged('it has no "format" number')
    if version > FORMAT:
        raise InputError(
            f"This state was saved in format {checks.shown(version)} by a newer release. Upgrade engine-plugin."
        )
    for key, kind in kinds.items():
        if not isinstance(state.get(key), kind):
            raise _damaged(f'its "{key}" is missing or is not a {kind.__name__}')
    return state


def _damaged(why: str) -> InputError:
    return InputError(f"The saved state is damaged: {why}. Nothing was changed. Load another save.")
