"""From the arguments of `Engine.create` to an instance."""

import os
from collections.abc import Callable, Iterable, Mapping

from engine_plugin.core import checks
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.options import check_settings
from engine_plugin.core.places import CLOUD, DeviceChoice, Endpoint, Hybrid
from engine_plugin.inference.hybrid.runner import HybridRunner
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.locations import ModelSpec, Where, check_where, sites
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.site import Location
from engine_plugin.inference.worker_runner import WorkerRunner


class ModelInstance(Instance):
    """An instance of a built-in feature, which can move between this machine and endpoints."""

    def __init__(self, runtime: Runtime, order: ModelSpec, where: Where) -> None:
        self._runtime, self._order = runtime, order
        self._sites = sites(order, where, runtime.repository)
        super().__init__(FEATURES[order.feature], self._start(where), runtime.callbacks)

    def move(self, device: DeviceChoice) -> None:
        where = check_where(self.feature, device)
        self._move(where, self._sites_for(where))

    def _sites_for(self, where: Where) -> list[Location]:
        if self._runner.closed:
            raise ClosedError(f"This {self.feature} instance is closed. Make another with create().")
        return sites(self._order, where, self._runtime.repository)

    def _move(self, where: Where, found: list[Location]) -> None:
        old, stays_local = self._runner, not any(site.recipe for site in self._sites + found)
        self._sites = found
        if isinstance(old, WorkerRunner) and isinstance(where, str) and stays_local:
            old.move(where)
            return
        self._runner = self._start(where)
        old.close()
        self._runner.on_restart = old.on_restart
        if old.on_restart:
            old.on_restart()

    @property
    def _metered(self) -> bool:
        return (self._runner.site if isinstance(self._runner, HybridRunner) else self._sites[0]).metered

    def _start(self, where: Where) -> Runner:
        runtime = self._runtime
        return runtime.add(
            HybridRunner(runtime, self._sites, where) if isinstance(where, Hybrid) else self._sites[0].start(runtime)
        )


def move_together(moves: Iterable[tuple[Instance, Where]]) -> None:
    """All are checked before any moves. A user's own backend stays where it is."""
    checked = [(one, where, one._sites_for(where)) for one, where in moves if isinstance(one, ModelInstance)]
    for instance, where, found in checked:
        instance._move(where, found)


class InstanceFactory:
    def __init__(self, runtime: Runtime, models: Mapping[str, str | None]) -> None:
        self._runtime, self._models = runtime, models
        self.make: Callable[[Runtime, ModelSpec, Where], ModelInstance] = ModelInstance

    def create(
        self,
        feature: str,
        model: object = None,
        *,
        device: object = "auto",
        threads: object = None,
        settings: object = None,
        url: str | None = None,
        api_key: str | None = None,
        for_npcs: bool = False,
    ) -> ModelInstance:
        where = check_where(checks.choice("feature", feature, FEATURES), device)
        if url is not None or api_key:
            where = CLOUD if where == "auto" else where
            if CLOUD not in (where.places if isinstance(where, Hybrid) else [where]):
                raise InputError("url and api_key are for device='cloud'. An Endpoint takes its own.")
        if inherited := model is None:
            model = None if url else self._models.get(feature)
        elif isinstance(model, os.PathLike):
            model = checks.name_or_path("model", model)
        order = ModelSpec(
            feature,
            "auto" if model is None else checks.text("model", model, empty=False),
            None if threads is None else checks.integer("threads", threads, 1, 256),
            check_settings(feature, settings),
            Endpoint(url, None, api_key),
            for_npcs,
            inherited,
            self._models.get(feature) or "auto",
        )
        return self.make(self._runtime, order, where)
