"""Which of llama-cpp-python's prebuilt wheels suits this machine.

run.py runs this file before anything is installed, so it imports only the standard library.
"""

import ctypes
import platform
import sys

LLAMA_VERSION = "0.3.38"
LLAMA = f"llama-cpp-python=={LLAMA_VERSION}"
MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"

_DEDICATED = 2
_MOST_CARDS = 16


class _InstanceOptions(ctypes.Structure):
    _fields_ = (("structure_type", ctypes.c_int), ("unused", ctypes.c_void_p * 7))


class _VulkanProperties(ctypes.Structure):
    _fields_ = (
        ("versions_and_ids", ctypes.c_uint32 * 4),
        ("type", ctypes.c_int),
        ("name", ctypes.c_char * 256),
        ("limits", ctypes.c_uint64 * 128),
    )


def vulkan_devices() -> dict[str, int]:
    """The type of each, by name. A broken driver can crash this, so call it in a process of its own."""
    try:
        vulkan = ctypes.CDLL("vulkan-1" if sys.platform == "win32" else "libvulkan.so.1")
    except OSError:
        return {}
    instance, count, devices = ctypes.c_void_p(), ctypes.c_uint32(_MOST_CARDS), (ctypes.c_void_p * _MOST_CARDS)()
    if vulkan.vkCreateInstance(ctypes.byref(_InstanceOptions(1)), None, ctypes.byref(instance)):
        return {}
    listed = vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) >= 0
    found, properties = {}, _VulkanProperties()
    for device in devices[: count.value * listed]:
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), ctypes.byref(properties))
        found[properties.name.decode(errors="replace")] = properties.type
    vulkan.vkDestroyInstance(instance, None)
    return found


def dedicated_cards() -> list[str]:
    if sys.platform == "darwin":
        return ["Apple's GPU"] if platform.machine() == "arm64" else []
    return [name for name, kind in vulkan_devices().items() if kind == _DEDICATED]


def build_for(*, card: bool) -> str:
    """Vulkan serves every maker's cards. The CUDA wheels need more libraries, and are built without AVX2."""
    return "cpu" if not card else "metal" if sys.platform == "darwin" else "vulkan"


def pip_install(arguments: str) -> str:
    """The command for this very Python, as its system's usual shell wants it."""
    python = sys.executable
    if " " in python:
        python = f'& "{python}"' if sys.platform == "win32" else f'"{python}"'
    return f"{python} -m pip install {arguments}"


def install_command(*, card: bool) -> str:
    return pip_install(f"--force-reinstall --no-deps {LLAMA} --index-url {MAKERS_INDEX}/{build_for(card=card)}")


if __name__ == "__main__":
    print(build_for(card=bool(dedicated_cards())))
