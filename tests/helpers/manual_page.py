"""Runs the Python blocks of one page of the manual, in order, with the bits of a game that they take for granted."""

import functools
import logging
import re
import sys
from pathlib import Path
from typing import Literal
from unittest.mock import MagicMock

import numpy as np
import pytest
import soundfile
from support import ASR, GPT, JUDGE, ROOT, pump, pump_for

import engine_plugin as ep

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_MODELS = [ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in ("tutorial", "inference", "gpu"))]
"""The others run on the scripted engine."""

FRAMES = 30
GAME = "flip_and_wait", "launch_kernels", "mixer", "model", "quest", "shop", "subtitles", "update_and_draw"
FACE = """<ir_version: 9, opset_import: ["" : 17]>
face (float[batch, 3] sound) => (float[batch, 3] weights) { weights = Sigmoid(sound) }"""


def blocks(page, fence):
    """Each is padded, so that a traceback gives the page's line."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{fence}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def run(page, make_engine, **names):
    """In the current folder. Returns the errors that any of the page's engines reported."""
    errors, engines = [], []

    def watched_engine(*arguments, **named):
        engines.append(engine := make_engine(*arguments, **named))
        engine.on("error", lambda event: errors.append(event.text))
        return engine

    Path("village.md").write_text("The mill burnt down last spring.")
    soundfile.write("line.wav", np.zeros(8000), 8000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ep, "Engine", watched_engine)
        ai, logger = ep.Engine(), logging.getLogger("engine_plugin")
        level = logger.level
        names |= {name: MagicMock() for name in GAME}
        names |= {"__name__": "__main__", "__file__": "game.py", "ep": ep, "ai": ai, "Literal": Literal, "api_key": "x"}
        names |= {"player": MagicMock(position=(0, 0, 0), right=(1, 0, 0)), "play": lambda: pump_for(ai, 0.05)}
        try:
            for block in blocks(page, "python"):
                exec(compile(block, page, "exec"), names)
            if job := names.get("job"):
                pump(ai, lambda: job.done)
                assert job.state is ep.State.DONE
        finally:
            for engine in engines:
                engine.close()
            logger.setLevel(level)
    return errors


def run_with_models(page):
    import moderngl
    import onnx.parser
    import pygame

    frames = iter(range(FRAMES))
    pygame.event.get = lambda: [] if next(frames, None) is not None else [pygame.event.Event(pygame.QUIT)]
    onnx.save(onnx.parser.parse_model(FACE), "face.onnx")
    context = moderngl.create_context(standalone=True, backend="egl") if page.stem == "gpu" else None
    make_engine = functools.partial(ep.Engine, asr=ASR, gpt=JUDGE if page.stem == "tutorial" else GPT)
    return run(page, make_engine, context=context)


if __name__ == "__main__":
    sys.exit("\n".join(run_with_models(Path(sys.argv[1]))) or 0)
