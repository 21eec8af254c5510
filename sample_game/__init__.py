"""A small 3D village whose people can be spoken to. It uses only engine_plugin's public API."""

import os
from pathlib import Path

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def locate(name: str) -> Path:
    """A shader or asset. A wheel carries them inside the package; a checkout has them at its root."""
    here = Path(__file__).parent
    return here / name if (here / name).exists() else here.parent / name


def read(name: str) -> str:
    return locate(name).read_text(encoding="utf-8")
