"""How things stand right now, by name."""

import copy
import enum
import functools
import numbers
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from engine_plugin.characters.parameters import label
from engine_plugin.characters.saves import SavedValues
from engine_plugin.core import checks, limits
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import InputError
from engine_plugin.core.mentions import spoken


class StateStore:
    def __init__(self, callbacks: CallbackQueue) -> None:
        self.values: dict[str, Any] = {}
        self.in_play = False
        """False while the game's set-up code may still be running."""
        self._callbacks = callbacks
        self._start: dict[str, Any] = {}
        """All that set-up gave."""
        self._written: Mapping[str, Any] = {}
        self._removed: set[str] = set()

    def put(self, key: str, value: Any) -> None:
        limits.STATE_VALUES.check("The state", len(self.values) + (key not in self.values))
        self.values[key] = value
        if not self.in_play:
            self._start[key] = value if callable(value) else copy.deepcopy(value)

    def write(self, written: Mapping[str, Any]) -> None:
        """Use these in place of a character file's. A value that the game has changed stays as it is."""
        before, self._written = self._written, written
        for values in self.values, self._start:
            for key in [key for key in {**before, **written} if values.get(key) == before.get(key)]:
                values.pop(key, None)
                values |= {key: copy.deepcopy(written[key])} if key in written else {}

    def read(self) -> dict[str, Any]:
        """It runs the game's functions, and one that raises counts as None."""
        values = list(self.values.items())
        return {key: self._callbacks.call(_as_text(one), None) if callable(one) else one for key, one in values}

    def save(self) -> SavedValues:
        self.in_play = True
        values = {key: checked(key, value) for key, value in self.values.items() if not callable(value)}
        return SavedValues(values, sorted({*self._start, *self._removed} - self.values.keys()))

    def load(self, saved: SavedValues | None) -> None:
        """A function is code, and so stays. With None, go back to how set-up left them."""
        saved = saved or SavedValues({}, [])
        self.in_play, self._removed = True, set(saved.removed)
        start = {key: value if callable(value) else copy.deepcopy(value) for key, value in self._start.items()}
        given = start | {key: value for key, value in self.values.items() if callable(value)}
        self.values = {key: value for key, value in given.items() if key not in self._removed} | saved.set


class StateValues(MutableMapping[str, Any]):
    """`npc.state`, or `ai.state` for what every character sees: a dict that the model is shown with each line.

    A value is text, a number, a bool, a list or dict of those, or a function that is called at each turn. None is not
    shown. A character's own value hides the world's of the same name.
    """

    def __init__(self, store: StateStore) -> None:
        self._store = store

    def __setitem__(self, key: str, value: Any) -> None:
        name = checks.text("A state value's name", key, empty=False)
        self._store.put(name, value if callable(value) else checked(name, value))

    def __getitem__(self, key: str) -> Any:
        return self._store.values[key]

    def __delitem__(self, key: str) -> None:
        del self._store.values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.values)

    def __len__(self) -> int:
        return len(self._store.values)

    def __repr__(self) -> str:
        return repr(self._store.values)


def replace(state: StateValues, values: object) -> None:
    """All are checked before any is changed."""
    if not isinstance(values, Mapping):
        raise InputError(f'state must be a dict, such as {{"mood": "calm"}}, not {type(values).__name__}.')
    trial = StateValues(StateStore(CallbackQueue(lambda _: None)))
    trial.update(values)
    state.clear()
    state.update(trial)


def checked(key: str, value: Any) -> Any:
    """It has to come back from a save as it went in."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = int(value) if isinstance(value, numbers.Integral) else float(value)
    what = f"The state value {key!r}"
    try:
        saved = checks.json_object(what, {"": value})[""]
    except InputError as error:
        raise InputError(f"{error} For anything else, give a function that returns it.") from None
    limits.STATE_CHARACTERS.check(what, len(text := described(saved)))
    if not _has_text_keys(value):
        raise InputError(f"{what} has a dict whose keys are not all str, which a save would change. Make them so.")
    return value if checks.text(what, text) == text else checks.text(what, text)


def described(value: Any) -> str:
    """On one line, as a person would write it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{described(key)} {described(one)}" for key, one in value.items()) or "none"
    if isinstance(value, list | tuple | set | frozenset):
        items = map(described, value)
        return ", ".join(items if isinstance(value, list | tuple) else sorted(items)) or "none"
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return spoken(label(value)) if isinstance(value, enum.Enum) else " ".join(str(value).split())


def _has_text_keys(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(isinstance(key, str) and _has_text_keys(one) for key, one in value.items())
    return not isinstance(value, list | tuple) or all(map(_has_text_keys, value))


def _as_text(function: Callable[[], object]) -> Callable[[object], str | None]:
    @functools.wraps(function)
    def call(_: object) -> str | None:
        if (value := function()) is None:
            return None
        limits.STATE_CHARACTERS.check("What it returned", len(text := described(value)))
        return checks.text("", text)

    return call
