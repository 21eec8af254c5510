"""An array in CUDA memory, or in the host's when there is no CUDA, that other libraries take without a copy."""

import ctypes
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from engine_plugin.core.errors import ClosedError, GpuError, InputError
from engine_plugin.gpu.cuda import DEFAULT_STREAM, Cuda

Shape = tuple[int, ...]

_DL_CPU, _DL_CUDA = 1, 2
_NO_SYNCHRONISATION = -1
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class GpuArray:
    """Contiguous, in C order. Made by `Gpu.array` and `Shared.map`.

    What another library makes of it points at the same memory, and must not outlive it.
    """

    def __init__(self, shape: Shape, dtype: np.dtype[Any], cuda: Cuda | None, pointer: int = 0) -> None:
        self.shape, self.dtype = shape, dtype
        self._cuda, self._pointer = cuda, pointer
        try:
            self._host = None if cuda else np.zeros(shape, dtype)
        except MemoryError:
            raise GpuError(f"The host has no room for {self.nbytes} bytes. Use a smaller array.") from None
        self._ended = ""
        self._free: Callable[[], None] | None = None
        self._streams: set[int] = set()
        """Every stream that may have work on it, which must finish before the memory goes."""

    @property
    def device(self) -> str:
        return self._cuda.name if self._cuda else "cpu"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> npt.NDArray[Any]:
        """A copy on the host. It waits for the card."""
        if not self._cuda:
            return np.array(self)
        result = np.empty(self.shape, self.dtype)
        with self._cuda.current() as driver:
            driver("cuMemcpyDtoHAsync", result.ctypes.data, self._address(), self.nbytes, self._cuda.stream)
            self._cuda.finish()
        return result

    def write(self, values: "npt.ArrayLike | GpuArray") -> None:
        """Copy from the host, broadcasting as numpy does, or from a `GpuArray` of the same shape and type."""
        if self._cuda and isinstance(values, GpuArray) and values._cuda:
            if (values.shape, values.dtype) != (self.shape, self.dtype):
                raise InputError(f"{values!r} cannot be copied into {self!r}. Give the same shape and type.")
            with self._cuda.current() as driver:
                driver("cuMemcpyDtoDAsync", self._address(), values._address(), self.nbytes, self._cuda.stream)
            return
        try:
            source = np.ascontiguousarray(np.broadcast_to(np.asarray(values, self.dtype), self.shape))
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"These values do not fit {self!r}: {error}.") from None
        if self._cuda:
            with self._cuda.current() as driver:  # The driver has copied pageable memory by the time it returns.
                driver("cuMemcpyHtoDAsync", self._address(), source.ctypes.data, self.nbytes, self._cuda.stream)
        else:
            np.asarray(self)[...] = source

    def release(self) -> None:
        """Free it. Releasing again does nothing, and a mapped array ends with its `with` block instead."""
        if free := self._free:
            self._free, self._ended = None, "This array was released. Make another with ai.gpu.array()."
            free()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        self._check()
        if self._host is None:
            raise GpuError(f"{self!r} is in video memory, where numpy cannot reach. Copy it with read().")
        return np.array(self._host, dtype) if copy else np.asarray(self._host, dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._cuda:
            raise AttributeError("This array is on the host, as ai.gpu.reason explains. Use numpy.asarray() or DLPack.")
        return {**self._interface(), "stream": self._cuda.stream}

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DL_CUDA, self._cuda.index) if self._cuda else (_DL_CPU, 0)

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if not self._cuda:
            return np.asarray(self).__dlpack__(**options)
        if options.get("copy") or options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError(f"{self!r} is only shared where it is. Copy it after from_dlpack(), or with read().")
        # numpy builds the capsule, with a destructor in C, and never reads the memory. Only the device is wrong.
        capsule = np.asarray(types.SimpleNamespace(__array_interface__=self._interface())).__dlpack__()
        device = (ctypes.c_int32 * 2).from_address(
            _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        )
        device[0], device[1] = self.__dlpack_device__()
        if stream != _NO_SYNCHRONISATION:
            self._streams.add(stream or DEFAULT_STREAM)
            self._cuda.order(self._cuda.stream, stream or DEFAULT_STREAM)
        return capsule

    def __repr__(self) -> str:
        return f"<GpuArray {self.shape} {self.dtype} on {self.device}>"

    def _interface(self) -> dict[str, Any]:
        data = self._address(), False
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": None}

    def _address(self) -> int:
        self._check()
        return self._pointer

    def _check(self) -> None:
        if self._ended:
            raise ClosedError(self._ended)


def layout(shape: int | Shape, dtype: npt.DTypeLike, nbytes: int | None = None) -> tuple[Shape, np.dtype[Any]]:
    """Check a shape and type. With `nbytes` they must fill it, and one length may be -1."""
    try:
        kind = np.dtype(dtype)
        if kind.kind not in "biufc" or not kind.isnative:
            raise TypeError("the type must be a number in this machine's byte order")
        nothing = np.zeros((), kind)  # Broadcasting it applies numpy's rules without allocating.
        if nbytes is None:
            view = np.broadcast_to(nothing, shape)
        elif nbytes % kind.itemsize:
            raise ValueError("the size is not a whole number of items")
        else:
            view = np.broadcast_to(nothing, nbytes // kind.itemsize).reshape(shape)
        if not view.size:
            raise ValueError("it would be empty")
    except (TypeError, ValueError) as error:
        subject = "an array" if nbytes is None else f"a buffer of {nbytes} bytes"
        raise InputError(f"The shape {shape!r} and type {dtype!r} do not suit {subject}: {error}.") from None
    return view.shape, kind
