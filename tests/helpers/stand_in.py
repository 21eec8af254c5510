"""Gives a worker a graphics card that is really llama.cpp's CPU device, so that all but the card itself runs.

A test installs this as the workers' `sitecustomize`. The file that STAND_IN names holds the fault, if any.
"""

import os
import sys
import threading
from pathlib import Path

if sys.orig_argv[-1].startswith("engine_plugin.workers.child."):
    from engine_plugin.backends.llama import ggml, gpus, model
    from engine_plugin.gpu.placement import GpuDevice
    from engine_plugin.workers.pipe import ParentPipe

    fault = Path(os.environ["STAND_IN"]).read_text()
    gpus.handles = lambda: {"cuda:0": ggml.call("ggml_backend_dev_get", 0)}
    load, send, pulsed = model.lib.llama_model_load_from_file, ParentPipe.send, threading.Event()

    def noting_send(parent, *packet):
        send(parent, *packet)
        if packet[0] == "on_load":
            pulsed.set()

    def describe(*_):
        if fault == "driver":  # A real one takes long enough to start for the worker to send a pulse first.
            while not pulsed.wait(0.001):
                sum(range(100_000))
            os.abort()
        return GpuDevice("cuda", 0, "Stand-in", 4096, 8192)

    def faulty_load(path, params):
        if params.n_gpu_layers and fault:
            return os.abort() if fault == "abort" else None
        return load(path, params)

    model.lib.llama_model_load_from_file, gpus._describe, ParentPipe.send = faulty_load, describe, noting_send
