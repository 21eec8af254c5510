"""The settings panel's picture, keys and mouse."""

from typing import NamedTuple

import pygame

import engine_plugin as ep
from sample_game import cards
from sample_game.cards import Colour
from sample_game.game import Game
from sample_game.hud import Hud
from sample_game.options import Options
from sample_game.settings import Panel

# Across, in units of a line's height.
_WIDTH, _SPLIT, _VALUE = 27, 11, 5.5
_MOST_LINES = 12
_HEADER, _FOOTER = 1.5, 3.2
_STEPS = {pygame.K_UP: -1, pygame.K_w: -1, pygame.K_DOWN: 1, pygame.K_s: 1}


class _Cell(NamedTuple):
    number: int
    label: str
    note: str
    colours: tuple[Colour, Colour]
    selected: bool


class Menu:
    def __init__(self, game: Game, hud: Hud, gl_renderer: str) -> None:
        self._game, self._hud, self._options = game, hud, Options(game, gl_renderer)
        self.panel = Panel(self._options.rows)
        self._box = pygame.Rect()
        self._columns: tuple[list[_Cell], list[_Cell]] = [], []

    def open(self) -> None:
        self.panel.open, self.panel.choice = True, None
        self._options.refresh()

    def handle(self, event: pygame.event.Event) -> None:
        try:
            if event.type == pygame.KEYDOWN:
                self._press(event.key)
            elif event.type == pygame.MOUSEWHEEL:
                self.panel.move(-event.y)
            elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                self._click(*event.pos)
        except ep.Error as error:
            self._game.notices.fail(str(error))

    def draw(self) -> None:
        panel, value = self.panel, self.panel.rows[self.panel.row].get()
        rows = [
            _Cell(index, row.label, row.current, (cards.WHITE, cards.GOLD), index == panel.row)
            for index, row in enumerate(panel.rows)
        ]
        choices, reason = [], ""
        for index, choice in enumerate(panel.choices):
            colours = cards.GOLD if choice.value == value else cards.WHITE, cards.GREY
            colours = (cards.DIM, cards.RED) if choice.unavailable else colours
            choices.append(
                _Cell(index, choice.label, choice.unavailable or choice.note, colours, index == panel.choice)
            )
            reason = choice.unavailable if index == panel.choice else reason
        self._columns = _around(rows, panel.row), _around(choices, panel.choice or 0)
        footer = (reason, cards.RED) if reason else (_timings(self._game.talk.timings), cards.BLUE)
        picture = self._hud.card("menu", _paint, self._columns, footer, self._line)
        self._box = self._hud.show(picture, center=self._hud.screen.center)

    @property
    def _line(self) -> int:
        return self._hud.scaled(26)

    def _press(self, key: int) -> None:
        panel = self.panel
        if key in _STEPS:
            panel.move(_STEPS[key])
        elif key in (pygame.K_RETURN, pygame.K_KP_ENTER) or (key == pygame.K_RIGHT and panel.choice is None):
            panel.enter()
        elif key == pygame.K_LEFT:
            panel.select(panel.row)
        elif key in (pygame.K_ESCAPE, pygame.K_TAB):
            panel.open = False

    def _click(self, x: int, y: int) -> None:
        right = x - self._box.left > _SPLIT * self._line
        cells, line = self._columns[right], (y - self._box.top) / self._line - _HEADER
        if not self._box.collidepoint(x, y):
            self.panel.open = False
        elif 0 <= line < len(cells):
            (self.panel.pick if right else self.panel.select)(cells[int(line)].number)


def _around(cells: list[_Cell], cursor: int) -> list[_Cell]:
    return cells[max(0, min(cursor - _MOST_LINES // 2, len(cells) - _MOST_LINES)) :][:_MOST_LINES]


def _timings(timings: dict[str, float]) -> str:
    stages = ",  ".join(f"{name.removesuffix('_ms').replace('_', ' ')} {ms:.0f}" for name, ms in timings.items())
    return f"Last turn, in ms:  {stages}" if stages else "The last turn's timings will show here."


def _paint(columns: tuple[list[_Cell], list[_Cell]], footer: tuple[str, Colour], line: int) -> pygame.Surface:
    count, pad, font = max(map(len, columns)), line // 3, cards.font(line * 5 // 6)
    surface = cards.plate(_WIDTH * line, round((_HEADER + count + _FOOTER) * line), 244)
    surface.blit(cards.font(line * 5 // 4).render("Settings", True, cards.GOLD), (2 * pad, pad + 2))
    bottom = (_HEADER + count) * line + pad
    surface.blit(font.render(footer[0], True, footer[1], None, surface.width - 4 * pad), (2 * pad, bottom))
    keys = "Arrows and Enter, or click.   Tab closes.   In the game, F3 shows frame times and Esc quits."
    surface.blit(font.render(keys, True, cards.DIM), (2 * pad, surface.height - line))
    pygame.draw.line(surface, cards.EDGE, (_SPLIT * line, _HEADER * line), (_SPLIT * line, bottom - pad))
    for cells, (left, right) in zip(columns, ((0, _SPLIT), (_SPLIT, _WIDTH)), strict=True):
        for place, cell in enumerate(cells):
            box = pygame.Rect(left * line + pad, (_HEADER + place) * line, (right - left) * line - 2 * pad, line)
            surface.set_clip(box)
            if cell.selected:
                pygame.draw.rect(surface, cards.EDGE, box, border_radius=5)
            label, note = font.render(cell.label, True, cell.colours[0]), font.render(cell.note, True, cell.colours[1])
            top = box.centery - label.height // 2 + 1
            surface.blit(label, (box.left + pad, top))
            surface.blit(note, (box.left + max(_VALUE * line, label.width + 2 * pad), top))
    return surface
