"""The packets between a supervisor and its worker.

To the worker:    a WorkerSpec first, then
                  ("submit", job, inputs, options, priority, streaming), ("cancel", job),
                  ("push", job, chunk) and ("stop", job), or for the microphone's ring ("follow", job, start) and
                  ("stop", job, end), and ("placed", Plan)
To the game:      ("progress", text, fraction), if it has cards ("place", model, Needs, cards), then
                  ("ready", model, reason, why it is on the CPU, measured_mb) or ("failed", error), then
                  ("started", job), ("result", job, state, outputs, error), ("pulse", Pulse), ("alive",)
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from engine_plugin.backends.base import BackendLoader
from engine_plugin.core.options import GptSettings
from engine_plugin.gpu.placement import DisplayGpu
from engine_plugin.models.repository import Repository
from engine_plugin.system.memory import MemoryKey


@dataclass(frozen=True)
class WorkerSpec:
    feature: str
    model: str
    repository: Repository
    vram_mb: float | None
    threads: int | None
    window: MemoryKey
    sound: MemoryKey
    device: str = "auto"
    recipe: BackendLoader | None = None
    settings: GptSettings | None = None
    screen: DisplayGpu = field(default_factory=DisplayGpu)


class WorkerLoad(NamedTuple):
    """How a worker is faring. Sent a few times a second while it has work, and once when it has none."""

    cores: float = 0.0
    """Processor time used per second."""
    give_up: float = 0.0
    """The share of the game's time that the worker needs to reach its floor."""
    limited_by: str | None = None
    trace: bytes = b""
