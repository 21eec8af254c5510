"""The models on offer, by the names that requests use, in any case. No request can load or download another."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.inference.instance import Instance
from engine_plugin.serve.errors import ApiError


class Catalogue:
    def __init__(self, instances: Iterable[Instance], aliases: Mapping[str, str]) -> None:
        self._instances: dict[str, Instance] = {}
        self._common = {"object": "model", "created": int(time.time()), "owned_by": "engine-plugin"}
        for instance in instances:
            self._add(instance.model, instance)
        for alias, name in aliases.items():
            self._add(alias, self._instances[self.listed(name) or checks.choice("model", name, self._instances)])

    def find(self, feature: str, name: str) -> Instance:
        """With no name, or "auto", it is the feature's first model."""
        if not (names := self.names(feature)):
            message = f"This server has no {feature} model. Start it with --{feature} MODEL."
            raise ApiError(404, message, "model_not_found", "model")
        return self._instances[names[0] if name in ("", "auto") else self._served(name, feature)]

    def names(self, feature: str | None = None) -> list[str]:
        return [name for name, instance in self._instances.items() if feature in (None, instance.feature)]

    def listed(self, name: str, feature: str | None = None) -> str | None:
        return next((listed for listed in self.names(feature) if listed.casefold() == name.casefold()), None)

    def describe(self, name: str) -> dict[str, Any]:
        name = self._served(name)
        return {"id": name, **self._common, "feature": self._instances[name].feature}

    def _add(self, name: str, instance: Instance) -> None:
        if self.listed(name):
            raise InputError(f"Two of the models to serve are named {name!r}. Leave one out, or rename it.")
        self._instances[name] = instance

    def _served(self, name: str, feature: str | None = None) -> str:
        if listed := self.listed(name, feature):
            return listed
        message = f"The model {name[:100]!r} is not served here. {checks.suggest(name, self.names(feature))}"
        raise ApiError(404, message, "model_not_found", "model")
