"""The models on offer, by the names that requests use. No request can load or download another."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.inference.instance import Instance
from engine_plugin.serve.refusal import ApiError

DEFAULT = "auto"


class Catalogue:
    def __init__(self, instances: Iterable[Instance], aliases: Mapping[str, str]) -> None:
        self.instances: dict[str, Instance] = {}
        self._created = int(time.time())
        for instance in instances:
            self._add(instance.model, instance)
        for alias, name in aliases.items():
            self._add(alias, self.instances[self._listed(name) or checks.choice("model", name, self.instances)])

    def find(self, feature: str, name: str | None) -> Instance:
        """With no name, or "auto", it is the feature's first model."""
        names = self.names(feature)
        if not names:
            message = f"This server has no {feature} model. Start it with --{feature} MODEL."
            raise ApiError(404, message, "model_not_found", "model")
        return self.instances[names[0] if not name or name == DEFAULT else self._among(name, names)]

    def serves(self, feature: str, name: str) -> bool:
        return self._listed(name) in self.names(feature)

    def names(self, feature: str | None = None) -> list[str]:
        return [name for name, instance in self.instances.items() if feature in (None, instance.feature)]

    def describe(self, name: str) -> dict[str, Any]:
        name = self._among(name, self.names())
        feature = self.instances[name].feature
        return {
            "id": name,
            "object": "model",
            "created": self._created,
            "owned_by": "engine-plugin",
            "feature": feature,
        }

    def _add(self, name: str, instance: Instance) -> None:
        if self._listed(name):
            raise InputError(f"Two of the models to serve are named {name!r}. Leave one out, or rename it.")
        self.instances[name] = instance

    def _listed(self, name: str) -> str | None:
        return next((listed for listed in self.instances if listed.casefold() == name.casefold()), None)

    def _among(self, name: str, names: list[str]) -> str:
        listed = self._listed(name)
        if listed is None or listed not in names:
            message = f"The model {name[:100]!r} is not served here. {checks.suggest(name[:100], names)}"
            raise ApiError(404, message, "model_not_found", "model")
        return listed
