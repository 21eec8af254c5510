"""Who plays: a person at the keyboard, or a script."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pygame

from sample_game.game import Game
from sample_game.menu import Menu

_TURN_SPEED = 2.0
_MOUSE_TURN = 0.004
_ENTER = pygame.K_RETURN, pygame.K_KP_ENTER


class Controls:
    finished = False
    failed = False
    show_graph = False
    show_why = False

    def __init__(self, game: Game) -> None:
        self._game = game

    def update(self, seconds: float) -> None:
        raise NotImplementedError

    def prompt(self) -> str:
        talk = self._game.talk
        if talk.listening:
            return "Listening. Let go of [Space] when you have finished."
        if talk.partner:
            title = self._game.world.actors[talk.partner.name].data["title"]
            how = "just speak" if talk.hands_free else "hold [Space] to speak"
            return f"{talk.partner.name}, {title}:  {how}, or [Enter] to type   [F2] why"
        return "[WASD] walk   [Arrows] or drag to turn   [Tab] settings   [F5] save   [F9] load"


class Keyboard(Controls):
    _typed: str | None = None

    def __init__(self, game: Game, menu: Menu) -> None:
        super().__init__(game)
        self._menu = menu

    def update(self, seconds: float) -> None:
        world = self._game.world
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self.finished = True
            elif event.type == pygame.KEYUP and event.key == pygame.K_SPACE:
                self._game.talk.release()
            elif self._menu.panel.open:
                self._menu.handle(event)
            elif event.type == pygame.MOUSEMOTION and any(event.buttons):
                world.player.yaw -= event.rel[0] * _MOUSE_TURN
            elif event.type == pygame.TEXTINPUT and self._typed is not None:
                self._typed += event.text
            elif event.type == pygame.KEYDOWN and self._typed is not None:
                self._edit(event.key, self._typed)
            elif event.type == pygame.KEYDOWN:
                self._command(event.key)
        if self._typed is None and not self._menu.panel.open and not world.quest.won:
            held = pygame.key.get_pressed()
            world.player.yaw += (held[pygame.K_LEFT] - held[pygame.K_RIGHT]) * _TURN_SPEED * seconds
            forward = (held[pygame.K_w] or held[pygame.K_UP]) - (held[pygame.K_s] or held[pygame.K_DOWN])
            world.walk(forward, held[pygame.K_d] - held[pygame.K_a], seconds)

    def prompt(self) -> str:
        return super().prompt() if self._typed is None else f"[Enter] says: {self._typed}_"

    def _command(self, key: int) -> None:
        if key == pygame.K_ESCAPE:
            self.finished = True
        elif key == pygame.K_SPACE:
            self._game.talk.press()
        elif key == pygame.K_TAB:
            self._menu.open()
        elif key == pygame.K_F2:
            self.show_why = not self.show_why
        elif key == pygame.K_F3:
            self.show_graph = not self.show_graph
        elif key == pygame.K_F5:
            self._game.save()
        elif key == pygame.K_F9:
            self._game.load()
        elif key in _ENTER and self._game.talk.in_range():
            self._typed = ""
            pygame.key.start_text_input()
            pygame.key.set_repeat(400, 35)

    def _edit(self, key: int, typed: str) -> None:
        if key == pygame.K_BACKSPACE:
            self._typed = typed[:-1]
        elif key in (*_ENTER, pygame.K_ESCAPE):
            if key != pygame.K_ESCAPE and typed.strip():
                self._game.talk.say(typed)
            self._typed = None
            pygame.key.stop_text_input()
            pygame.key.set_repeat()


class Line(NamedTuple):
    to: str | None
    """None stays with the same character, who at the start is the scene's first."""
    said: str | Path


class Script(Controls):
    """Says each line once the one before is answered. If that has opened the gate, it then walks out."""

    def __init__(self, game: Game, lines: Sequence[Line]) -> None:
        super().__init__(game)
        self._lines = deque(lines)
        game.world.approach(next(iter(game.world.actors)))

    def update(self, seconds: float) -> None:
        world, talk = self._game.world, self._game.talk
        if pygame.display.get_init() and pygame.event.get(pygame.QUIT):
            self.finished = True
        elif not talk.busy:
            self.failed = self.failed or bool(talk.turn and talk.turn.error)
            if self._lines:
                line = self._lines.popleft()
                if line.to:
                    world.approach(line.to)
                talk.face(world.nearest())
                talk.say(line.said)
            elif world.quest.gate_open and not world.quest.won:
                world.head_for_gate()
                world.walk(1, 0, seconds)
            else:
                self.finished = True
