"""Runs all of a game's stages and graphs on its own thread, since other threads and processes keep real time."""

from engine_plugin.graph.execution.calling import Site
from engine_plugin.graph.execution.executor import Run
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.threads import GameSite
from engine_plugin.inference.runtime import Runtime

_SLICE_S = 1.0  # So long that the machine's speed never decides a frame, while an endless loop can still be cancelled.


class _PatientSite(GameSite):
    def advance(self, run: Run, seconds: float, first_s: float) -> float | None:
        return super().advance(run, _SLICE_S, first_s)


class ScriptedSites(Sites):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.game = _PatientSite(runtime)

    def site(self, where: str) -> Site:
        return self.game
