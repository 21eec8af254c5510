"""From the arguments of `Engine.create` to an instance."""

import os
from collections.abc import Mapping

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.options import check_settings
from engine_plugin.core.places import CLOUD, DeviceChoice, Endpoint, Hybrid
from engine_plugin.inference.hybrid.runner import HybridRunner
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.locations import ModelSpec, Where, check_where, locate
from engine_plugin.inference.runner import Runner
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.worker_runner import WorkerRunner
from engine_plugin.workers.messages import WorkerSpec


class InstanceFactory:
    def __init__(self, runtime: Runtime, models: Mapping[str, str | None]) -> None:
        self.runtime, self.models = runtime, models

    def create(
        self, feature: str, model: object, device: object, threads: object, settings: object, cloud: Endpoint
    ) -> Instance:
        where = check_where(checks.choice("feature", feature, FEATURES), device)
        if cloud.url or cloud.api_key:
            where = CLOUD if where == "auto" else where
            if CLOUD not in (where.places if isinstance(where, Hybrid) else [where]):
                raise InputError("url and api_key are for device='cloud'. An Endpoint takes its own.")
        if inherited := model is None:
            model = None if cloud.url else self.models.get(feature)
        elif isinstance(model, os.PathLike):
            model = checks.name_or_path("model", model)
        spec = ModelSpec(
            feature,
            "auto" if model is None else checks.text("model", model, empty=False),
            None if threads is None else checks.integer("threads", threads, 1, 256),
            check_settings(feature, settings),
            cloud,
            inherited=inherited,
            usual=self.models.get(feature) or "auto",
        )
        return ModelInstance(self, spec, where)

    def spec_for_npcs(self, feature: str, model: str | None) -> ModelSpec:
        usual = self.models.get(feature) or "auto"
        return ModelSpec(feature, model or usual, for_npcs=True, inherited=model is None, usual=usual)

    def start(self, specs: list[WorkerSpec], where: Where) -> Runner:
        if isinstance(where, Hybrid):
            return HybridRunner(self.runtime, specs, where)
        return WorkerRunner(self.runtime, specs[0])


class ModelInstance(Instance):
    """An instance of a built-in feature, which can move between this machine and endpoints."""

    def __init__(self, factory: InstanceFactory, spec: ModelSpec, where: Where) -> None:
        self._factory, self._spec, runtime = factory, spec, factory.runtime
        super().__init__(runtime.add(factory.start(locate(spec, where, runtime.repository), where)))

    def move(self, device: DeviceChoice) -> None:
        old, runtime, where = self._runner, self._factory.runtime, check_where(self.feature, device)
        old.check_open()
        specs = locate(self._spec, where, runtime.repository)
        if isinstance(old, WorkerRunner) and isinstance(where, str) and not (old.spec.endpoint or specs[0].endpoint):
            old.move(where)
        else:
            self._runner = runtime.add(self._factory.start(specs, where))
            old.close()
            runtime.events.publish("cache_lost", self._runner)
