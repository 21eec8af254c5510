"""Runs all of a game's stages and graphs on its own thread, since other threads and processes keep real time."""

from engine_plugin.graph.calling import Site
from engine_plugin.graph.executor import Run
from engine_plugin.graph.places import Places
from engine_plugin.graph.sites import GameSite
from engine_plugin.runtime.pool import Pool

_SLICE_S = 1.0  # So long that the machine's speed never decides a frame, while an endless loop can still be cancelled.


class _PatientSite(GameSite):
    def advance(self, run: Run, seconds: float, first_s: float) -> float | None:
        return super().advance(run, _SLICE_S, first_s)


class ScriptedPlaces(Places):
    def __init__(self, pool: Pool, cells: "memoryview[float]") -> None:
        super().__init__(pool, cells)
        self.game = _PatientSite(pool, self.game.shelf)

    def site(self, where: str) -> Site:
        return self.game
