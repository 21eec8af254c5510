"""The CUDA driver, through cuda-bindings, with its status codes turned into errors."""

import importlib
from typing import Any

from engine_plugin.core.errors import GpuError

INSTALL = 'pip install "engine-plugin[cuda]"'
INSTALL_12 = 'pip install "cuda-bindings<13" nvidia-cuda-nvrtc-cu12'

_TEXT_BYTES = 256
_OLD_DRIVER = f"Update the NVIDIA driver, or install the 12.x line: {INSTALL_12}"
_FIXES = {
    "CUDA_ERROR_NO_DEVICE": "The driver sees no NVIDIA card. Check CUDA_VISIBLE_DEVICES",
    "CUDA_ERROR_OUT_OF_MEMORY": "The card is full. Release something, or lower vram_mb",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH": "The driver was updated while in use. Restart the machine",
    "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT": "The OpenGL context is lost or not current. Share the object again",
    "CUDA_ERROR_ILLEGAL_ADDRESS": "A kernel went outside its memory. CUDA is unusable until the game restarts",
    "CUDA_ERROR_LAUNCH_FAILED": "A kernel crashed. CUDA is unusable until the game restarts",
    "CUDA_ERROR_LAUNCH_TIMEOUT": "A kernel ran so long that the system reset the card. Cut it into smaller ones",
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": _OLD_DRIVER,
    "CUDA_ERROR_INVALID_IMAGE": _OLD_DRIVER,
    "CUDA_ERROR_INSUFFICIENT_DRIVER": _OLD_DRIVER,
}


def bindings(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError:
        raise GpuError(f"The package cuda-bindings is not installed. Run: {INSTALL}") from None


class Driver:
    """`driver("cuMemAlloc", 16)` returns what follows the status: nothing, one value or a tuple."""

    def __init__(self) -> None:
        self.api = bindings("driver")
        try:
            status = self.api.cuInit(0)[0]
        except (RuntimeError, OSError):
            raise GpuError("No NVIDIA driver was found. CUDA needs an NVIDIA card and its driver.") from None
        if status:
            raise _error("cuInit", status)
        version, needed = self("cuDriverGetVersion") // 1000, self.api.CUDA_VERSION // 1000
        if version < needed:
            raise GpuError(f"The driver offers CUDA {version} and cuda-bindings needs {needed}. {_OLD_DRIVER}.")

    def __call__(self, name: str, *arguments: Any) -> Any:
        status, *values = getattr(self.api, name)(*arguments)
        if status:
            raise _error(name, status)
        return values[0] if len(values) == 1 else tuple(values)

    def text(self, name: str, device: Any) -> str:
        return bytes(self(name, _TEXT_BYTES, device)).partition(b"\0")[0].decode(errors="replace")

    def attribute(self, name: str, device: Any) -> int:
        which = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self("cuDeviceGetAttribute", which, device))


def _error(name: str, status: Any) -> GpuError:
    fix = _FIXES.get(status.name)
    return GpuError(f"{name} failed with {status.name}." + (f" {fix}." if fix else ""))
