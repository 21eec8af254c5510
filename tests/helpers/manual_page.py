"""Runs the Python blocks of one page of the manual, in order, with the bits of a game that they take for granted."""

import functools
import logging
import re
import sys
from pathlib import Path
from typing import Literal
from unittest.mock import MagicMock

import pygame
from support import ASR, GPT, JUDGE, pump, pump_for

import engine_plugin as ep

FRAMES = 30


def blocks(page, fence):
    """Each is padded, so that a traceback gives the page's line. A `py` block is a fragment that cannot run."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{fence}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def close_windows_soon():
    frames = iter(range(FRAMES))
    pygame.event.get = lambda: [] if next(frames, None) is not None else [pygame.event.Event(pygame.QUIT)]


def main(page):
    errors = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = errors.append
    logging.getLogger("engine_plugin").addHandler(handler)
    ep.Engine.__init__ = functools.partialmethod(
        ep.Engine.__init__, asr=ASR, gpt=JUDGE if page.stem == "tutorial" else GPT
    )
    close_windows_soon()
    Path("lore").mkdir()
    Path("lore/village.md").write_text("The mill burnt down last spring.")
    with ep.Engine() as ai:
        game = {name: MagicMock() for name in ("quest", "shop", "model", "mixer")}
        game["player"] = MagicMock(position=(0, 0, 0), right=(1, 0, 0))
        names = {"__name__": "__main__", "ep": ep, "ai": ai, "Literal": Literal, "play": lambda: pump_for(ai, 0.2)}
        names |= game
        for block in blocks(page, "python"):
            exec(compile(block, page, "exec"), names)
        pump(ai, lambda: not ai._callbacks.queue)
    return "\n".join(error.getMessage() for error in errors) or 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
