"""Shares video memory out among an engine's models. Workers ask here, so that two never take the same room."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu import placement
from engine_plugin.gpu.memory import VramLedger
from engine_plugin.gpu.placement import DisplayGpu, GpuDevice, PlacementPlan, VramNeeds
from engine_plugin.system.opengl import current_context


@dataclass(frozen=True)
class Placement:
    """Where an instance's model runs, and why."""

    feature: str
    """What the model does, such as "asr" or "gpt"."""
    model: str
    """The name of the model that was loaded."""
    device: str
    """Either "cpu", or one or more GPUs, as in "cuda:0" and "vulkan:1,0"."""
    layers: int
    """How many of the model's layers are on a GPU. The rest run on the CPU."""
    total_layers: int
    """How many layers it has. Whisper counts as one, and it may be 0 for a model that is wholly on the CPU."""
    vram_mb: float
    """The video memory that it takes."""
    reason: str
    """Why it runs there, in words."""


class VramPlanner:
    """For any thread, except `look`."""

    def __init__(self, limit_mb: float | None, publish: Callable[[str, Allocation], None]) -> None:
        self.ledger = VramLedger(publish)
        self.display = DisplayGpu()
        self.limit_mb = limit_mb
        self.off_cards = False
        """Whether the game has asked for its video memory back."""
        self._loading: dict[object, PlacementPlan] = {}

    def look(self) -> None:
        """Note the card that this thread's GL context is on, if it has one."""
        if context := current_context():
            self.display = dataclasses.replace(self.display, renderer=context.renderer)

    def reserve(
        self, holder: object, owner: str, needs: VramNeeds, cards: tuple[GpuDevice, ...], device: str
    ) -> PlacementPlan:
        with self.ledger.lock:
            held = sum(entry.mb for entry in self.ledger.entries if entry.what != "shared")
            limit_mb = math.inf if self.limit_mb is None else self.limit_mb
            loading: Counter[str] = Counter()
            for share in (share for other in self._loading.values() for share in other.shares):
                loading[share.card.name] += math.ceil(share.mb + share.runtime_mb)
            plan = placement.plan(needs, cards, device, self.display, limit_mb - held, loading)
            self._loading[holder] = plan
            self.ledger.set(holder, _entries(owner, plan, {}))
            return plan

    def settle(
        self, holder: object, owner: str, plan: PlacementPlan, measured_mb: Mapping[tuple[str, str], float]
    ) -> float:
        """Replace the estimate with what the runtime reports, by (device, part). Returns the total."""
        entries = _entries(owner, plan, measured_mb)
        with self.ledger.lock:
            self._loading.pop(holder, None)
            if measured_mb:
                self.ledger.set(holder, entries)
        return sum(entry.mb for entry in entries)

    def release(self, holder: object) -> None:
        with self.ledger.lock:
            self._loading.pop(holder, None)
            self.ledger.set(holder)


def _entries(owner: str, plan: PlacementPlan, measured_mb: Mapping[tuple[str, str], float]) -> list[Allocation]:
    entries = []
    for share in plan.shares:
        name = share.card.name
        known = [Allocation(owner, part, name, mb, True) for (where, part), mb in measured_mb.items() if where == name]
        entries += known or [Allocation(owner, "model", name, share.mb, measured=False)]
        entries.append(Allocation(owner, "runtime", name, share.runtime_mb, measured=False))
    return entries
