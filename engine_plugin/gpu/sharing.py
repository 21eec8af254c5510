"""A GL buffer or texture that CUDA can work on."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from engine_plugin.core import checks
from engine_plugin.core.errors import ClosedError, GpuError
from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu.array import ArrayStorage, GpuArray, Shape, address_of
from engine_plugin.gpu.cuda import Cuda
from engine_plugin.gpu.memory import GpuMemory
from engine_plugin.gpu.objects import TEXTURE_2D, GLObject

_MAP_FLAGS = {"read_write": 0, "read": 1, "write": 2}  # CUgraphicsMapResourceFlags.
_VIEW_ENDED = "This view of {} ended with its with block. Map it again, or keep a copy."


class SharedResource:
    """A GL buffer or texture that kernels and tensor libraries can work on, inside `map`.

    Made by `ai.gpu.share_buffer` and `ai.gpu.share_texture`. Use it on the thread that has the GL context.
    """

    def __init__(
        self, target: GLObject, cuda: Cuda | None, no_cuda: str, memory: GpuMemory, live: list["SharedResource"]
    ) -> None:
        """It is in `live` until it is released."""
        self._target, self._cuda, self._memory, self._live = target, cuda, memory, live
        self._apart = cuda.apart if cuda else no_cuda
        self._layout: tuple[Shape, np.dtype[Any]] | None = None
        self._resource: Any = None
        self._linear: GpuArray | None = None
        """The CUDA copy of a texture, whose own memory is tiled, or of an object on another card."""
        self._mapped = self._released = False
        self.reason = ""
        """Why `map` has to copy the contents through ordinary memory, or "" if it does not."""
        self._attach()
        live.append(self)

    @property
    def zero_copy(self) -> bool:
        """Whether the contents stay on the GPU when they are mapped. If not, `reason` says why."""
        return not self.reason

    @contextlib.contextmanager
    def map(self, access: str = "read_write") -> Iterator[GpuArray]:
        """A `with` block that gives the contents as an array, after all GL calls so far. GL must not use it inside.

        With "read", changes are not kept. With "write", every element must be written.
        """
        checks.choice("access", access, _MAP_FLAGS)
        if self._released:
            raise ClosedError(f"The sharing of {self._target} has ended. Share it again.")
        self._check_unmapped()
        shape, dtype = self._attach()
        try:
            with self._through_host(access, shape, dtype) if self._resource is None else self._on_card(access) as data:
                storage, self._mapped = ArrayStorage(self._cuda, data), True
                try:
                    yield GpuArray(shape, dtype, storage)
                finally:
                    self._mapped = False
                    storage.ended = _VIEW_ENDED.format(self._target)
                    if (cuda := self._cuda) and not self._released:
                        for stream in storage.streams:
                            cuda.order(stream, cuda.stream)
        finally:
            if self._released:
                self._drop()

    def detach(self) -> None:
        """Call it before giving the object new storage, as `orphan()` does. The next `map` attaches again.

        A change of size is noticed without it.
        """
        self._check_unmapped()
        self._drop()

    def release(self) -> None:
        """End the sharing, before or after the object or its context goes. The object stays the game's."""
        if not self._released:
            self._released = True
            self._live.remove(self)
            if not self._mapped:  # Otherwise at the end of the block.
                self._drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<Shared {self._target}, {'on the card' if self.zero_copy else 'through the host: ' + self.reason}>"

    def _check_unmapped(self) -> None:
        if self._mapped:
            raise GpuError(f"The {self._target} is already mapped. Leave that with block first.")

    def _attach(self) -> tuple[Shape, np.dtype[Any]]:
        target, cuda = self._target, self._cuda
        target.check()
        shape, dtype = layout = target.layout()
        if self._layout is None or layout != self._layout:
            self._drop()
            texture = target.kind == "texture"
            self.reason = self._apart
            if not self.reason and texture and shape[2] == 3:
                self.reason = "CUDA cannot map a texture with three channels; use four"
            if cuda and (texture or self.reason):
                self._linear = self._memory.array(cuda, shape, dtype, str(target), "copy")
            if cuda and not self.reason:
                self._register(cuda)
            # A driver pads and tiles a texture, and does not say by how much.
            mb = math.prod(shape) * dtype.itemsize / 2**20
            self._memory.ledger.set(self, [Allocation(str(target), "shared", "gl", mb, measured=not texture)])
            self._layout = layout
        return layout

    def _register(self, cuda: Cuda) -> None:
        target = self._target
        try:
            with cuda.current() as driver:
                if target.kind == "texture":
                    self._resource = driver("cuGraphicsGLRegisterImage", target.name, TEXTURE_2D, 0)
                else:
                    self._resource = driver("cuGraphicsGLRegisterBuffer", target.name, 0)
        except GpuError as error:
            self.reason = f"CUDA would not take {target}: {error}"
            self._linear = self._linear or self._memory.array(cuda, *target.layout(), str(target), "copy")

    def _drop(self) -> None:
        resource, linear = self._resource, self._linear
        self._resource = self._linear = self._layout = None
        # Without its GL context the driver can crash here. The registration then goes with the CUDA context.
        if self._cuda and resource is not None and self._target.reachable:
            with contextlib.suppress(GpuError, ClosedError), self._cuda.current() as driver:
                driver("cuGraphicsUnregisterResource", resource)
        if linear:
            linear.release()
        self._memory.ledger.set(self)

    @contextlib.contextmanager
    def _through_host(self, access: str, shape: Shape, dtype: np.dtype[Any]) -> Iterator[Any]:
        host, linear = np.zeros(shape, dtype), self._linear
        if access != "write":
            self._target.read(host)
            if linear:
                linear.write(host)
        yield address_of(linear) if linear else host
        if access != "read" and not self._released:
            self._target.check()
            self._target.write(linear.read() if linear else host)

    @contextlib.contextmanager
    def _on_card(self, access: str) -> Iterator[int]:
        cuda, resource, linear = self._cuda, self._resource, self._linear
        assert cuda
        with cuda.current() as driver:
            driver("cuGraphicsResourceSetMapFlags", resource, _MAP_FLAGS[access])
            driver("cuGraphicsMapResources", 1, resource, cuda.stream)
            try:
                if linear:
                    tiled = driver("cuGraphicsSubResourceGetMappedArray", resource, 0, 0)
                    if access != "write":
                        _copy(cuda, tiled, linear, to_texture=False)
                    yield address_of(linear)
                    if access != "read" and not self._released:
                        _copy(cuda, tiled, linear, to_texture=True)
                else:  # The address may differ at each mapping.
                    yield int(driver("cuGraphicsResourceGetMappedPointer", resource)[0])
            except BaseException:
                driver.api.cuGraphicsUnmapResources(1, resource, cuda.stream)  # Its failure would hide the cause.
                raise
            driver("cuGraphicsUnmapResources", 1, resource, cuda.stream)


def _copy(cuda: Cuda, tiled: Any, array: GpuArray, *, to_texture: bool) -> None:
    api = cuda.driver.api
    copy = api.CUDA_MEMCPY2D()
    copy.Height, copy.WidthInBytes = array.shape[0], (row := array.nbytes // array.shape[0])
    texture, linear = ("dst", "src") if to_texture else ("src", "dst")
    fields = {
        f"{texture}MemoryType": api.CUmemorytype.CU_MEMORYTYPE_ARRAY,
        f"{texture}Array": tiled,
        f"{linear}MemoryType": api.CUmemorytype.CU_MEMORYTYPE_DEVICE,
        f"{linear}Device": address_of(array),
        f"{linear}Pitch": row,
    }
    for name, value in fields.items():
        setattr(copy, name, value)
    try:
        cuda.driver("cuMemcpy2DAsync", copy, cuda.stream)
    except GpuError:
        # Within a card it may refuse rows that cuMemAllocPitch did not pad. The slower copy takes any,
        # and runs on the default stream, as mapping does.
        cuda.driver("cuMemcpy2DUnaligned", copy)
