"""The graphics cards that CTranslate2 can use, and what a Whisper model needs on one."""

from pathlib import Path

import ctranslate2

from engine_plugin.backends.whisper.recogniser import check_folder
from engine_plugin.core.errors import GpuError
from engine_plugin.core.options import GptSettings
from engine_plugin.gpu import cuda
from engine_plugin.gpu.placement import GpuSurvey, VramNeeds
from engine_plugin.system.builds import pip_install
from engine_plugin.system.nvidia import load_cublas

_SCRATCH_MB = 150  # The attention scores of a full window, and the decoder's cache.


def survey() -> GpuSurvey:
    if not ctranslate2.get_cuda_device_count():
        return GpuSurvey(
            missing="CTranslate2 found no NVIDIA card with a driver for CUDA 12; if there is one, update its driver"
        )
    if not load_cublas():
        return GpuSurvey(missing=f"cuBLAS 12 is not installed; run: {pip_install('nvidia-cublas-cu12')}")
    try:
        return GpuSurvey(cuda.cards())
    except GpuError as error:
        return GpuSurvey(missing=str(error).rstrip("."))


def needs(path: Path, _: GptSettings | None = None) -> VramNeeds:
    """The weights are held as 16-bit floats, which is at most twice their size in the file."""
    check_folder(path)
    return VramNeeds((2 * (path / "model.bin").stat().st_size / 2**20,), _SCRATCH_MB)
