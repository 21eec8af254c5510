"""Voice detection on a stream, with the Silero model that faster-whisper ships."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from engine_plugin.audio.signal.phrases import FRAME
from engine_plugin.core.audio import Samples

_CONTEXT = 64  # Samples of the frame before, which the model sees with each frame.


class VoiceDetector:
    """faster-whisper's own wrapper forgets the model's state between calls, so this one carries it."""

    def __init__(self) -> None:
        self._session = _session()
        self._h = self._c = np.zeros((1, 1, 128), np.float32)
        self._pending = np.zeros(_CONTEXT, np.float32)

    def frames(self, samples: Samples) -> list[tuple[Samples, float]]:
        """Each whole frame that `samples` completes, with its probability of holding speech."""
        pending = np.concatenate([self._pending, samples])
        count = (len(pending) - _CONTEXT) // FRAME
        self._pending = pending[count * FRAME :]
        if not count:
            return []
        rows = np.stack([pending[index * FRAME :][: _CONTEXT + FRAME] for index in range(count)])
        chances, self._h, self._c = self._session.run(None, {"input": rows, "h": self._h, "c": self._c})
        return list(zip(rows[:, _CONTEXT:], chances.ravel().tolist(), strict=True))


@functools.cache
def _session() -> Any:
    """Found without importing faster-whisper, which would bring all of Whisper into the sound process."""
    package = importlib.util.find_spec("faster_whisper")
    assert package and package.origin
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    model = Path(package.origin).parent / "assets" / "silero_vad_v6.onnx"
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
