"""A site of a hybrid instance, and the worker that it has there."""

from collections.abc import Callable
from typing import Any

from engine_plugin.core.errors import Error, GpuError
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.site import Location
from engine_plugin.inference.worker_runner import WorkerRunner


class Post:
    """For one thread. To its worker it stands for the pool, so that it hears of a failure first."""

    def __init__(self, site: Location, runtime: Runtime, on_restart: Callable[[], None]) -> None:
        self.site, self._runtime, self._on_restart = site, runtime, on_restart
        self.worker: WorkerRunner | None = None
        self.retired: list[WorkerRunner] = []
        self._shortage = ""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._runtime, name)

    def on_failure(self, error: Error) -> None:
        """A card that is missing or full is no error while another place is listed. The move gives the reason."""
        if not isinstance(error, GpuError):
            self._runtime.on_failure(error)

    def open(self) -> WorkerRunner:
        if not self.worker:
            self.worker = self.site.start(self._runtime, self)
            self.worker.on_restart, self._shortage = self._on_restart, ""
        return self.worker

    def shut(self) -> None:
        if worker := self.worker:
            self.worker, self.retired = None, [*self.retired[-1:], worker]
            worker.close()

    @property
    def loaded(self) -> bool:
        return bool(self.worker and self.worker.ready)

    def new_shortage(self) -> str:
        """Why the model is not all on the card that was named for it. Each reason is given once."""
        before, placed = self._shortage, self.worker and self.worker.placement
        if self.worker and self.site.needs_card:
            if self._runtime.off_cards:
                self._shortage = "the game has asked for its video memory back"
            elif placed:
                self._shortage = placed.reason if placed.layers < placed.total_layers else ""
        return self._shortage if self._shortage != before else ""
