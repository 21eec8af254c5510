"""`Engine.gpu`: the graphics card, as the game sees it."""

import sys
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy.typing as npt

from engine_plugin.backends.survey import survey
from engine_plugin.core import checks
from engine_plugin.core.errors import Error, GpuError, InputError
from engine_plugin.core.features import FEATURES
from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu.array import GpuArray, Shape, layout
from engine_plugin.gpu.cuda import Cuda
from engine_plugin.gpu.kernel import Kernel
from engine_plugin.gpu.memory import Allocator, GpuMemory
from engine_plugin.gpu.objects import GLBuffer, GLObject, GLTexture
from engine_plugin.gpu.placement import CARD_FEATURES, DisplayGpu, GpuSurvey, select, spare_mb
from engine_plugin.gpu.sharing import SharedResource
from engine_plugin.inference.gpu_jobs import GpuJobRunner, Work
from engine_plugin.inference.job import Job, OnResult
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runtime import Runtime
from engine_plugin.inference.vram import Placement
from engine_plugin.workers.parent.call import ChildCall

_SURVEY = "engine_plugin.backends.survey:survey"


@dataclass(frozen=True)
class Device:
    """The CPU or a GPU, as `ai.gpu.devices` lists it for a settings screen."""

    name: str
    """What to pass as `device`, such as "cpu" or "cuda:0"."""
    description: str
    """Its name for the player, such as "NVIDIA GeForce RTX 3060"."""
    usable: bool
    """Whether the feature can run on it."""
    reason: str = ""
    """Why it is not usable, and the fix."""
    free_mb: float = 0.0
    """The video memory that was free when the list was first asked for."""
    total_mb: float = 0.0
    """All of its video memory, or 0 for the CPU."""


class Gpu:
    """`ai.gpu`: where the models run, and CUDA for the game's own use. Use it on the game's thread, with a window open.

    CUDA starts in the game's process at the first call that needs it, which holds up that frame. Models do
    not need it: `devices`, `placements`, `unload` and `reload` never start it.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._memory = runtime, GpuMemory(runtime.vram.ledger)
        self._cuda: Cuda | None = None
        self._no_cuda = ""
        self._jobs: GpuJobRunner | None = None
        self._shared: list[SharedResource] = []
        self._probes: dict[str, ChildCall] = {}
        runtime.events.listen("closed", self._close)

    @property
    def available(self) -> bool:
        """Whether the game's process has CUDA. Without it, arrays and sharing work on the host."""
        return self._start() is not None

    @property
    def reason(self) -> str:
        """In words, which GPU CUDA uses, or what is missing and how to get it."""
        if not (cuda := self._start()):
            return self._no_cuda
        return f"{cuda.name} is {cuda.description}" + (
            f", but {cuda.apart}." if cuda.apart else ", which draws the game."
        )

    @property
    def stream(self) -> int:
        """The calling thread's CUDA stream, for other libraries: the default one, or inside a job the job's."""
        return self._need_cuda().stream

    @overload
    def devices(self, feature: str, *, wait: Literal[True] = True) -> tuple[Device, ...]: ...

    @overload
    def devices(self, feature: str, *, wait: bool) -> tuple[Device, ...] | None: ...

    def devices(self, feature: str, *, wait: bool = True) -> tuple[Device, ...] | None:
        """Where a feature such as "gpt" can run: the CPU, then each GPU or the reason that there is none.

        The first call starts a process to find out. With `wait=False` the result is None until it has answered.
        """
        self._runtime.check_open()
        if checks.choice("feature", feature, FEATURES) in CARD_FEATURES and feature not in self._probes:
            # Only the feature's runtime knows, and the game is not to import that.
            self._probes[feature] = ChildCall("the process that looks for cards", _SURVEY, feature)
        search = self._probes.get(feature)
        return _devices(feature, search) if wait or not search or search.done else None

    @property
    def placements(self) -> tuple[Placement, ...]:
        """Where each loaded model runs and why, the characters' models included."""
        return tuple(placed for worker in self._runtime.workers if (placed := worker.placement))

    def unload(self) -> None:
        """Free video memory by moving every model to the CPU, until `reload`. Jobs begun on a GPU are cancelled."""
        self._keep_off_cards(True)

    def reload(self) -> None:
        """After `unload`, move the models back into the video memory that is free now, in the background."""
        self._keep_off_cards(False)

    def share_buffer(self, buffer: Any, dtype: npt.DTypeLike = "uint8", shape: int | Shape = -1) -> SharedResource:
        """Share a moderngl Buffer, or a GL buffer by name. A -1 in `shape` follows the buffer's size."""
        return self._share(GLBuffer(buffer, dtype, shape))

    def share_texture(self, texture: Any) -> SharedResource:
        """Share a moderngl Texture, or a 2D GL texture by name, as (rows, columns, channels), bottom row first."""
        return self._share(GLTexture(texture))

    def array(self, shape: int | Shape, dtype: npt.DTypeLike = "float32", *, name: str = "array") -> GpuArray:
        """Memory for kernels, with undefined contents, until its `release()`. `name` shows in `ai.stats.vram`."""
        return self._memory.array(self._start(), *layout(shape, dtype), checks.text("name", name), "array")

    def kernel(self, source: str, name: str) -> Kernel:
        """Compile CUDA C++ and return its `extern "C" __global__` function `name`. It is slow: call it at load."""
        return Kernel(self._need_cuda(), checks.text("source", source), checks.text("name", name, empty=False))

    def submit(self, on_result: OnResult, work: Work) -> Job:
        """Run a generator on another thread, one step from `yield` to `yield` at a time, between frames.

        `on_result` runs inside `begin_frame()`, after the card has finished: with PENDING for each value
        yielded and DONE for the one returned, as `outputs["value"]`.
        """
        receive = self._runtime.callbacks.guard("on_result", on_result)
        if not isinstance(work, Generator):
            raise InputError(f"work must be a generator, not {type(work).__name__}. Call a function that yields.")
        cuda, request = self._start(), JobRequest({"work": work})
        self._jobs = self._jobs or GpuJobRunner(self._runtime, cuda)
        job = Job(request, self._runtime.callbacks, receive)
        self._jobs.submit(request)
        return job

    @property
    def allocator(self) -> Allocator | None:
        """An object with `allocate(nbytes)` and `free(address)`, from which later arrays get their memory. Models do
        not use it.
        """
        return self._memory.allocator

    @allocator.setter
    def allocator(self, value: Allocator | None) -> None:
        if value is not None and not all(callable(getattr(value, name, None)) for name in ("allocate", "free")):
            raise InputError(f"An allocator needs allocate(nbytes) and free(address), which {value!r} lacks.")
        self._memory.allocator = value

    def on(self, event: str, fn: Callable[[Allocation], object] | None = None) -> Any:
        """Call `fn` inside `begin_frame()` with each "allocate" or "release" of video memory. Also a decorator."""
        return self._runtime.events.on(event, fn, ("allocate", "release"))

    def _keep_off_cards(self, off: bool) -> None:
        self._runtime.check_open()
        if off != (vram := self._runtime.vram).off_cards:
            vram.off_cards = off
            vram.look()
            for worker in self._runtime.workers:
                worker.follow_unloading()

    def _close(self) -> None:
        """Work first, then what it works on, then the context."""
        for probe in self._probes.values():
            probe.close()
        if self._jobs:
            self._jobs.close()
        for shared in self._shared[:]:
            shared.release()
        self._memory.close()
        if self._cuda:
            self._cuda.close()

    def _share(self, target: GLObject) -> SharedResource:
        return SharedResource(target, self._start(), self._no_cuda, self._memory, self._shared)

    def _start(self) -> Cuda | None:
        self._runtime.check_open()
        if not self._cuda and not self._no_cuda:
            try:
                self._cuda = Cuda()
            except GpuError as error:
                self._no_cuda = str(error)
            else:
                if not self._cuda.apart:
                    self._runtime.vram.display = DisplayGpu(self._runtime.vram.display.renderer, self._cuda.pci)
        return self._cuda

    def _need_cuda(self) -> Cuda:
        if not (cuda := self._start()):
            raise GpuError(f"This needs CUDA; check ai.gpu.available first. {self._no_cuda}")
        return cuda


def spare_for_auto(feature: str) -> float:
    """The video memory that "auto" would count on in a game that started now. It blocks while a process looks."""
    try:
        found = (
            ChildCall("the process that looks for cards", _SURVEY, feature).result()
            if feature == "gpt"
            else GpuSurvey()
        )
    except Error:  # The game's worker would fall back to the CPU too.
        return 0.0
    return spare_mb(select(found, "auto").cards, DisplayGpu(), None)


def _devices(feature: str, search: ChildCall | None) -> tuple[Device, ...]:
    """Blocks until the search is done."""
    try:
        found: GpuSurvey = search.result() if search else survey(feature)
    except Error as error:
        found = GpuSurvey(missing=str(error))
    cards = [Device(card.name, card.description, True, "", card.free_mb, card.total_mb) for card in found.cards]
    missing = Device("metal" if sys.platform == "darwin" else "cuda", "Graphics card", False, found.missing)
    return Device("cpu", "Processor", True), *(cards or [missing])
