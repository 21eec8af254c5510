"""An array in CUDA memory, or in the host's when there is no CUDA, that other libraries take without a copy."""

import ctypes
import math
import types
from collections.abc import Callable
from dataclasses import dataclass, field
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


@dataclass(eq=False)
class ArrayStorage:
    """What a `GpuArray` shares with the owner of its memory."""

    cuda: Cuda | None
    data: Any
    """A device address, or with no CUDA a numpy array."""
    free: Callable[[], None] | None = None
    """None if the memory is only lent."""
    ended: str = ""
    """Why the array can no longer be used."""
    streams: set[int] = field(default_factory=set)
    """Every stream that may have work on it, which must finish before the memory goes."""


class GpuArray:
    """A contiguous array in C order, from `ai.gpu.array` or `shared.map`. With no CUDA it is in ordinary memory.

    PyTorch, CuPy and numpy take it without a copy, by DLPack. What they make of it must not outlive it.
    """

    def __init__(self, shape: Shape, dtype: np.dtype[Any], storage: ArrayStorage) -> None:
        self.shape = shape
        """The length of each axis."""
        self.dtype = dtype
        """The numpy type of its elements."""
        self._storage, self._cuda = storage, storage.cuda

    @property
    def device(self) -> str:
        """Where its memory is: a GPU such as "cuda:0", or "cpu"."""
        return self._cuda.name if self._cuda else "cpu"

    @property
    def nbytes(self) -> int:
        """The size of all its elements, in bytes."""
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> npt.NDArray[Any]:
        """Copy it into a new numpy array. This waits for the GPU to finish the calling thread's work."""
        if not self._cuda:
            return np.array(self)
        result = np.empty(self.shape, self.dtype)
        with self._cuda.current() as driver:
            driver("cuMemcpyDtoHAsync", result.ctypes.data, self._data(), self.nbytes, self._cuda.stream)
            self._cuda.finish()
        return result

    def write(self, values: "npt.ArrayLike | GpuArray") -> None:
        """Fill it from `values`, broadcasting as numpy does, or from a `GpuArray` of the same shape and type."""
        if self._cuda and isinstance(values, GpuArray) and values.device != "cpu":
            if (values.shape, values.dtype) != (self.shape, self.dtype):
                raise InputError(f"{values!r} cannot be copied into {self!r}. Give the same shape and type.")
            with self._cuda.current() as driver:
                driver("cuMemcpyDtoDAsync", self._data(), address_of(values), self.nbytes, self._cuda.stream)
            return
        try:
            source = np.ascontiguousarray(np.broadcast_to(np.asarray(values, self.dtype), self.shape))
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"These values do not fit {self!r}: {error}.") from None
        if self._cuda:
            with self._cuda.current() as driver:  # The driver has copied pageable memory by the time it returns.
                driver("cuMemcpyHtoDAsync", self._data(), source.ctypes.data, self.nbytes, self._cuda.stream)
        else:
            self._data()[...] = source

    def release(self) -> None:
        """Free its memory. Releasing again does nothing, and a mapped array ends with its `with` block instead."""
        if self._storage.free and not self._storage.ended:
            self._storage.ended = "This array was released. Make another with ai.gpu.array()."
            self._storage.free()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        data = self._data()
        if self._cuda:
            raise GpuError(f"{self!r} is in video memory, where numpy cannot reach. Copy it with read().")
        return np.array(data, dtype) if copy else np.asarray(data, dtype)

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
            self._storage.streams.add(stream or DEFAULT_STREAM)
            self._cuda.order(self._cuda.stream, stream or DEFAULT_STREAM)
        return capsule

    def __repr__(self) -> str:
        return f"<GpuArray {self.shape} {self.dtype} on {self.device}>"

    def _interface(self) -> dict[str, Any]:
        data = self._data(), False
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": None}

    def _data(self) -> Any:
        if self._storage.ended:
            raise ClosedError(self._storage.ended)
        return self._storage.data


def address_of(array: Any) -> int:
    """Of any library's array in CUDA memory."""
    return int(array.__cuda_array_interface__["data"][0])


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
