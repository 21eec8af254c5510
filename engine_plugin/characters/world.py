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
        self.being_set_up: set[FactStore | StateStore] = {self.facts, self.state}

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            return condition in self.flags
        return bool(self.callbacks.call(lambda _: bool(condition()), None))

    def is_flagged(self, condition: Condition) -> bool:
        """As `holds`, but runs none of the game's code."""
        return isinstance(condition, str) and condition in self.flags

    def begin_play(self) -> None:
        """Someone takes a turn, so whatever exists by now has been set up."""
        while self.being_set_up:
            self.being_set_up.pop().in_play = True
