"""Read each rendered frame as a tensor, and find the brightest column in it, as a vision model's input would be read.

With CUDA and PyTorch or CuPy, the pixels never leave the card. With neither, the same lines run on numpy.
"""

import importlib.util
import sys
from typing import Any

import moderngl
import numpy as np

import engine_plugin as ep

WIDTH, HEIGHT = 320, 180


def tensor_library() -> Any:
    """On Windows, a plain `pip install torch` gives a build with no CUDA."""
    for name in ("torch", "cupy"):
        if importlib.util.find_spec(name) and (found := importlib.import_module(name)).cuda.is_available():
            return found
    return np


headless: dict[str, Any] = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
context = moderngl.create_context(330, standalone=True, **(headless if sys.platform == "linux" else {}))
picture = context.texture((WIDTH, HEIGHT), 4)
screen = context.framebuffer(picture)

with ep.Engine() as ai, ai.gpu.share_texture(picture) as shared:
    library = tensor_library() if ai.gpu.available else np
    print(f"{library.__name__}, {'on the card' if shared.zero_copy else 'through the host. ' + shared.reason}")

    for column in (40, 160, 280):
        ai.begin_frame()
        screen.clear(0.1, 0.1, 0.2, 1.0)
        screen.clear(1.0, 0.9, 0.6, 1.0, viewport=(column, 0, 1, HEIGHT))

        with shared.map("read") as pixels:  # (rows, columns, channels), bottom row first.
            reachable = library is not np or pixels.device == "cpu"
            tensor = library.from_dlpack(pixels) if reachable else pixels.read()
            brightest = tensor.sum(0).sum(1).argmax()  # A new tensor, so it may outlive the block.
        ai.end_frame()
        print(f"The light is in column {int(brightest)}.")
