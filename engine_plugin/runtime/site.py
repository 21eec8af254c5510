"""One place where an instance may run."""

import dataclasses

from engine_plugin.backends.cloud.recipe import CloudRecipe
from engine_plugin.core.options import GptSettings
from engine_plugin.runtime.pool import Pool
from engine_plugin.runtime.supervisor import Observer, Supervisor


@dataclasses.dataclass(frozen=True)
class Site:
    """All that it takes to start the worker."""

    feature: str
    model: str
    device: str
    threads: int | None = None
    settings: GptSettings | None = None
    recipe: CloudRecipe | None = None

    def start(self, pool: Pool, observer: Observer | None = None) -> Supervisor:
        return pool.start_worker(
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
