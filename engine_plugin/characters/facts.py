"""What a character, or everyone, knows."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from engine_plugin.characters import saves
from engine_plugin.characters.actions import Condition, check_condition
from engine_plugin.characters.lore import passages
from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.text_files import read_text


class Facts:
    """What one character knows (`npc.facts`), or what all of them know (`ai.facts`). Use it on the game's thread.

    A change counts from the player's next line on. `in`, `len` and iteration include secrets. A fact's key is its own
    text unless it was given one.
    """

    def __init__(
        self, written: Mapping[str, str] | None = None, on_new: Callable[[list[str]], None] = lambda _: None
    ) -> None:
        self._texts: dict[str, str] = {}
        self._conditions: dict[str, Condition] = {}
        self._written: dict[str, tuple[str, Condition | None]] = {}
        """What the game's code and files give at every start. A save holds only how the facts differ from it."""
        self._on_new = on_new
        self._write(written or {})

    def add(self, text: str, *, key: str | None = None, when: Condition | None = None) -> None:
        """Add a fact, or replace the one with this key.

        With `when` it is a secret: no prompt holds it until that function is true, or that name is in `ai.flags`.
        """
        text = checks.text("A fact", text, empty=False).strip()
        check_condition(when)
        key = text if key is None else checks.text("key", key, empty=False)
        self._check_room(key not in self._texts)
        new, self._texts[key] = self._texts.get(key) != text, text
        if when is None:
            self._conditions.pop(key, None)
            self._on_new([text] if new else [])
        else:
            self._conditions[key], self._written[key] = when, (text, when)

    def remove(self, key: str) -> None:
        """Forget the fact with this key or text. What was already said stays in the history."""
        wanted = checks.text("key", key).strip()
        found = [key] if key in self._texts else [own for own, text in self._texts.items() if text == wanted]
        if not found:
            raise InputError(f"There is no fact with the key or text {key!r}. Check with `in` first.")
        for own in found:
            del self._texts[own]
            self._conditions.pop(own, None)

    def read(self, path: str | os.PathLike[str]) -> None:
        """Add a lore file: plain text or Markdown, in which each sentence, list item or table row becomes a fact."""
        self._write(passages(read_text("lore file", path)))

    def save(self) -> dict[str, Any]:
        """The changes since the start, as JSON data. `npc.save()` includes the character's own."""
        now = self._texts.items()
        changed = {key: text for key, text in now if (text, self._conditions.get(key)) != self._written.get(key)}
        return {
            "format": saves.FORMAT,
            "set": changed,
            "removed": [key for key in self._written if key not in self._texts],
        }

    def load(self, state: object) -> None:
        """Go back to what `save()` returned. Bad data raises InputError and changes nothing."""
        changed, removed = saves.fact_changes(state)
        kept = {key: fact for key, fact in self._written.items() if key not in removed}
        self._texts = {key: text for key, (text, _) in kept.items()} | changed
        self._conditions = {key: when for key, (_, when) in kept.items() if when is not None and key not in changed}
        self._on_new(list(changed.values()))

    def __contains__(self, key: object) -> bool:
        return key in self._texts or key in self._texts.values()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._texts.values()))

    def __len__(self) -> int:
        return len(self._texts)

    def _open(self, is_free: Callable[[Condition], object]) -> dict[str, str]:
        """By key, those that are no secret now."""
        texts = self._texts.copy()
        for key, condition in list(self._conditions.items()):
            if not is_free(condition):
                del texts[key]
        return texts

    def _write(self, facts: Mapping[str, str]) -> None:
        new = {key: text for key, text in facts.items() if key not in self._conditions}
        self._check_room(len(new.keys() - self._texts.keys()))
        self._texts |= new
        self._written |= {key: (text, None) for key, text in new.items()}
        self._on_new(list(new.values()))

    def _check_room(self, more: int) -> None:
        limits.FACTS.check("What it would then know", len(self._texts) + more)
