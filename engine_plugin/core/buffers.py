"""Puts outputs into memory that the caller owns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Values
from engine_plugin.core.slots import Slot


class OutputBuffers:
    def __init__(self, slots: Sequence[Slot], given: object) -> None:
        if not isinstance(given, Mapping):
            raise InputError(f"into must be a dictionary of buffers by output, not {type(given).__name__}.")
        self._arrays = {name: _writable(name, buffer) for name, buffer in given.items()}
        for name in given if slots else ():
            checks.choice("output", name, [slot.name for slot in slots])

    def fill(self, outputs: Values) -> Values:
        """`outputs`, with the filled part of its buffer in place of each that has one. All fit, or none is written."""
        planned = {name: _plan(name, outputs[name], array) for name, array in self._arrays.items() if name in outputs}
        filled = dict(outputs)
        for name, (source, target) in planned.items():
            np.copyto(target, source, casting="same_kind")
            if isinstance(outputs[name], Audio):
                filled[name] = audio = Audio(np.zeros(0), outputs[name].rate)
                audio.samples = target
            else:
                filled[name] = target.data if isinstance(outputs[name], str | bytes) else target
        return filled


def _writable(name: str, buffer: Any) -> Any:
    try:
        array = buffer if isinstance(buffer, np.ndarray) else np.asarray(memoryview(buffer))
    except (TypeError, ValueError):
        raise InputError(f"into[{name!r}] must be an array or a bytearray, not {type(buffer).__name__}.") from None
    if not array.flags.writeable:
        raise InputError(f"into[{name!r}] is read-only. Give a buffer that can be written, such as a bytearray.")
    return array


def _plan(name: str, value: object, array: Any) -> tuple[Any, Any]:
    """The value as an array, and the part of the buffer that takes it."""
    value = value.encode() if isinstance(value, str) else value.samples if isinstance(value, Audio) else value
    try:
        source = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
    except ValueError:
        source = np.array(None)
    if source.dtype.kind not in "biufc":
        raise InputError(f"The output {name!r} is not an array, sound or text, so it cannot go into a buffer.")
    if array.dtype == np.uint8 and array.ndim == 1 and array.flags.c_contiguous:  # Plain bytes take any type.
        array = array[: len(array) - len(array) % source.itemsize].view(source.dtype)
    if not np.can_cast(source.dtype, array.dtype, "same_kind"):
        raise InputError(f"The output {name!r} is {source.dtype} and its buffer is {array.dtype}. Make them agree.")
    if source.ndim == array.ndim > 0 and source.shape[1:] == array.shape[1:] and len(source) <= len(array):
        return source, array[: len(source)]
    if source.squeeze().shape == array.squeeze().shape:
        return source.reshape(array.shape), array
    if array.ndim == 1 and array.flags.c_contiguous and source.size <= array.size:
        return source, array[: source.size].reshape(source.shape)
    raise InputError(
        f"The output {name!r} is shaped {source.shape}, which does not fit its buffer of {array.shape} {array.dtype}. "
        "Give one of that shape, one with more rows, or a flat one that is long enough."
    )
