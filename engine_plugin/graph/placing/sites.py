"""An engine's sites, by name."""

from engine_plugin.graph.building.fusion import GAME, THREAD
from engine_plugin.graph.execution.calling import Site
from engine_plugin.graph.placing.threads import GameSite, ThreadSite
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.inference.runtime import Runtime


class Sites:
    """It starts no thread or process until something runs there."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.game, self.thread = runtime, GameSite(runtime), ThreadSite(runtime)
        self._workers: dict[str, WorkerSite] = {}
        runtime.events.listen("closed", self.thread.close)

    def site(self, where: str) -> Site:
        if where in (GAME, THREAD):
            return self.game if where == GAME else self.thread
        return self._workers.setdefault(where, WorkerSite(where, self.runtime))
