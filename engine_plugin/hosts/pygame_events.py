"""pygame's events, both ways: a talk key for the characters, and the characters' events for the game."""

import dataclasses
from typing import TYPE_CHECKING

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.events import Event
from engine_plugin.engine import Engine
from engine_plugin.npcs.addressee import EVENTS
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC

if TYPE_CHECKING:
    import pygame

_SPACE = 32
_ENGINE_EVENTS = "progress", "placement", "error"


class PushToTalk:
    """Has a character or group listen while a key is held down, and answer on its release or a loss of focus."""

    def __init__(self, npc: NPC | Group | None, key: int = _SPACE) -> None:
        self.npc = npc if npc is None else addressee(npc)
        """Who listens at the next press. Set it at any time to whoever is near, or to None."""
        self.key = checks.integer("key, such as pygame.K_v,", key, 0)
        """The talk key, such as `pygame.K_v`. It is Space by default."""
        self._listener: NPC | Group | None = None

    def process_event(self, event: "pygame.event.Event") -> bool:
        """Call it with every pygame event. Returns True if it used the event, which the game can then skip."""
        import pygame

        if event.type == pygame.KEYDOWN and event.key == self.key:
            if self.npc and not (self._listener or self.npc.closed):  # With key repeat on, it comes many times.
                self.npc.listen()
                self._listener = self.npc
            return self._listener is not None
        released = event.type == pygame.KEYUP and event.key == self.key
        if self._listener and (released or event.type == pygame.WINDOWFOCUSLOST):
            listener, self._listener = self._listener, None
            listener.stop_listening()
            return released
        return False


def post_events(*sources: NPC | Group | Engine) -> int:
    """Post these characters' and engines' events to pygame's queue, under the new event type that is returned.

    Each has the fields of an `Event`, and `npc`, which is None for an engine's. Posted errors count as handled.
    """
    import pygame

    checked = [source if isinstance(source, Engine) else addressee(source) for source in sources]
    if not sources:
        raise InputError("post_events() needs a character or an engine, as in post_events(brom, mira).")
    event_type: int = pygame.event.custom_type()
    names = [field.name for field in dataclasses.fields(Event)]

    def post(event: Event) -> None:
        npc = event.turn and event.turn.npc
        if pygame.display.get_init():  # The last events come when the engine closes, which may be after pygame.quit().
            pygame.event.post(pygame.event.Event(event_type, {name: getattr(event, name) for name in names}, npc=npc))

    for source in checked:
        for kind in EVENTS if isinstance(source, NPC | Group) else _ENGINE_EVENTS:
            source.on(kind, post)
    return event_type


def addressee(value: object) -> NPC | Group:
    if not isinstance(value, NPC | Group):
        raise InputError(f"Expected a character from ai.npc() or a group from ai.group(), not {type(value).__name__}.")
    return value
