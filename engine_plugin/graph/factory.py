"""From the arguments of `Engine.graph`, `pipeline`, `stage`, `onnx` and `register` to instances."""

import functools
import os
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from engine_plugin.core import calls, checks, files
from engine_plugin.core.errors import InputError, ModelError
from engine_plugin.core.features import FEATURES, Feature
from engine_plugin.core.results import Values
from engine_plugin.core.values import lift
from engine_plugin.graph import stages
from engine_plugin.graph.building import signature
from engine_plugin.graph.building.fusion import WORKER, check_where
from engine_plugin.graph.building.pipeline import PipelineBuilder, step
from engine_plugin.graph.execution.invoking import StageDefinition
from engine_plugin.graph.instance import Graph
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.runtime import Runtime
from engine_plugin.workers.parent.call import ChildCall

ENTRY_POINTS = "engine_plugin.stages"
PROVIDERS = ("cpu", "cuda", "tensorrt", "directml")

_READ_SLOTS = "engine_plugin.backends.onnx_slots:slots"


class GraphFactory:
    def __init__(self, runtime: Runtime, models: Mapping[str, str | None]) -> None:
        self._models = models
        self.sites = Sites(runtime)
        self._registered: dict[str, tuple[Any, Values]] = {}

    def graph(self, outputs: Values, where: str | None) -> Graph:
        if not outputs:
            raise InputError("A graph needs an output. Name each one, as in ai.graph(total=value).")
        result = lift(outputs, apart=True)
        slots = tuple(calls.slot_for(name, node.form) for name, node in zip(outputs, result.arguments, strict=True))
        return Graph(self.sites, "graph", result, slots, where and check_where(where))

    def pipeline(self, given: Sequence[Any], where: str | None) -> Graph:
        if not given:
            raise InputError("A pipeline needs a stage. Give them in order, as in ai.pipeline(asr, gpt, tts).")
        chain = PipelineBuilder()
        for stage in given:
            chain.add(stages.placed(self.sites, step(stage), where))
        return Graph(self.sites, "pipeline", *chain.result(), where and check_where(where))

    def stage(self, source: Any, arguments: tuple[Any, ...], settings: Values) -> Stage:
        if isinstance(source, str):
            name, (source, defaults) = source, self._find(source)
            settings = {"name": name, **defaults, **settings}
        where, lazy = settings.pop("where", WORKER), settings.pop("lazy", False)
        return Stage(self.sites, *stages.define(source, arguments, settings), where, lazy)

    def onnx(
        self, path: object, provider: object, outputs: object, threads: object, batch: object, where: str, lazy: bool
    ) -> Stage:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"An ONNX model is given by its path, not as a {type(path).__name__}.")
        file = files.absolute(path)
        file = file / "model.onnx" if file.is_dir() else file
        providers = [checks.choice("provider", one, PROVIDERS) for one in checks.texts("provider", provider) or [""]]
        if isinstance(self.sites.site(WORKER), WorkerSite):
            takes, gives = ChildCall(f"The process that reads {file}", _READ_SLOTS, file).result()
        else:  # A scripted engine starts no process.
            takes, gives = pkgutil.resolve_name(_READ_SLOTS)(file)
        if outputs is not None:
            named = {slot.name: slot for slot in gives}
            gives = tuple(
                named[checks.choice("output", one, named)] for one in checks.texts("outputs", outputs) or [""]
            )
        name = file.parent.name if file.stem == "model" else file.stem
        count = None if threads is None else checks.integer("threads", threads, 1, 256)
        arguments = str(file), providers, count, takes, gives
        source, most = "engine_plugin.backends.onnx:OnnxModel", checks.integer("batch", batch, 1, 64)
        definition = StageDefinition(name, source, takes, gives, arguments, batch=most)
        return Stage(self.sites, definition, Feature(name, takes, gives, object, ""), where, lazy)

    def register(self, name: str, source: Any, settings: Values) -> None:
        if checks.text("name", name, empty=False) in (*FEATURES, "auto", *self._registered):
            raise InputError(f"The name {name!r} is taken. Choose another.")
        signature.entry(source)
        check_where(settings.get("where", WORKER))
        checks.choice("feature", settings.get("feature") or "gpt", FEATURES)
        self._registered[name] = source, settings

    def own(self, feature: object, model: object, plain: bool = True) -> Stage | None:
        """For `Engine.create`: a registered stage in place of the feature, or a registered backend as its model."""
        if isinstance(feature, str) and feature not in FEATURES:
            if feature not in self._registered and feature not in self._installed:
                return None
            _check_plain(feature, plain)
            return self.stage(feature, () if model is None else (model,), {})
        model = self._models.get(str(feature)) if model is None else model
        if not isinstance(model, str) or not self._is_a_backend(model):
            return None
        source, settings = self._find(model)
        if (own := settings.get("feature") or getattr(source, "feature", feature)) != feature:
            raise InputError(f"{model} is a backend for {own}, not for {feature}.")
        _check_plain(model, plain)
        return self.stage(model, (), {"feature": feature})

    def _is_a_backend(self, model: str) -> bool:
        """Looking through the installed packages takes tens of milliseconds, so it comes last."""
        if model in self._registered:
            return True
        known = model == "auto" or os.sep in model or self.sites.runtime.repository.look_up(model)
        return not known and model in self._installed

    def _find(self, name: str) -> tuple[Any, Values]:
        if name not in self._registered:
            if name not in self._installed:
                names = [*self._registered, *self._installed]
                known = checks.suggest(name, names) if names else "There are none yet."
                raise InputError(f"No stage is named {name!r}. {known} Add one with ai.register().")
            try:
                self._registered[name] = self._installed[name].load(), {}
            except Exception as error:
                where = self._installed[name].value
                raise ModelError(f"The stage {name} ({where}) cannot be imported: {error!r}. Reinstall it.") from error
        return self._registered[name]

    @functools.cached_property
    def _installed(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def _check_plain(name: str, plain: bool) -> None:
    if not plain:
        raise InputError(
            f"{name} is a registered stage, so device, threads, settings, url and api_key do not apply. Leave them "
            f"out, or pass its own arguments with ai.stage({name!r}, ...)."
        )
