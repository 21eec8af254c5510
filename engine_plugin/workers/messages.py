"""The data that passes between a `WorkerRunner` in the game and its `ModelWorker`."""

from dataclasses import dataclass
from typing import NamedTuple

from engine_plugin.backends.base import BackendLoader
from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.core.options import GptSettings
from engine_plugin.core.places import Endpoint, address
from engine_plugin.gpu.placement import DisplayGpu
from engine_plugin.models.repository import Repository


@dataclass(frozen=True)
class WorkerSpec:
    """What a worker is to load, and where."""

    feature: str
    model: str
    device: str = "auto"
    threads: int | None = None
    settings: GptSettings | None = None
    loader: BackendLoader | None = None
    """In place of a model from the repository."""

    @property
    def endpoint(self) -> Endpoint | None:
        return self.loader.endpoint if isinstance(self.loader, CloudLoader) else None

    @property
    def needs_card(self) -> bool:
        return not self.loader and self.device not in ("auto", "cpu")

    def __str__(self) -> str:
        return address(self.endpoint) if self.endpoint else self.device


class WorkerResources(NamedTuple):
    """What the engine has to offer it."""

    repository: Repository
    vram_mb: float | None
    display: DisplayGpu


class WorkerLoad(NamedTuple):
    """How a worker is faring. Sent a few times a second while it has work, and once when it has none."""

    cores: float = 0.0
    """Processor time used per second."""
    give_up: float = 0.0
    """The share of the game's time that the worker needs to reach its floor."""
    limited_by: str | None = None
