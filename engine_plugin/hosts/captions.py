"""What a dialogue box has to say, and how it fits. Nothing here draws."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from engine_plugin.core.events import Event
from engine_plugin.engine import Engine, runtime_of
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.queue import TurnQueue

_LINGER_S, _READING_S_PER_CHARACTER = 4.0, 0.04


class Caption(NamedTuple):
    role: Literal["player", "npc", "note", "error"]
    text: str


class Captions:
    """Follows the latest turn of any of `npcs`, and keeps it for as long as it takes to read."""

    def __init__(self, ai: Engine, npcs: Iterable[NPC | Group]) -> None:
        given = list(npcs)
        members = [npc for one in given if isinstance(one, Group) for npc in one.npcs]
        self._ai, self._npcs, self._now = ai, tuple(dict.fromkeys([*given, *members])), runtime_of(ai).callbacks.now
        self._queues = [queue_of(one) for one in self._npcs]
        self._shown: Turn | None = None
        self._until = 0.0
        self._progress = ""
        ai.on("progress", self._on_progress)
        for npc in self._npcs:
            for kind in ("heard", "text", "done"):  # A handler for "error" would keep errors from the game's own.
                npc.on(kind, self._on_event)

    @property
    def listening(self) -> bool:
        return any(npc.listening for npc in self._npcs)

    def now(self) -> list[Caption]:
        if self._progress and self._ai.ready:
            self._progress = ""
        typed = [Caption("player", f"> {queue.typing}_") for queue in self._followed() if queue.typing is not None]
        return [*self._turn_captions(), *([Caption("note", self._progress)] if self._progress else []), *typed[:1]]

    def _followed(self) -> list[TurnQueue]:
        return [*self._queues, *(one for queue in self._queues for one in queue.neighbours)]

    def _turn_captions(self) -> list[Caption]:
        if not self._shown or self._shown.done:
            # A line that was typed, or is still being spoken, has had no event yet.
            heads = [queue.runners[0] for queue in self._followed() if queue.runners]
            self._shown = min(heads, key=lambda runner: runner.number).turn if heads else self._shown
        if not (turn := self._shown) or (turn.done and self._now() > self._until):
            return [Caption("note", "Listening...")] if self.listening else []
        captions = [Caption("player", f"You: {turn.heard}")] if turn.heard else []
        if turn.reply:
            captions.append(Caption("npc", f"{turn.npc.name}: {turn.reply.strip()}"))
        if turn.error:
            captions.append(Caption("error", str(turn.error).partition("\n")[0]))
        elif not turn.reply and not turn.done:
            captions.append(Caption("note", "Listening..." if self.listening else "..."))
        elif not captions and not turn.cancelled and "transcript_ms" in turn.timings:
            captions.append(Caption("note", "Nothing was heard."))
        return captions

    def _on_event(self, event: Event) -> None:
        if not (event.turn.cancelled and self._shown and self._shown is not event.turn):
            self._shown = event.turn
            self._until = self._now() + _LINGER_S + _READING_S_PER_CHARACTER * len(event.turn.reply)

    def _on_progress(self, event: Event) -> None:
        self._progress = event.text if event.fraction is None else f"{event.text} {event.fraction:.0%}"


def wrap(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Break between words, or inside one that is too long, as in Chinese. Plain pygame's fonts cannot wrap."""
    rows: list[str] = []
    for word in text.split():
        if rows and fits(joined := f"{rows[-1]} {word}"):
            rows[-1] = joined
        elif fits(word):
            rows.append(word)
        else:
            rows.append(word[0])
            for letter in word[1:]:
                if fits(rows[-1] + letter):
                    rows[-1] += letter
                else:
                    rows.append(letter)
    return rows
