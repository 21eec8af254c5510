"""What the game sends to a cloud worker. It is the only module here that the game imports."""

import importlib
from dataclasses import dataclass

from engine_plugin.backends.base import Backend
from engine_plugin.core.places import Endpoint
from engine_plugin.frame.gate import FrameGate


@dataclass(frozen=True)
class CloudLoader:
    feature: str
    endpoint: Endpoint
    """With its URL, model and one voice filled in."""
    lenient: bool = False
    """Leave out the options that the endpoint cannot honour. A character's options are only preferences."""

    def load(self, gate: FrameGate, threads: int) -> Backend:
        backend: Backend = importlib.import_module(f"{__package__}.{self.feature}").load(self)
        return backend
