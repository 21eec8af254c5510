"""How a worker finds its model, chooses its device and loads it."""

import importlib
import queue
import time

from engine_plugin.backends.base import Backend, BackendSetup
from engine_plugin.backends.survey import survey
from engine_plugin.core.errors import GpuError, ModelError
from engine_plugin.core.features import FEATURES
from engine_plugin.core.options import GptSettings, given_settings
from engine_plugin.frame import policy
from engine_plugin.frame.gate import FrameGate
from engine_plugin.gpu import placement
from engine_plugin.gpu.placement import GpuSurvey, PlacementPlan
from engine_plugin.models.choose import choose
from engine_plugin.system import advice
from engine_plugin.system.cores import CoreAffinity
from engine_plugin.system.machine import this_machine
from engine_plugin.workers.child.monitor import LoadMonitor
from engine_plugin.workers.messages import WorkerResources, WorkerSpec
from engine_plugin.workers.pipe import ParentPipe

_PROGRESS_EVERY_S = 0.1


class ModelLoader:
    def __init__(self, parent: ParentPipe, spec: WorkerSpec, resources: WorkerResources) -> None:
        self.plans: queue.SimpleQueue[PlacementPlan] = queue.SimpleQueue()
        """The game's answer to "on_place"."""
        self._parent, self._spec, self._resources, self._machine = parent, spec, resources, this_machine()
        self._said = ("", 0.0)

    def load(self, gate: FrameGate, monitor: LoadMonitor) -> Backend:
        spec = self._spec
        spare, most = policy.threads_for(self._machine.cores)
        threads = spec.threads or max(1, spare), spec.threads or most
        steering = CoreAffinity()
        if spec.loader:
            backend = spec.loader.load(gate, threads[0])
            ready: tuple[object, ...] = spec.model, "it was asked for", "", {}
        else:
            backend, ready = self._load_model(gate, threads, steering)
        if threads[0] <= spare:
            monitor.steer_with(steering)
        self._parent.send("on_ready", *ready)
        return backend

    def _load_model(
        self, gate: FrameGate, threads: tuple[int, int], steering: CoreAffinity
    ) -> tuple[Backend, tuple[object, ...]]:
        spec = self._spec
        found = self._cards()
        cards = found.cards if spec.feature == "gpt" else ()  # Whisper's passes may run on the CPU too.
        card_mb = placement.spare_mb(cards, self._resources.display, self._resources.vram_mb)
        choice = choose(
            self._resources.repository,
            spec.feature,
            spec.model,
            self._machine,
            self._resources.vram_mb,
            self._progress,
            card_mb,
        )
        self._progress(f"Loading {choice.name}", None)
        try:
            module = importlib.import_module(FEATURES[spec.feature].backend)
        except (ImportError, OSError, RuntimeError) as error:
            raise ModelError(f"The {spec.feature} runtime cannot start: {error}. {advice.RUNTIME}") from None
        plan, settings = PlacementPlan(), _merged(choice.settings, spec.settings)
        if found.cards:
            self._parent.send("on_place", choice.name, module.needs(choice.path, settings), found.cards)
            plan = self.plans.get()
        setup = BackendSetup(choice.path, gate, *threads, steering, plan, settings)
        return module.load(setup), (choice.name, choice.reason, found.missing, setup.measured_mb)

    def _cards(self) -> GpuSurvey:
        feature, device = self._spec.feature, self._spec.device
        if device == "cpu":
            return GpuSurvey(missing="device='cpu' was asked for")
        found = placement.select(survey(feature), device)
        if not found.cards and device != "auto":
            raise GpuError(f"The {feature} model cannot run on {device!r}: {found.missing} (or use device='auto')")
        return found

    def _progress(self, text: str, fraction: float | None) -> None:
        now = time.perf_counter()
        if text != self._said[0] or fraction == 1 or now - self._said[1] > _PROGRESS_EVERY_S:
            self._said = text, now
            self._parent.send("on_progress", text, fraction)


def _merged(*layers: GptSettings | None) -> GptSettings:
    """A later layer wins, setting by setting."""
    return GptSettings(**{name: value for layer in layers if layer for name, value in given_settings(layer).items()})
