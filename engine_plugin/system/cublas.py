"""CTranslate2 looks for cuBLAS 12 by name in the middle of its first pass, and not in pip's folders."""

import contextlib
import ctypes
import sys
from pathlib import Path

if sys.platform == "win32":
    _FOLDER, _NAMES = "nvidia/cublas/bin", ("cublasLt64_12.dll", "cublas64_12.dll")
else:
    _FOLDER, _NAMES = "nvidia/cublas/lib", ("libcublasLt.so.12", "libcublas.so.12")


def load_cublas() -> bool:
    """Load it from pip's package or the system. A later search by name then finds it loaded."""
    # On Windows, mode 0 searches PATH as CTranslate2 does. That is where NVIDIA's installer puts it.
    places = [(Path(entry, _FOLDER), None) for entry in sys.path if Path(entry, _FOLDER).is_dir()]
    for folder, mode in [*places, (Path(), 0)]:
        with contextlib.suppress(OSError):
            for name in _NAMES:
                ctypes.CDLL(str(folder / name), winmode=mode)
            return True
    return False
