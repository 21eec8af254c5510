"""What a character, or everyone, knows."""

import os
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, KeysView
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from engine_plugin.characters import saves
from engine_plugin.characters.actions import Condition, check_condition
from engine_plugin.characters.lore_files import Note, facts_in, in_parts, read_notes
from engine_plugin.characters.saves import SavedFacts, SavedLore, SavedSecret
from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.log import logger
from engine_plugin.workers.parent.call import ChildCall

_READ_AT_ONCE = 8000  # Characters, which take a few milliseconds.
_LATEST = 32


class Fact(NamedTuple):
    text: str
    when: Condition | None = None


@dataclass
class _PendingLore:
    call: ChildCall
    set_up: SavedLore | None
    added_since: set[str] = field(default_factory=set)
    parts: deque[bytes] | None = None


class FactStore:
    """Facts by key, and where each came from.

    A save has all but the `written` ones, since lore that is read before the first turn may be set-up or may be play.
    A load then prefers the running game's version of what both set up, so that an update reaches old saves.
    """

    def __init__(self, holds: Callable[[Condition], bool], on_new: Callable[[list[str]], None]) -> None:
        self.texts: dict[str, str] = {}
        self.in_play = False
        """False while the game's set-up code may still be running."""
        self.version = 0
        """Changes with the facts."""
        self._holds, self._on_new = holds, on_new
        self._readings: deque[_PendingLore] = deque()
        self._conditions: dict[str, Condition] = {}
        self._written: dict[str, Fact] = {}
        """From `knows` and the character file."""
        self._given: dict[str, Fact] = {}
        """All lore and secrets that the game's code has added."""
        self._start: dict[str, Fact] = {}
        """All that set-up left."""
        self._lore: list[SavedLore] = []
        """The files that set-up read."""
        self._replaced: set[str] = set()
        """Given more than once, or after a removal, so that another game's set-up may have left them otherwise."""
        self._removed: set[str] = set()
        self._were_secret: set[str] = set()
        self._added_in_play: deque[str] = deque(maxlen=_LATEST)

    @property
    def secret_keys(self) -> KeysView[str]:
        return self._conditions.keys()

    def locked(self, is_free: Callable[[Condition], object]) -> list[str]:
        """The keys of those that are secret now."""
        return [key for key, condition in list(self._conditions.items()) if not is_free(condition)]

    def open(self, locked: Iterable[str]) -> dict[str, str]:
        texts = self.texts.copy()
        for key in locked:
            texts.pop(key, None)
        return texts

    def is_news(self, text: str) -> bool:
        """Whether the player may have asked after it before it could be told."""
        return text in self._added_in_play or text in map(self.texts.get, self._conditions)

    def add(self, key: str, fact: Fact) -> None:
        self._check_room(key not in self.texts)
        new = self.texts.get(key) != fact.text and fact.when is None
        self._put(key, fact)
        if new and self.in_play:
            self._added_in_play.append(fact.text)
        for reading in self._readings:
            reading.added_since.add(key)
        if fact.when is not None:
            self._given[key] = fact
            self._were_secret.add(key)
        self._on_new([fact.text] if new else [])

    def read(self, file: str, notes: list[Note]) -> bool:
        """Much lore is cut up in another process. True if `settle` has to be called until it is done."""
        size = sum(len(note.text) for note in notes)
        most = sum(
            1 + sum(map(note.text.count, ("\n", ". ", "! ", "? ", "。"))) - note.text.count("\n\n") for note in notes
        )
        set_up = None if self.in_play else SavedLore(file, {})
        # What may be over the limit is read here, so that the caller gets the refusal.
        if (size <= _READ_AT_ONCE and not self._readings) or most + len(self.texts) > limits.FACTS.most:
            self.settle()
            self._add_lore(facts_in(notes), set_up)
        else:
            call = ChildCall("The process that reads lore", f"{in_parts.__module__}:{in_parts.__name__}", notes)
            self._readings.append(_PendingLore(call, set_up))
        self._lore += filter(None, [set_up])
        return bool(self._readings)

    def settle(self, *, wait: bool = True) -> bool:
        """Take in the lore that is being read, or without `wait` a frame's share. True once there is none left."""
        while self._readings and (wait or self._readings[0].call.done):
            reading = self._readings.popleft()  # It stays out if it has a fault.
            reading.parts = parts = reading.parts or deque(reading.call.result())
            facts = pickle.loads(parts.popleft())
            for key in reading.added_since:
                facts.pop(key, None)
            self._add_lore(facts, reading.set_up)
            if parts:
                self._readings.appendleft(reading)
            if not wait:
                break
        return not self._readings

    def _add_lore(self, new: dict[str, str], set_up: SavedLore | None) -> None:
        for key in self._conditions:
            new.pop(key, None)
        self._check_room(len(new) - len(new.keys() & self.texts.keys()))
        self._replaced |= new.keys() & self._given.keys() | new.keys() & self._written.keys()
        facts = dict(zip(new, map(Fact, new.values()), strict=True))
        self.texts |= new
        self._given |= facts
        self.version += 1
        if set_up:
            self._start |= facts
            set_up.facts |= new
        self._on_new(list(new.values()))

    def remove(self, key: str) -> None:
        del self.texts[key]
        self.version += 1
        self._conditions.pop(key, None)
        if not self.in_play:
            self._start.pop(key, None)

    def write(self, written: dict[str, Fact]) -> None:
        """Use these in place of the written ones. What the game has changed or removed stays so."""
        self.settle()
        self._check_room(len(written.keys() - self.texts.keys()) - len(self._written.keys() - written.keys()))
        before, self._written, now = self._written, written, self._facts()
        for facts in now, self._start:
            for key in [*before, *(key for key in written if key not in before)]:
                if facts.get(key) == before.get(key):
                    facts.pop(key, None)
                    facts |= {key: written[key]} if key in written else {}
        self._use(now)

    def save(self) -> SavedFacts:
        self.settle()
        self.in_play = True
        now = self._facts().items()
        changed = {key: fact for key, fact in now if fact != self._written.get(key) or key in self._given}
        plain = {key: text for key, (text, when) in changed.items() if when is None}
        set_up = {key: plain[key] for key in plain.keys() - self._replaced}
        lore = [
            SavedLore(
                one.file, {key: plain.pop(key) for key, text in one.facts.items() if set_up.pop(key, None) == text}
            )
            for one in self._lore
        ]
        secrets = [self._saved(key, fact) for key, fact in changed.items() if fact.when is not None]
        removed = {*self._written, *self._given, *self._removed} - self.texts.keys()
        hidden = self._were_secret | {key for key, fact in self._written.items() if fact.when is not None}
        gone = [key.encode() for key in sorted(removed & hidden)]
        return SavedFacts(
            saves.FORMAT, plain, sorted(removed - hidden), lore, secrets, gone, sorted(hidden & plain.keys())
        )

    def load(self, saved: SavedFacts | None) -> None:
        """With None, go back to how set-up left them."""
        self.settle()
        self.in_play, self._removed = True, set(saved.removed if saved else ())
        if not saved:
            self._use(self._start)
            return
        self._removed |= (gone := set(map(saves.revealed, saved.removed_secrets)))
        self._were_secret |= gone | {*saved.freed, *(saves.revealed(one.key) for one in saved.secrets)}
        set_up = {key: fact for key, fact in self._start.items() if fact == self._given.get(key)}
        given = self._written | (self._given if saved.format == 1 else set_up)  # The first held no lore or secrets.
        facts = {key: fact for key, fact in given.items() if key not in self._removed}
        read = Counter(one.file for one in self._lore)
        for lore in saved.lore:
            read[lore.file] -= 1
            if read[lore.file] < 0:
                facts |= {key: Fact(text) for key, text in lore.facts.items() if key not in facts}
        # What an update has made secret was not freed by the game that saved it.
        locked = {key for key, fact in facts.items() if fact.when is not None and saved.format > 1} - {*saved.freed}
        facts |= {key: Fact(text) for key, text in saved.set.items() if key not in locked}
        for secret in saved.secrets:
            key = saves.revealed(secret.key)
            if not (secret.set_up and key in set_up and set_up[key].when is not None):
                facts[key] = Fact(saves.revealed(secret.text), self._condition(key, secret))
        self._use(facts)
        self._replaced |= {key for key in self._given if facts.get(key) != self._start.get(key)}

    def _saved(self, key: str, fact: Fact) -> SavedSecret:
        assert fact.when is not None
        set_up = fact == self._start.get(key) and key not in self._replaced
        when = fact.when if isinstance(fact.when, str) else self._holds(fact.when)
        return SavedSecret(key.encode(), fact.text.encode(), when, set_up)

    def _condition(self, key: str, secret: SavedSecret) -> Condition:
        if isinstance(secret.when, str):
            return secret.when
        for known in self._given.get(key), self._start.get(key), self._written.get(key):
            if known and known.when is not None and known.text == saves.revealed(secret.text):
                return known.when
        if not secret.when:
            logger.warning(
                "A saved secret waits for a function that this game has not given, so it stays locked. "
                "Add it again, or use a flag's name as its when=."
            )
        return lambda: secret.when

    def _put(self, key: str, fact: Fact) -> None:
        if key in self._given or key in self._written:
            self._replaced.add(key)
        self.texts[key] = fact.text
        self.version += 1
        self._conditions.pop(key, None)
        if fact.when is not None:
            self._conditions[key] = fact.when
        if not self.in_play:
            self._start[key] = fact

    def _facts(self) -> dict[str, Fact]:
        return {key: Fact(text, self._conditions.get(key)) for key, text in self.texts.items()}

    def _use(self, facts: dict[str, Fact]) -> None:
        new = [text for key, (text, when) in facts.items() if when is None and self.texts.get(key) != text]
        self.texts = {key: fact.text for key, fact in facts.items()}
        self.version += 1
        self._conditions = {key: when for key, (_, when) in facts.items() if when is not None}
        self._on_new(new)

    def _check_room(self, more: int) -> None:
        limits.FACTS.check("What it would then know", len(self.texts) + more)


class Facts:
    """What one character knows (`npc.facts`), or what all of them know (`ai.facts`). Use it on the game's thread.

    A change counts from the player's next line on. `in`, `len` and iteration include secrets. A fact's key is its own
    text unless it was given one.
    """

    def __init__(self, store: FactStore, follow: Callable[[FactStore], None]) -> None:
        self._store, self._follow = store, follow

    def add(self, text: str, *, key: str | None = None, when: Condition | None = None) -> None:
        """Add a fact, or replace the one with this key.

        With `when` it is a secret: no prompt holds it until that function is true, or that name is in `ai.flags`.
        """
        fact = Fact(checks.text("A fact", text, empty=False).strip(), check_condition(when))
        self._store.add(fact.text if key is None else checks.text("key", key, empty=False), fact)

    def remove(self, key: str) -> None:
        """Forget the fact with this key or text. What was already said stays in the history."""
        wanted, texts = checks.text("key", key).strip(), self._texts
        found = [key] if key in texts else [own for own, text in texts.items() if text == wanted]
        if not found:
            raise InputError(f"There is no fact with the key or text {key!r}. Check with `in` first.")
        for own in found:
            self._store.remove(own)

    def read(self, path: str | os.PathLike[str]) -> None:
        """Add a lore file, or a folder of them. Each sentence, list item or table row becomes a fact.

        Long lore is read in the background. Turns and `ai.ready` wait for it, and so does any look at the facts.
        """
        notes = read_notes(path)
        if self._store.read(Path(path).name, notes):
            self._follow(self._store)

    def save(self) -> dict[str, Any]:
        """All that the game has added or removed, as JSON data. `npc.save()` and `ai.save()` include it."""
        return saves.plain(self._store.save())

    def load(self, state: object) -> None:
        """Go back to what `save()` returned. Bad data raises InputError and changes nothing."""
        self._store.load(saves.read("The saved facts", state, SavedFacts))

    def __contains__(self, key: object) -> bool:
        return key in self._texts or key in self._texts.values()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._texts.values()))

    def __len__(self) -> int:
        return len(self._texts)

    @property
    def _texts(self) -> dict[str, str]:
        self._store.settle()
        return self._store.texts
