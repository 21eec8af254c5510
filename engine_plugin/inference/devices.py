"""Which devices a feature can use. Only its runtime knows, so a short-lived process asks it."""

import sys
from dataclasses import dataclass

from engine_plugin.backends.survey import survey
from engine_plugin.core.errors import Error
from engine_plugin.gpu.placement import CARD_FEATURES, GpuSurvey
from engine_plugin.workers.parent.call import ChildCall


@dataclass(frozen=True)
class Device:
    name: str
    """What to pass as `device`."""
    description: str
    usable: bool
    reason: str = ""
    """Why it is not usable, and the fix."""
    free_mb: float = 0.0
    total_mb: float = 0.0


def look_for_cards(feature: str) -> ChildCall | None:
    what = "the process that looks for cards"
    return ChildCall(what, "engine_plugin.backends.survey:survey", feature) if feature in CARD_FEATURES else None


def devices(feature: str, search: ChildCall | None) -> tuple[Device, ...]:
    """Blocks until the search is done."""
    try:
        found: GpuSurvey = search.result() if search else survey(feature)
    except Error as error:
        found = GpuSurvey(missing=str(error))
    cards = [Device(card.name, card.description, True, "", card.free_mb, card.total_mb) for card in found.cards]
    missing = Device("metal" if sys.platform == "darwin" else "cuda", "Graphics card", False, found.missing)
    return Device("cpu", "Processor", True), *(cards or [missing])
