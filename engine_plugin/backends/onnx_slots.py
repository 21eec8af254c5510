"""The names, types and shapes of an ONNX file's tensors. Reading them loads the file, so a child process does it."""

import stat
from pathlib import Path

import numpy as np
import onnx

from engine_plugin.core.errors import ModelError, unreadable
from engine_plugin.core.slots import RESERVED, Slot


def slots(path: Path) -> tuple[tuple[Slot, ...], tuple[Slot, ...]]:
    """Its inputs and its outputs."""
    try:
        if stat.S_ISREG(path.stat().st_mode):  # A device or a pipe may never end.
            graph = onnx.load(path, format="protobuf", load_external_data=False).graph
            weights = {tensor.name for tensor in graph.initializer}
            if outputs := tuple(map(_slot, graph.output)):
                return tuple(_slot(one) for one in graph.input if one.name not in weights), outputs
    except OSError as error:
        raise ModelError(unreadable("ONNX model", path, error)) from None
    except Exception:  # Protobuf's errors, and those of fields that hold nonsense, share no base class.
        pass
    raise ModelError(f"{path} is cut short, or is not an ONNX model. Export or download it again.")


def _slot(info: onnx.ValueInfoProto) -> Slot:
    name, tensor = info.name + "_" * (info.name in RESERVED), info.type.tensor_type
    if not info.type.HasField("tensor_type"):  # A sequence or a map.
        return Slot(name)
    in_numpy = 0 < tensor.elem_type <= onnx.TensorProto.UINT64
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if in_numpy else None
    shape = tuple(map(_size, tensor.shape.dim)) if tensor.HasField("shape") else None
    return Slot(name, np.ndarray, dtype=dtype, shape=shape)


def _size(axis: onnx.TensorShapeProto.Dimension) -> int | str | None:
    fixed = axis.HasField("dim_value") and axis.dim_value >= 0  # Some exporters write -1 for any size.
    return axis.dim_value if fixed else axis.dim_param or None
