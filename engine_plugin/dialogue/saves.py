"""The saved form of a character, and the checks that it passes before anything is changed. Pure."""

from collections.abc import Sequence
from typing import Any

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError

FORMAT = 1

Exchanges = list[tuple[str, str]]


def character(name: str, exchanges: Sequence[tuple[str, str]], facts: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "name": name, "exchanges": [list(pair) for pair in exchanges], "facts": facts}


def read_character(state: object, name: str) -> tuple[Exchanges, object]:
    """The exchanges, and the facts' own saved state."""
    data = _table(state, name=str, exchanges=list, facts=dict)
    if data["name"] != name:
        raise InputError(f"This saved state is {data['name']!r}'s, not {name!r}'s. To rename, change its \"name\".")
    for number, pair in enumerate(data["exchanges"], 1):
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and all(isinstance(text, str) for text in pair)):
            raise _damaged(f"exchange {number} is not a pair of texts")
    fact_changes(data["facts"])
    return [(_text(heard), _text(reply)) for heard, reply in data["exchanges"]], data["facts"]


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
