"""One place where an instance may run."""

import dataclasses

from engine_plugin.backends.cloud.loader import CloudLoader
from engine_plugin.core.options import GptSettings
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.worker_runner import Observer, WorkerRunner


@dataclasses.dataclass(frozen=True)
class Location:
    """All that it takes to start the worker."""

    feature: str
    model: str
    device: str
    threads: int | None = None
    settings: GptSettings | None = None
    recipe: CloudLoader | None = None

    def start(self, runtime: Runtime, observer: Observer | None = None) -> WorkerRunner:
        return runtime.start_worker(
            self.feature, self.model, self.threads, self.device, self.recipe, self.settings, observer=observer
        )

    @property
    def metered(self) -> bool:
        """Whether work that may not be wanted would be paid for."""
        return bool(self.recipe and not self.recipe.endpoint.work_ahead)

    @property
    def needs_card(self) -> bool:
        return not self.recipe and self.device not in ("auto", "cpu")

    def __str__(self) -> str:
        return self.recipe.endpoint._address if self.recipe else self.device
