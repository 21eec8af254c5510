"""From the arguments of `Engine.create` to an instance."""

import os
from collections.abc import Callable, Iterable, Mapping

from engine_plugin.core import checks
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.options import check_settings
from engine_plugin.core.places import CLOUD, Device, Endpoint, Hybrid
from engine_plugin.runtime.create_sites import Order, Where, check_where, sites
from engine_plugin.runtime.hybrid import HybridRunner
from engine_plugin.runtime.instance import Instance
from engine_plugin.runtime.pool import Pool
from engine_plugin.runtime.runner import Runner
from engine_plugin.runtime.site import Site
from engine_plugin.runtime.supervisor import Supervisor


class ModelInstance(Instance):
    """An instance of a built-in feature, which can move between this machine and endpoints."""

    def __init__(self, pool: Pool, order: Order, where: Where) -> None:
        self._pool, self._order = pool, order
        self._sites = sites(order, where, pool.repository)
        super().__init__(FEATURES[order.feature], self._start(where), pool.callbacks)

    def move(self, device: Device) -> None:
        where = check_where(self.feature, device)
        self._move(where, self._sites_for(where))

    def _sites_for(self, where: Where) -> list[Site]:
        if self._runner.closed:
            raise ClosedError(f"This {self.feature} instance is closed. Make another with create().")
        return sites(self._order, where, self._pool.repository)

    def _move(self, where: Where, found: list[Site]) -> None:
        old, stays_local = self._runner, not any(site.recipe for site in self._sites + found)
        self._sites = found
        if isinstance(old, Supervisor) and isinstance(where, str) and stays_local:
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
        pool = self._pool
        return pool.add(
            HybridRunner(pool, self._sites, where) if isinstance(where, Hybrid) else self._sites[0].start(pool)
        )


def move_together(moves: Iterable[tuple[Instance, Where]]) -> None:
    """All are checked before any moves. A user's own backend stays where it is."""
    checked = [(one, where, one._sites_for(where)) for one, where in moves if isinstance(one, ModelInstance)]
    for instance, where, found in checked:
        instance._move(where, found)


class Factory:
    def __init__(self, pool: Pool, models: Mapping[str, str | None]) -> None:
        self._pool, self._models = pool, models
        self.make: Callable[[Pool, Order, Where], ModelInstance] = ModelInstance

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
        for_cast: bool = False,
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
        order = Order(
            feature,
            "auto" if model is None else checks.text("model", model, empty=False),
            None if threads is None else checks.integer("threads", threads, 1, 256),
            check_settings(feature, settings),
            Endpoint(url, None, api_key),
            for_cast,
            inherited,
            self._models.get(feature) or "auto",
        )
        return self.make(self._pool, order, where)
