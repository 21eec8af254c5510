"""Which device a worker is told to use, and the video memory that it holds there."""

from collections.abc import Mapping

from engine_plugin.core.errors import Error, GpuError
from engine_plugin.gpu.placement import CARD_FEATURES, GpuDevice, PlacementPlan, VramNeeds
from engine_plugin.inference.vram import Placement, VramPlanner


class DeviceAssignment:
    """It outlives a worker process, so that what went wrong with one can send the next to the CPU."""

    def __init__(self, vram: VramPlanner, feature: str, asked: str) -> None:
        self.asked = asked
        self.current = ""
        """What the running worker was told to use."""
        self.plan = PlacementPlan()
        self.surveyed = False
        """Whether that worker got past looking for cards, which a broken driver can crash."""
        self.fallback = ""
        """Why "auto" has given up on the cards."""
        self._vram, self._feature = vram, feature

    @property
    def can_use_cards(self) -> bool:
        return self._feature in CARD_FEATURES and self.asked != "cloud"

    @property
    def wanted(self) -> str:
        return "cpu" if self.fallback or (self._vram.off_cards and self.can_use_cards) else self.asked

    def begin(self) -> str:
        self.current, self.surveyed = self.wanted, False
        return self.current

    def reserve(self, model: str, needs: VramNeeds, cards: tuple[GpuDevice, ...]) -> GpuError | None:
        """Make the plan. Returns an error if none of the model fits."""
        self.plan = plan = self._vram.reserve(self, f"{self._feature} {model}", needs, cards, self.current)
        if plan.shares:
            return None
        refusal = f"{model} does not fit on {self.current!r}: {plan.reason}. Choose a smaller model, or device='auto'."
        return GpuError(plan.reason if self.current == "auto" else refusal)

    def settle(self, model: str, no_card: str, measured_mb: Mapping[tuple[str, str], float]) -> Placement:
        plan = self.plan
        vram_mb = self._vram.settle(self, f"{self._feature} {model}", plan, measured_mb)
        unloaded = "it was unloaded from the graphics card" if self.current != self.asked else ""
        why = (plan.reason or self.fallback or unloaded or no_card).rstrip(".")
        device, why = ("cloud", "its endpoint was asked for") if self.current == "cloud" else (plan.device, why)
        return Placement(self._feature, model, device, plan.layers, plan.total_layers, vram_mb, why)

    def fall_back(self, ending: str, *, loaded: bool, load_error: Error | None, last_try: bool) -> bool:
        """A worker has ended unasked. On "auto", the next goes to the CPU if the card is to blame, or may be.

        Returns True if no job had begun, so that the game need hear of no error and no crash is counted.
        """
        if self.current != "auto" or not self.can_use_cards:
            return False
        on_card = bool(self.plan.shares)
        if not loaded and (on_card or isinstance(load_error, GpuError)):
            self.fallback = str(load_error or f"loading it on {self.plan.device} failed: the worker {ending}")
            return True
        if last_try and not load_error and (on_card or not self.surveyed):
            self.fallback = f"the worker kept dying while it looked for or used a card. It {ending}"
        return False

    def release(self) -> None:
        self._vram.release(self)
        self.plan = PlacementPlan()
