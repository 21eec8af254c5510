"""An engine's sites, by name."""

import weakref
from typing import Protocol

from engine_plugin.graph.calling import Site
from engine_plugin.graph.fusion import GAME, THREAD
from engine_plugin.graph.shelf import Shelf
from engine_plugin.graph.sites import GameSite, ThreadSite
from engine_plugin.graph.worker_site import WorkerSite
from engine_plugin.runtime.pool import Pool


class Closable(Protocol):
    def close(self) -> None: ...


class Places:
    """It starts no thread or process until something runs there."""

    def __init__(self, pool: Pool, cells: "memoryview[float]") -> None:
        self.pool, shelf = pool, Shelf()
        self.game, self.thread = GameSite(pool, shelf), ThreadSite(pool, shelf, cells)
        self.runners: weakref.WeakSet[Closable] = weakref.WeakSet()
        """A graph that the game has dropped is freed. One with a job under way is kept by that job."""
        self._workers: dict[str, WorkerSite] = {}

    def site(self, where: str) -> Site:
        if where in (GAME, THREAD):
            return self.game if where == GAME else self.thread
        return self._workers.setdefault(where, WorkerSite(where, self.pool))

    def close(self) -> None:
        for closable in (*self._workers.values(), *self.runners, self.thread):
            closable.close()
