"""The game's CUDA device: the one behind its GL context, through the primary context that PyTorch and CuPy use."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from engine_plugin.core.errors import ClosedError, GpuError
from engine_plugin.gpu.driver import Driver
from engine_plugin.gpu.placement import DisplayGpu, GpuDevice, with_game
from engine_plugin.system.opengl import current_context

DEFAULT_STREAM = 1
"""CUDA's legacy default stream, by the number that DLPack and the array interface also give it."""

_MAX_DEVICES = 16


class Cuda:
    def __init__(self) -> None:
        self.driver = driver = Driver()
        device, self.apart = _device_behind_gl(driver)
        """Why GL objects cannot be mapped on this device, or "" if they can."""
        self._device = driver("cuDeviceGet", 0) if device is None else device
        self.index = int(self._device)
        self.name = f"cuda:{self.index}"
        self.description = driver.text("cuDeviceGetName", self._device)
        self.pci = driver.text("cuDeviceGetPCIBusId", self._device)
        # A driver may refuse to share with a context that is on this very card, so the names decide.
        this, context = GpuDevice("cuda", self.index, self.description, 0, 0), current_context()
        self.off_screen = device is None and context is not None and not with_game(this, DisplayGpu(context.renderer))
        """Whether the game is known to draw on another card."""
        major, minor = (driver.attribute(f"COMPUTE_CAPABILITY_{part}", self._device) for part in ("MAJOR", "MINOR"))
        self.architecture = 10 * major + minor
        self.modules: list[Any] = []
        self._thread = threading.local()
        self._context = driver("cuDevicePrimaryCtxRetain", self._device)

    @property
    def stream(self) -> int:
        """Where the calling thread's work goes."""
        return getattr(self._thread, "stream", DEFAULT_STREAM)

    @contextlib.contextmanager
    def current(self) -> Iterator[Driver]:
        """Another library may have its own context on this thread, and gets it back."""
        if self._context is None:
            raise ClosedError("The engine is closed, and its CUDA context with it. Make a new Engine().")
        self.driver("cuCtxPushCurrent", self._context)
        try:
            yield self.driver
        finally:
            self.driver.api.cuCtxPopCurrent()

    @contextlib.contextmanager
    def background(self) -> Iterator[None]:
        """Send this thread's work to a stream of the lowest priority, which the default stream does not wait for."""
        with self.current() as driver:
            lowest, _ = driver("cuCtxGetStreamPriorityRange")
            stream = driver("cuStreamCreateWithPriority", driver.api.CUstream_flags.CU_STREAM_NON_BLOCKING, lowest)
            self._thread.stream = int(stream)
            try:
                yield
            finally:
                del self._thread.stream
                driver.api.cuStreamDestroy(stream)

    def order(self, first: int, then: int) -> None:
        """Make stream `then` wait, on the card, for what `first` has been given so far."""
        if first != then:
            with self._mark(first) as event:
                self.driver("cuStreamWaitEvent", then, event, 0)

    def finish(self) -> None:
        """Sleep until this thread's stream is empty. Synchronising the stream itself would spin."""
        with self._mark(self.stream) as event:
            self.driver("cuEventSynchronize", event)

    def close(self) -> None:
        """Failures are ignored: after a crashed kernel every call fails, and the game is leaving anyway."""
        if self._context is not None:
            with contextlib.suppress(GpuError), self.current() as driver:
                while self.modules:
                    driver("cuModuleUnload", self.modules.pop())
            self._context = None
            self.driver.api.cuDevicePrimaryCtxRelease(self._device)

    @contextlib.contextmanager
    def _mark(self, stream: int) -> Iterator[Any]:
        with self.current() as driver:
            flags = driver.api.CUevent_flags
            event = driver("cuEventCreate", flags.CU_EVENT_BLOCKING_SYNC | flags.CU_EVENT_DISABLE_TIMING)
            try:
                driver("cuEventRecord", event, stream)
                yield event
            finally:
                driver.api.cuEventDestroy(event)


def cards() -> tuple[GpuDevice, ...]:
    """For a worker: reading a card's free memory takes a context on it."""
    driver, found = Driver(), []
    for index in range(driver("cuDeviceGetCount")):
        device = driver("cuDeviceGet", index)
        try:
            context = driver("cuDevicePrimaryCtxRetain", device)
        except GpuError:  # It is full, or reserved for one process.
            free, total = 0, driver("cuDeviceTotalMem", device)
        else:
            driver("cuCtxPushCurrent", context)
            free, total = driver("cuMemGetInfo")
            driver("cuCtxPopCurrent")
            driver("cuDevicePrimaryCtxRelease", device)
        name, pci = driver.text("cuDeviceGetName", device), driver.text("cuDeviceGetPCIBusId", device)
        found.append(GpuDevice("cuda", index, name, free / 2**20, total / 2**20, pci))
    return tuple(found)


def _device_behind_gl(driver: Driver) -> tuple[Any, str]:
    context = current_context()
    if not context:
        return None, "there was no OpenGL context when CUDA was first used; open the window first"
    status, count, devices = driver.api.cuGLGetDevices(_MAX_DEVICES, driver.api.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL)
    if status or not count:
        return None, (
            f"OpenGL runs on {context.renderer}, which CUDA cannot reach ({status.name}); on a laptop, "
            "choose the NVIDIA card for this program in the system's graphics settings"
        )
    return (devices[0] if isinstance(devices, list) else devices), ""  # Older bindings give only the first.
