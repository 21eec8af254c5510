"""A typed line, from pygame's events."""

from typing import TYPE_CHECKING

from engine_plugin.core import checks
from engine_plugin.hosts.pygame_events import addressee
from engine_plugin.npcs.addressee import queue_of
from engine_plugin.npcs.group import Group
from engine_plugin.npcs.npc import NPC
from engine_plugin.turn.handle import Turn

if TYPE_CHECKING:
    import pygame

_ENTER = 13
_MOST_CHARACTERS = 600
_REPEAT_MS = 400, 35


class TextInput:
    """`key` opens a line, Enter says it and Escape drops it. With `key=None` a line is always open.

    A `DialogueBox` for the same character or group shows it. Give it each event before `PushToTalk`, which would take
    the spaces.
    """

    def __init__(self, npc: NPC | Group | None, key: int | None = _ENTER) -> None:
        self.key = key if key is None else checks.integer("key, such as pygame.K_t,", key, 0)
        """The key that opens a line. It is Enter by default."""
        self.text = ""
        """What has been typed so far, up to 600 characters."""
        self.turn: Turn | None = None
        """That of the last line."""
        self._npc: NPC | Group | None = None
        self._opened = self._skips_text = False
        self._composing = ""
        self._repeat = 0, 0
        self.npc = npc

    @property
    def npc(self) -> NPC | Group | None:
        """Who gets the line. Set it at any time to whoever is near, or to None. What was typed is kept."""
        return self._npc

    @npc.setter
    def npc(self, value: NPC | Group | None) -> None:
        before, self._npc = self._npc, value if value is None else addressee(value)
        if before:
            queue_of(before).typing = None
        self._show()

    @property
    def active(self) -> bool:
        """Whether the keys are for typing, and so should not move the player."""
        return bool(self._npc and not self._npc.closed) and (self._opened or self.key is None)

    def process_event(self, event: "pygame.event.Event") -> bool:
        """Call it with every pygame event. Returns True if it used the event, which the game can then skip."""
        import pygame

        # A letter that opens the line is followed by its own text.
        skipped, self._skips_text = self._skips_text and event.type == pygame.TEXTINPUT, False
        if not self.active:
            if event.type != pygame.KEYDOWN or event.key != self.key or not self._npc or self._npc.closed:
                return False
            self._open(True)
            self._skips_text = getattr(event, "unicode", "").isprintable() and event.key != _ENTER
        elif event.type == pygame.TEXTINPUT:
            self.text, self._composing = (self.text + ("" if skipped else event.text))[:_MOST_CHARACTERS], ""
        elif event.type == pygame.TEXTEDITING:
            self._composing = event.text
        elif event.type != pygame.KEYDOWN or not self._press(event.key):
            return False
        self._show()
        return True

    def _press(self, key: int) -> bool:
        """A line that is always open leaves the function keys, and the like, to the game."""
        import pygame

        if self._composing:  # The input method has this key.
            return True
        if key == pygame.K_BACKSPACE:
            self.text = self.text[:-1]
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER) or (key == pygame.K_ESCAPE and (self.text or self._opened)):
            if self._npc and self.text.strip() and key != pygame.K_ESCAPE:
                self._npc.interrupt()
                self.turn = self._npc.tell(self.text)
            self.text = ""
            self._open(False)
        else:
            return self._opened or pygame.K_SPACE <= key < pygame.K_CAPSLOCK
        return True

    def _open(self, opened: bool) -> None:
        import pygame

        if opened != self._opened and pygame.display.get_init():
            if opened:
                self._repeat = pygame.key.get_repeat()
                pygame.key.start_text_input()
            pygame.key.set_repeat(*(_REPEAT_MS if opened else self._repeat if self._repeat[0] else ()))
        self._opened = opened

    def _show(self) -> None:
        if self._npc:
            queue_of(self._npc).typing = self.text + self._composing if self.active else None
