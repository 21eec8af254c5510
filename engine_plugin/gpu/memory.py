"""What the plugin holds in video memory."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from engine_plugin.core.errors import GpuError
from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu.array import ArrayStorage, GpuArray, Shape
from engine_plugin.gpu.cuda import Cuda


class VramLedger:
    """For any thread. It publishes "allocate" and "release", on the thread that made the change."""

    def __init__(self, publish: Callable[[str, Allocation], None]) -> None:
        self._publish = publish
        self.lock = threading.RLock()
        """Hold it to read the entries and act on them as one step."""
        self._held: dict[object, tuple[Allocation, ...]] = {}

    @property
    def entries(self) -> tuple[Allocation, ...]:
        with self.lock:
            return tuple(entry for entries in self._held.values() for entry in entries)

    def set(self, holder: object, entries: Iterable[Allocation] = ()) -> None:
        """Replace all that `holder` has."""
        with self.lock:
            old, new = self._held.pop(holder, ()), tuple(entries)
            if new:
                self._held[holder] = new
            for event, changed in (("release", old), ("allocate", new)):
                for entry in changed:
                    self._publish(event, entry)


class Allocator(Protocol):
    """Both are called with the device's primary context current."""

    def allocate(self, nbytes: int, /) -> int:
        """Return a device address."""

    def free(self, address: int, /) -> object:
        """No work of the plugin's is using the memory any more."""


class GpuMemory:
    def __init__(self, ledger: VramLedger) -> None:
        self.allocator: Allocator | None = None
        self.ledger = ledger
        self._arrays: set[GpuArray] = set()

    def array(self, cuda: Cuda | None, shape: Shape, dtype: np.dtype[Any], owner: str, what: str) -> GpuArray:
        nbytes, allocator = math.prod(shape) * dtype.itemsize, self.allocator
        if not cuda:
            try:
                return GpuArray(shape, dtype, ArrayStorage(None, np.zeros(shape, dtype), free=lambda: None))
            except MemoryError:
                raise GpuError(f"The host has no room for {nbytes} bytes. Use a smaller array.") from None
        with cuda.current() as driver:
            address = allocator.allocate(nbytes) if allocator else int(driver("cuMemAlloc", nbytes))
        if not isinstance(address, int) or address <= 0:
            raise GpuError(f"The allocator gave {address!r} for {nbytes} bytes. It must return a device address.")

        def free() -> None:
            self._arrays.discard(array)
            self.ledger.set(array)
            with contextlib.suppress(GpuError), cuda.current() as driver:
                if allocator:  # The one that made it, whichever is set now.
                    driver.api.cuCtxSynchronize()  # cuMemFree waits like this by itself.
                    allocator.free(address)
                else:
                    driver("cuMemFree", address)

        self._arrays.add(array := GpuArray(shape, dtype, ArrayStorage(cuda, address, free)))
        self.ledger.set(array, [Allocation(owner, what, cuda.name, nbytes / 2**20, measured=True)])
        return array

    def close(self) -> None:
        for array in list(self._arrays):
            array.release()
