"""Who plays: a person at the keyboard, or a script."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import pygame

from sample_game.talk import Talk
from sample_game.world import World

_TURN_SPEED = 2.0
_MOUSE_TURN = 0.004
_SCRIPT_DISTANCE = 2.4


class Controls:
    finished = False
    failed = False
    show_graph = True

    def __init__(self, world: World, talk: Talk) -> None:
        self._world, self._talk = world, talk

    def update(self, seconds: float) -> None:
        raise NotImplementedError

    def prompt(self) -> str:
        if self._talk.listening:
            return "Listening. Let go of Space when you have finished."
        if self._talk.partner:
            return f"Hold Space to speak to {self._talk.partner.name}, or press Enter to type."
        return "Walk up to someone.   W A S D: move   Arrows or drag: turn   F3: graph   Esc: quit"


class Keyboard(Controls):
    _typed: str | None = None

    def update(self, seconds: float) -> None:
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.finished = True
            elif event.type == pygame.KEYUP and event.key == pygame.K_SPACE:
                self._talk.release()
            elif event.type == pygame.MOUSEMOTION and any(event.buttons):
                self._world.player.yaw -= event.rel[0] * _MOUSE_TURN
            elif event.type == pygame.TEXTINPUT and self._typed is not None:
                self._typed += event.text
            elif event.type == pygame.KEYDOWN and self._typed is not None:
                self._edit(event.key, self._typed)
            elif event.type == pygame.KEYDOWN:
                self._command(event.key)
        if self._typed is None:
            held = pygame.key.get_pressed()
            self._world.player.yaw += (held[pygame.K_LEFT] - held[pygame.K_RIGHT]) * _TURN_SPEED * seconds
            forward = (held[pygame.K_w] or held[pygame.K_UP]) - (held[pygame.K_s] or held[pygame.K_DOWN])
            self._world.walk(forward, held[pygame.K_d] - held[pygame.K_a], seconds)

    def prompt(self) -> str:
        return super().prompt() if self._typed is None else f"Say: {self._typed}_"

    def _command(self, key: int) -> None:
        if key == pygame.K_ESCAPE:
            self.finished = True
        elif key == pygame.K_SPACE:
            self._talk.press()
        elif key == pygame.K_F3:
            self.show_graph = not self.show_graph
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER) and self._talk.partner:
            self._typed = ""
            pygame.key.start_text_input()
            pygame.key.set_repeat(400, 35)

    def _edit(self, key: int, typed: str) -> None:
        if key == pygame.K_BACKSPACE:
            self._typed = typed[:-1]
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_ESCAPE):
            if key != pygame.K_ESCAPE and typed.strip():
                self._talk.say(typed)
            self._typed = None
            pygame.key.stop_text_input()
            pygame.key.set_repeat()


class Script(Controls):
    """Walks up to the first character, and says each line once the one before is answered."""

    def __init__(self, world: World, talk: Talk, lines: Sequence[str | Path]) -> None:
        super().__init__(world, talk)
        self._lines = deque(lines)

    def update(self, seconds: float) -> None:
        player, goal, turn = self._world.player, self._world.characters[0]["at"], self._talk.turn
        if pygame.display.get_init() and pygame.event.get(pygame.QUIT):
            self.finished = True
        elif player.distance(goal) > _SCRIPT_DISTANCE:
            player.yaw = player.bearing(goal)
            self._world.walk(1, 0, seconds)
        elif not turn or turn.done:
            self.failed = self.failed or bool(turn and turn.error)
            if self._lines:
                self._talk.say(self._lines.popleft())
            else:
                self.finished = True
