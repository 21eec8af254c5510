"""Language models on llama.cpp."""

import importlib.util
from pathlib import Path

from engine_plugin.system import nvidia

# A CUDA build needs these as soon as it is imported.
_package = importlib.util.find_spec("llama_cpp")
if _package and _package.origin and any(Path(_package.origin).parent.glob("lib/*ggml-cuda*")):
    nvidia.load_runtime()
    nvidia.load_cublas()
