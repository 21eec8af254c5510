"""ONNX Runtime sessions that share the processor politely, and any ONNX model as a stage."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from engine_plugin.core.errors import GpuError, InputError, ModelError
from engine_plugin.core.results import Values
from engine_plugin.core.slots import RESERVED, Slot, copy_input
from engine_plugin.frame import policy
from engine_plugin.system.machine import this_machine

_ERRORS_ONLY, _FATAL_ONLY = 3, 4
_PROVIDERS = {
    "cpu": ("CPUExecutionProvider", "onnxruntime"),
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu"),
    "tensorrt": ("TensorrtExecutionProvider", "onnxruntime-gpu and TensorRT"),
    "directml": ("DmlExecutionProvider", "onnxruntime-directml"),
}


def session(model: str | bytes, threads: int, name: object, providers: Sequence[str] = ("cpu",)) -> Any:
    """On the first of `providers` that works."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = _ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    reasons = []
    for provider in providers:
        wanted, package = _PROVIDERS[provider]
        if wanted not in onnxruntime.get_available_providers():
            reasons.append(f"{provider} needs {package} installed in place of onnxruntime")
            continue
        options.enable_mem_pattern = provider != "directml"  # It refuses a session that has this.
        rest = [_PROVIDERS["cuda"][0]] if provider == "tensorrt" else []  # For the nodes that TensorRT lacks.
        try:
            made = onnxruntime.InferenceSession(model, options, providers=[wanted, *rest])
        except Exception as error:  # Its errors share no base class.
            if provider == "cpu":
                raise ModelError(f"{name} is damaged or is not an ONNX model ({error}). Download it again.") from None
            reasons.append(f"{provider} failed ({error})")
            continue
        if made.get_providers()[0] == wanted:  # It falls back to the CPU without raising.
            return made
        reasons.append(f"{provider} found no card, or lacks one of its libraries")
    raise GpuError(f"{name} cannot run as asked: {'; '.join(reasons)}. Or add 'cpu' to the list of providers.")


class OnnxModel:
    def __init__(
        self, path: str, providers: Sequence[str], threads: int | None, inputs: Sequence[Slot], outputs: Sequence[Slot]
    ) -> None:
        spare = max(1, policy.threads_for(this_machine().cores)[0])
        self._session = session(path, threads or spare, path, providers)
        self._quiet = onnxruntime.RunOptions()
        self._quiet.log_severity_level = _FATAL_ONLY  # A failure is raised, and need not be printed as well.
        self._path = path
        self._inputs = [(slot, _in_model(slot), slot.dtype and np.dtype(slot.dtype)) for slot in inputs]
        self._outputs, self._fetched = [slot.name for slot in outputs], [_in_model(slot) for slot in outputs]

    def __call__(self, /, **inputs: Any) -> Values:
        feeds = {}
        for slot, name, dtype in self._inputs:
            value = inputs[slot.name]
            if dtype and (type(value) is not np.ndarray or value.dtype != dtype):
                value = copy_input(slot, value).astype(dtype, copy=False)
            feeds[name] = value
        try:
            return dict(zip(self._outputs, self._session.run(self._fetched, feeds, self._quiet), strict=True))
        except Exception as error:
            shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in feeds.items())
            raise InputError(f"{self._path} failed on inputs shaped {shapes}: {error}") from None

    def batch(self, items: list[Values]) -> list[Values]:
        """Neighbours of one shape are joined along the first axis."""
        results = []
        for shapes, run in itertools.groupby(items, lambda item: [np.shape(item[s.name]) for s, *_ in self._inputs]):
            group = list(run)
            joinable = all(shapes) and all(not (s.shape and isinstance(s.shape[0], int)) for s, *_ in self._inputs)
            if len(group) == 1 or not joinable:
                results += [self(**item) for item in group]
                continue
            whole = self(**{name: np.concatenate([item[name] for item in group]) for name in group[0]})
            if any(np.shape(value)[:1] != (len(group) * shapes[0][0],) for value in whole.values()):
                raise InputError(f"The first axis of {self._path} is not a batch in every output. Leave batch= out.")
            parts = [np.split(value, len(group)) for value in whole.values()]
            results += [dict(zip(whole, own, strict=True)) for own in zip(*parts, strict=True)]
        return results


def _in_model(slot: Slot) -> str:
    return slot.name[:-1] if slot.name[:-1] in RESERVED and slot.name.endswith("_") else slot.name
