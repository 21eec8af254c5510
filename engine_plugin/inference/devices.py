"""Which devices a feature can use. Only its runtime knows, so a short-lived process asks it."""

import importlib
import os
import sys
import threading
from dataclasses import dataclass

from engine_plugin.core.errors import WorkerError
from engine_plugin.core.features import FEATURES
from engine_plugin.gpu.placement import CARD_FEATURES, GpuSurvey
from engine_plugin.system import priority
from engine_plugin.workers.parent.process import Child, Parent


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


def survey(feature: str) -> GpuSurvey:
    """In a worker. A backend that can use a card has a `survey` function, and a `needs` function."""
    if feature not in CARD_FEATURES:
        return GpuSurvey(missing=f"{feature} models run on the CPU only")
    try:
        found: GpuSurvey = importlib.import_module(FEATURES[feature].backend).survey()
    except (ImportError, OSError, RuntimeError) as error:
        return GpuSurvey(missing=f"the {feature} runtime cannot start: {error}")
    return found


class Probe:
    def __init__(self, feature: str) -> None:
        self.devices: tuple[Device, ...] | None = None
        self._feature = feature
        self._child: Child | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="engine-plugin probe", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.1)  # On Windows an endless wait cannot be interrupted by Ctrl-C.

    def close(self) -> None:
        self._closed = True
        if child := self._child:
            child.kill()

    def _run(self) -> None:
        found = self._ask() if self._feature in CARD_FEATURES else survey(self._feature)
        cards = [Device(card.name, card.description, True, "", card.free_mb, card.total_mb) for card in found.cards]
        missing = Device("metal" if sys.platform == "darwin" else "cuda", "Graphics card", False, found.missing)
        self.devices = Device("cpu", "Processor", True), *(cards or [missing])

    def _ask(self) -> GpuSurvey:
        try:
            self._child = child = Child(__name__, [], {})
        except WorkerError as error:
            return GpuSurvey(missing=str(error))
        child.send(self._feature)
        if self._closed:
            child.kill()
        answers: list[GpuSurvey] = [found for (found,) in child.packets()]
        ending = child.reap()
        return answers[0] if answers else GpuSurvey(missing=f"the process that looks for cards {ending}")


if __name__ == "__main__":
    parent = Parent()
    priority.lower()
    parent.send(survey(*next(parent.packets())))
    os._exit(0)
