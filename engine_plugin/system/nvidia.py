"""CTranslate2 and llama.cpp look for NVIDIA's libraries by name, and not in the folders where pip puts them."""

import contextlib
import ctypes
import sys
from pathlib import Path

if sys.platform == "win32":
    _FOLDER, _FILE = "bin", "{}64_12.dll"
else:
    _FOLDER, _FILE = "lib", "lib{}.so.12"


def load_cublas() -> bool:
    """Load version 12 from pip's package or the system. A later search by name then finds it loaded."""
    return _load("cublas", "cublasLt", "cublas")


def load_runtime() -> bool:
    return _load("cuda_runtime", "cudart")


def _load(package: str, *libraries: str) -> bool:
    # On Windows, mode 0 searches PATH as CTranslate2 does. That is where NVIDIA's installer puts it.
    places = [(folder, None) for entry in sys.path if (folder := Path(entry, "nvidia", package, _FOLDER)).is_dir()]
    for folder, mode in [*places, (Path(), 0)]:
        with contextlib.suppress(OSError):
            for name in libraries:
                ctypes.CDLL(str(folder / _FILE.format(name)), winmode=mode)
            return True
    return False
