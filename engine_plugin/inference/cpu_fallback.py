"""When a model on "auto" gives up on the graphics cards. Pure: values in, decisions out."""

from dataclasses import dataclass

from engine_plugin.core.errors import Error, GpuError
from engine_plugin.gpu.placement import PlacementPlan


@dataclass(frozen=True)
class WorkerExit:
    """What is known of a worker that was free to use a card, and has ended unasked."""

    ending: str
    """How its process ended, to follow "It"."""
    plan: PlacementPlan
    loaded: bool
    load_error: Error | None
    surveyed: bool
    """Whether it got past looking for cards, which a broken driver can crash."""


@dataclass(frozen=True)
class CpuFallback:
    reason: str
    quiet: bool
    """No job had begun, so the game hears of no error and no crash is counted."""


def decide(death: WorkerExit, tries_left: int) -> CpuFallback | None:
    """None if the next worker should be placed as this one was. The last try is on the CPU."""
    on_card = bool(death.plan.shares)
    if not death.loaded and (on_card or isinstance(death.load_error, GpuError)):
        reason = death.load_error or f"loading it on {death.plan.device} failed: the worker {death.ending}"
        return CpuFallback(str(reason), quiet=True)
    if tries_left <= 1 and not death.load_error and (on_card or not death.surveyed):
        return CpuFallback(f"the worker kept dying while it looked for or used a card. It {death.ending}", quiet=False)
    return None
