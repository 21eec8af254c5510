"""ONNX Runtime sessions that share the processor politely."""

from typing import Any

import onnxruntime

from engine_plugin.core.errors import ModelError

_ERRORS_ONLY = 3


def session(model: str | bytes, threads: int, name: object) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = _ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no base class.
        raise ModelError(f"{name} is damaged or is not an ONNX model ({error}). Download it again.") from None
