"""An engine's sites, by name."""

import weakref
from typing import Protocol

from engine_plugin.graph.building.fusion import GAME, THREAD
from engine_plugin.graph.execution.calling import Site
from engine_plugin.graph.execution.invoking import StageCache
from engine_plugin.graph.placing.threads import GameSite, ThreadSite
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.inference.runtime import Runtime


class Closable(Protocol):
    def close(self) -> None: ...


class Sites:
    """It starts no thread or process until something runs there."""

    def __init__(self, runtime: Runtime, cells: "memoryview[float]") -> None:
        self.runtime, stage_cache = runtime, StageCache()
        self.game, self.thread = GameSite(runtime, stage_cache), ThreadSite(runtime, stage_cache, cells)
        self.runners: weakref.WeakSet[Closable] = weakref.WeakSet()
        """A graph that the game has dropped is freed. One with a job under way is kept by that job."""
        self._workers: dict[str, WorkerSite] = {}

    def site(self, where: str) -> Site:
        if where in (GAME, THREAD):
            return self.game if where == GAME else self.thread
        return self._workers.setdefault(where, WorkerSite(where, self.runtime))

    def close(self) -> None:
        for closable in (*self._workers.values(), *self.runners, self.thread):
            closable.close()
