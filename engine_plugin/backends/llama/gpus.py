"""The graphics cards that the installed build of llama.cpp can use, whether through CUDA, Vulkan or Metal."""

import ctypes

import llama_cpp as lib

from engine_plugin.backends.llama import ggml
from engine_plugin.gpu.placement import GpuDevice, GpuSurvey
from engine_plugin.system.builds import install_command

_DEDICATED, _INTEGRATED = 1, 2
_CARD_TYPES = (_DEDICATED, _INTEGRATED)


def kind_of(family: str) -> str:
    return "metal" if family == "MTL" else family.lower()


def handles() -> dict[str, int]:
    """By name, as in "cuda:0". Listing them takes no video memory."""
    lib.llama_backend_init()
    found: dict[str, int] = {}
    for number in range(ggml.call("ggml_backend_dev_count")):
        device = ggml.call("ggml_backend_dev_get", number)
        if ggml.call("ggml_backend_dev_type", device) in _CARD_TYPES:
            family = ggml.call("ggml_backend_reg_name", ggml.call("ggml_backend_dev_backend_reg", device))
            kind = kind_of(family.decode())
            found[f"{kind}:{sum(name.startswith(kind + ':') for name in found)}"] = device
    return found


def survey() -> GpuSurvey:
    cards = tuple(_describe(name, device) for name, device in handles().items())
    if cards:
        return GpuSurvey(cards)
    builds = [name for name in ("CUDA", "Vulkan", "Metal") if any(ggml.FOLDER.glob(f"*ggml-{name.lower()}*"))]
    if builds:
        return GpuSurvey(missing=f"llama.cpp's {builds[0]} build found no card; install or update the graphics driver")
    command = install_command(card=True)
    return GpuSurvey(missing=f"llama-cpp-python was built for the CPU only; with a graphics card, run: {command}")


def _describe(name: str, device: int) -> GpuDevice:
    found = ggml.DeviceProperties()
    ggml.call("ggml_backend_dev_get_props", device, ctypes.byref(found))
    kind, _, index = name.partition(":")
    return GpuDevice(
        kind,
        int(index),
        found.description.decode(errors="replace"),
        found.memory_free / 2**20,
        found.memory_total / 2**20,
        (found.device_id or b"").decode(),
        found.type == _INTEGRATED,
    )
