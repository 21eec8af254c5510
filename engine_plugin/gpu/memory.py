"""The plugin's own CUDA memory."""

import contextlib
from typing import Any, Protocol

import numpy as np

from engine_plugin.core.errors import GpuError
from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu.array import GpuArray, Shape
from engine_plugin.gpu.cuda import Cuda
from engine_plugin.gpu.ledger import VramLedger


class Allocator(Protocol):
    """Both are called with the device's primary context current."""

    def allocate(self, nbytes: int, /) -> int:
        """Return a device address."""

    def free(self, address: int, /) -> object:
        """No work of the plugin's is using the memory any more."""


class GpuMemory:
    def __init__(self, ledger: VramLedger) -> None:
        self.allocator: Allocator | None = None
        self._ledger = ledger
        self._arrays: set[GpuArray] = set()

    def array(self, cuda: Cuda | None, shape: Shape, dtype: np.dtype[Any], owner: str, what: str) -> GpuArray:
        array, allocator = GpuArray(shape, dtype, cuda), self.allocator
        if not cuda:
            array._free = lambda: None
            return array
        with cuda.current() as driver:
            address = allocator.allocate(array.nbytes) if allocator else int(driver("cuMemAlloc", array.nbytes))
        if not isinstance(address, int) or address <= 0:
            raise GpuError(f"The allocator gave {address!r} for {array.nbytes} bytes. It must return a device address.")

        def free() -> None:
            self._arrays.discard(array)
            self._ledger.set(array)
            with contextlib.suppress(GpuError), cuda.current() as driver:
                if allocator:  # The one that made it, whichever is set now.
                    driver.api.cuCtxSynchronize()  # cuMemFree waits like this by itself.
                    allocator.free(address)
                else:
                    driver("cuMemFree", address)

        array._pointer, array._free = address, free
        self._arrays.add(array)
        self._ledger.set(array, [Allocation(owner, what, cuda.name, array.nbytes / 2**20, measured=True)])
        return array

    def close(self) -> None:
        for array in list(self._arrays):
            array.release()
