"""The names, types and shapes of an ONNX file's tensors.

The game needs them to build a graph, and the `onnx` package would load every weight into it to get them. This walks
the protobuf's outer fields and jumps over the rest, so it reads a few pages of any file.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from engine_plugin.core.errors import ModelError, unreadable
from engine_plugin.core.slots import RESERVED, Slot

# Field numbers and element types, from onnx.proto.
_GRAPH, _INITIALIZER, _INPUT, _OUTPUT, _TENSOR_NAME = 7, 5, 11, 12, 8
_DTYPES = dict(enumerate(["float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool"], 1))
_DTYPES |= {10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}
_FIXED_BYTES = {1: 8, 5: 4}

Span = tuple[int, int]


def slots(path: Path) -> tuple[tuple[Slot, ...], tuple[Slot, ...]]:
    """Its inputs and its outputs."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            graph = _Message(data, (0, len(data))).part(_GRAPH)
            weights = {one.text(_TENSOR_NAME) for one in graph.parts(_INITIALIZER)}
            inputs = tuple(_slot(one) for one in graph.parts(_INPUT) if one.text(1) not in weights)
            if outputs := tuple(_slot(one) for one in graph.parts(_OUTPUT)):
                return inputs, outputs
    except OSError as error:
        raise ModelError(unreadable("ONNX model", path, error)) from None
    except (ValueError, IndexError, KeyError, TypeError):
        pass
    raise ModelError(f"{path} is cut short, or is not an ONNX model. Export or download it again.")


def _slot(info: "_Message") -> Slot:
    name, tensor = info.text(1), info.part(2).part(1)
    name += "_" * (name in RESERVED)
    if not tensor.fields:  # A sequence or a map.
        return Slot(name)
    sizes = [size.fields[1][0] if 1 in size.fields else size.text(2) or None for size in tensor.part(2).parts(1)]
    shape = tuple(None if isinstance(size, int) and size >> 63 else size for size in sizes)  # Some write -1 for any.
    return Slot(name, np.ndarray, dtype=_DTYPES.get(tensor.fields[1][0]), shape=shape if 2 in tensor.fields else None)


class _Message:
    def __init__(self, data: mmap.mmap, span: Span) -> None:
        self._data, (self._at, end) = data, span
        self.fields: dict[int, list[Any]] = {}
        while self._at < end:
            number, wire = divmod(self._varint(), 8)
            if wire:
                length = self._varint() if wire == 2 else _FIXED_BYTES[wire]
                self._at += length
            self.fields.setdefault(number, []).append((self._at - length, self._at) if wire else self._varint())
        if self._at > end:
            raise ValueError

    def parts(self, number: int) -> Iterator["_Message"]:
        return (_Message(self._data, span) for span in self.fields.get(number, ()))

    def part(self, number: int) -> "_Message":
        return next(self.parts(number), None) or _Message(self._data, (0, 0))

    def text(self, number: int) -> str:
        start, end = self.fields.get(number, [(0, 0)])[0]
        return self._data[start:end].decode()

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._data[self._at]
            self._at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError
