"""What every character of an engine shares."""

from collections.abc import Callable

from engine_plugin.characters.actions import Condition
from engine_plugin.characters.facts import FactStore
from engine_plugin.characters.state import StateStore
from engine_plugin.core.callbacks import CallbackQueue


class World:
    def __init__(self, callbacks: CallbackQueue, on_new: Callable[[list[str]], None]) -> None:
        self.callbacks = callbacks
        self.flags: set[str] = set()
        self.facts, self.state = FactStore(self.holds, on_new), StateStore(callbacks)
        self._being_set_up: list[FactStore | StateStore] = [self.facts, self.state]

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            return condition in self.flags
        return bool(self.callbacks.call(lambda _: bool(condition()), None))

    def is_flagged(self, condition: Condition) -> bool:
        """As `holds`, but runs none of the game's code."""
        return isinstance(condition, str) and condition in self.flags

    def set_up(self, *stores: FactStore | StateStore) -> None:
        """A new character's set-up lasts until the next frame, and the world's as long as its first character's."""
        self._being_set_up += stores
        self.callbacks.post(self._begin_play)

    def _begin_play(self) -> None:
        while self._being_set_up:
            self._being_set_up.pop().in_play = True
