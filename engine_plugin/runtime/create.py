"""From the arguments of `Engine.create` to an instance."""

from collections.abc import Mapping

from engine_plugin.core import checks
from engine_plugin.core.features import FEATURES
from engine_plugin.gpu.placement import CARD_FEATURES, check_device, supports
from engine_plugin.runtime.instance import Instance
from engine_plugin.runtime.pool import Pool


class Factory:
    def __init__(self, pool: Pool, models: Mapping[str, str | None]) -> None:
        self._pool, self._models = pool, models

    def create(
        self, feature: str, model: object = None, *, device: object = "auto", threads: object = None
    ) -> Instance:
        checks.choice("feature", feature, FEATURES)
        worker = self._pool.start_worker(
            feature,
            (self._models.get(feature) or "auto") if model is None else checks.name_or_path("model", model),
            None if threads is None else checks.integer("threads", threads, 1, 256),
            check_device(feature, device),
        )
        return self._pool.instance(FEATURES[feature], worker)


def by_feature(value: str | Mapping[str, str]) -> dict[str, str]:
    """One name is for both models, except that speech recognition has no use for Vulkan or Metal."""
    if not isinstance(value, Mapping):
        value = {"gpt": check_device("gpt", value), "asr": value if supports("asr", value) else "auto"}
    return {checks.choice("feature", one, CARD_FEATURES): check_device(one, device) for one, device in value.items()}
