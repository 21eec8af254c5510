"""What a character has heard, said and noticed. Pure."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable

from engine_plugin.core.situation import Exchange

RECALLED = 2000
"""So many exchanges are searched, and so many events and notes are kept."""

KEPT = 20_000
"""Past so many exchanges, the oldest go. Their notes stay."""

_DROPPED_AT_ONCE = 200
_SHOWN_EVENTS = 4


class NpcMemory:
    def __init__(self, on_new: Callable[[list[str]], None]) -> None:
        self.history: list[Exchange] = []
        self.events: deque[tuple[int, str]] = deque(maxlen=RECALLED)
        """What it noticed or overheard, each with the index of the exchange that came next."""
        self.notes: deque[str] = deque(maxlen=RECALLED)
        """Of promises."""
        self.summarised = 0
        """How many exchanges the notes cover."""
        self._on_new = on_new

    def remember(self, exchange: Exchange) -> None:
        self.history.append(exchange)
        self._on_new(said([exchange]))

    def trim(self) -> int:
        """Returns how many of the oldest exchanges have gone, which moves the others' indices."""
        if len(self.history) <= KEPT:
            return 0
        gone = len(self.history) - KEPT + _DROPPED_AT_ONCE
        del self.history[:gone]
        self.events = deque(((max(0, index - gone), text) for index, text in self.events), RECALLED)
        self.summarised = max(0, self.summarised - gone)
        return gone

    def notice(self, text: str) -> None:
        event = len(self.history), text
        if not self.events or self.events[-1] != event:  # A game may well report it in every frame.
            self.events.append(event)
            self._on_new([text])

    def note(self, notes: list[str], summarised: int) -> None:
        self.notes += (new := [note for note in notes if note not in self.notes])
        self.summarised = summarised
        self._on_new(new)

    def restore(
        self, history: list[Exchange], events: Iterable[tuple[int, str]], notes: Iterable[str], summarised: int
    ) -> None:
        self.history, self.summarised = history, min(summarised, len(history))
        self.events = deque(((min(index, len(history)), text) for index, text in events), RECALLED)
        self.notes = deque(notes, RECALLED)
        self._on_new(self.texts())

    def events_from(self, first: int) -> dict[int, list[str]]:
        """The last few before each exchange, from that of index `first` to the one to come."""
        found: dict[int, list[str]] = {}
        for index, text in itertools.takewhile(lambda event: event[0] >= first, reversed(self.events)):
            if len(texts := found.setdefault(index, [])) < _SHOWN_EVENTS:
                texts.insert(0, text)
        return found

    def happenings(self) -> list[str]:
        return [text for _, text in self.events]

    def texts(self) -> list[str]:
        return [*said(self.history[-RECALLED:]), *self.happenings(), *self.notes]


def said(exchanges: Iterable[Exchange]) -> list[str]:
    return [text for exchange in exchanges for text in (exchange.heard, exchange.reply) if text]
