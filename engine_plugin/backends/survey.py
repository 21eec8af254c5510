"""Which graphics cards a feature's runtime can use."""

import importlib

from engine_plugin.core.features import FEATURES
from engine_plugin.gpu.placement import CARD_FEATURES, GpuSurvey


def survey(feature: str) -> GpuSurvey:
    """A backend that can use a card has a `survey` function, and a `needs` function."""
    if feature not in CARD_FEATURES:
        return GpuSurvey(missing=f"{feature} models run on the CPU only")
    try:
        found: GpuSurvey = importlib.import_module(FEATURES[feature].backend).survey()
    except (ImportError, OSError, RuntimeError) as error:
        return GpuSurvey(missing=f"the {feature} runtime cannot start: {error}")
    return found
