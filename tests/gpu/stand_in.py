"""Gives a worker a graphics card that is really llama.cpp's CPU device, so that all but the card itself runs.

A test installs this as the workers' `sitecustomize`. The file that STAND_IN names holds the fault, if any.
"""

import os
import sys
from pathlib import Path

if "engine_plugin.runtime.worker" in sys.orig_argv or "engine_plugin.runtime.devices" in sys.orig_argv:
    from engine_plugin.backends.llama import cards, ggml, model
    from engine_plugin.gpu.placement import Card

    fault = Path(os.environ["STAND_IN"]).read_text()
    cards.handles = lambda: {"cuda:0": ggml.call("ggml_backend_dev_get", 0)}
    cards._describe = lambda *_: os.abort() if fault == "driver" else Card("cuda", 0, "Stand-in", 4096, 8192)
    load = model.lib.llama_model_load_from_file

    def faulty_load(path, params):
        if params.n_gpu_layers and fault:
            return os.abort() if fault == "abort" else None
        return load(path, params)

    model.lib.llama_model_load_from_file = faulty_load
