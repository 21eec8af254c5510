"""What every character of an engine shares."""

from collections.abc import Callable

from engine_plugin.characters.actions import Condition
from engine_plugin.characters.facts import FactStore
from engine_plugin.characters.state import StateStore
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.errors import Error


class World:
    def __init__(self, callbacks: CallbackQueue, on_new: Callable[[list[str]], None]) -> None:
        self.callbacks = callbacks
        self.flags: set[str] = set()
        self.facts, self.state = FactStore(self.holds, on_new), StateStore(callbacks)
        self.reading: list[FactStore] = []
        """Those that wait for lore."""
        self._being_set_up: list[FactStore | StateStore] = [self.facts, self.state]

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            return condition in self.flags
        return bool(self.callbacks.call(lambda _: bool(condition()), None))

    def is_flagged(self, condition: Condition) -> bool:
        """As `holds`, but runs none of the game's code."""
        return isinstance(condition, str) and condition in self.flags

    def follow(self, store: FactStore) -> None:
        self.reading.append(store)
        if len(self.reading) == 1:
            self.callbacks.post(self._watch)

    def has_read(self) -> bool:
        """Take in the lore that has arrived. True if no more is to come."""
        for store in self.reading[:]:
            try:
                if store.settle(wait=False):
                    self.reading.remove(store)
            except Error as error:
                self.callbacks.post(self.callbacks.report, error)
        return not self.reading

    def _watch(self) -> None:
        if not self.has_read():
            self.callbacks.post(self._watch)

    def set_up(self, *stores: FactStore | StateStore) -> None:
        """A new character's set-up lasts until the next frame, and the world's as long as its first character's."""
        self._being_set_up += stores
        self.callbacks.post(self._begin_play)

    def _begin_play(self) -> None:
        while self._being_set_up:
            self._being_set_up.pop().in_play = True
