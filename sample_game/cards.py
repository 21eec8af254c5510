"""The interface's pictures, drawn with pygame and no GL."""

import functools
import math
import re

import pygame

Colour = tuple[int, int, int]
Lines = tuple[tuple[str, Colour], ...]

WHITE, GREY, DIM = (244, 240, 232), (190, 190, 204), (134, 132, 152)
GOLD, BLUE, RED, GREEN = (255, 214, 140), (160, 208, 255), (255, 150, 135), (120, 220, 150)
INK, EDGE = (18, 15, 28), (74, 64, 88)

_MAX_CHARACTERS = 420
_KEYS = re.compile(r"\[(Space|Enter|WASD|Arrows|Tab|Esc|F\d)\]")


@functools.cache
def font(size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(None, size)


def plate(width: int, height: int, alpha: int = 215) -> pygame.Surface:
    surface = pygame.Surface((width, height), pygame.SRCALPHA)
    pygame.draw.rect(surface, (*INK, alpha), surface.get_rect(), border_radius=7)
    pygame.draw.rect(surface, EDGE, surface.get_rect(), 1, border_radius=7)
    return surface


def paragraphs(lines: Lines, size: int, width: int) -> pygame.Surface:
    return _stack([font(size).render(_fit(text), True, colour, None, max(100, width)) for text, colour in lines], size)


def prompt(text: str, size: int, width: int) -> pygame.Surface:
    """A key's name in square brackets is drawn as a key. What does not fit is lost from the left."""
    parts = []
    for index, piece in enumerate(_KEYS.split(_fit(text))):
        parts.append(part := font(size).render(piece, True, INK if index % 2 else WHITE))
        if index % 2:
            parts[-1] = cap = pygame.Surface((part.width + size // 2, part.height + 4), pygame.SRCALPHA)
            pygame.draw.rect(cap, GOLD, cap.get_rect(), border_radius=4)
            cap.blit(part, (size // 4, 3))
    total = sum(part.width for part in parts)
    row = pygame.Surface((max(1, min(width, total)), font(size).get_linesize() + 4), pygame.SRCALPHA)
    left = row.width - total
    for part in parts:
        row.blit(part, (left, (row.height - part.height + 1) // 2))
        left += part.width
    return _stack([row], size * 3 // 4)


def meter(tenths: int, size: tuple[int, int]) -> pygame.Surface:
    """A microphone that fills from below with the level."""
    surface, unit = plate(*size), size[1] / 34
    head = pygame.Rect(0, 4 * unit, 10 * unit, 19 * unit).move_to(centerx=size[0] // 2)
    cradle = head.inflate(8 * unit, 0).move(0, 4 * unit)
    pygame.draw.arc(surface, GREY, cradle, math.pi, math.tau, round(2 * unit))
    pygame.draw.line(surface, GREY, cradle.midbottom, (cradle.centerx, 30 * unit), round(2 * unit))
    pygame.draw.rect(surface, EDGE, head, border_radius=head.width // 2)
    surface.set_clip(head.move(0, head.height * (1 - tenths / 10)))
    pygame.draw.rect(surface, RED if tenths >= 10 else GREEN, head, border_radius=head.width // 2)
    return surface


def victory(epilogue: tuple[str, ...], size: int) -> pygame.Surface:
    lines = (
        font(3 * size).render("The road is yours", True, GOLD),
        *(font(size).render(line, True, WHITE) for line in epilogue),
        font(size).render("F9 loads your save. Esc quits.", True, GREY),
    )
    return _stack(list(lines), 3 * size, centred=True)


def _stack(parts: list[pygame.Surface], size: int, *, centred: bool = False) -> pygame.Surface:
    padding, gap = size // 3, size // 6
    width, height = max(part.width for part in parts), sum(part.height + gap for part in parts) - gap
    surface, top = plate(width + 3 * padding, height + 2 * padding), padding
    for part in parts:
        surface.blit(part, ((surface.width - (part.width if centred else width)) // 2, top))
        top += part.height + gap
    return surface


def _fit(text: str) -> str:
    text = text.replace("\0", "")
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:40]} … {text[40 - _MAX_CHARACTERS :]}"
