"""A reply that may be started before it is known to be wanted."""

from collections.abc import Callable

from engine_plugin.core.results import Result
from engine_plugin.dialogue.mind import Mind


class Draft:
    """Holds its results back until it is adopted. One that is never adopted leaves no trace."""

    def __init__(self, mind: Mind, heard: str) -> None:
        self.heard = heard
        self._early: list[Result] = []
        self._receive: Callable[[Result], None] = self._early.append
        self._job = mind.answer(heard, lambda result: self._receive(result))

    def adopt(self, receive: Callable[[Result], None]) -> None:
        self._receive = receive
        for result in self._early:
            receive(result)

    def cancel(self) -> None:
        self._job.cancel()
