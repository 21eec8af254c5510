"""CUDA C++, compiled at run time by NVRTC."""

import numbers
from typing import Any

import numpy as np

from engine_plugin.core import checks
from engine_plugin.core.errors import GpuError, InputError
from engine_plugin.gpu.cuda import Cuda
from engine_plugin.gpu.driver import INSTALL, INSTALL_12, bindings


class Kernel:
    """A compiled CUDA function, from `ai.gpu.kernel`. It lasts as long as the engine."""

    def __init__(self, cuda: Cuda, source: str, name: str) -> None:
        self.name = name
        """The name of the function in its source."""
        self._cuda = cuda
        image = compile_source(source, name, cuda.architecture)
        with cuda.current() as driver:
            cuda.modules.append(module := driver("cuModuleLoadData", image))
            status, self._function = driver.api.cuModuleGetFunction(module, name.encode())
            if status:
                raise InputError(f'The source has no kernel {name!r}. Declare it extern "C" __global__.')
            self._sizes: list[int] = []
            while not (found := driver.api.cuFuncGetParamInfo(self._function, len(self._sizes)))[0]:
                self._sizes.append(found[2])

    def launch(self, blocks: int | tuple[int, ...], threads: int | tuple[int, ...], *arguments: Any) -> None:
        """Queue a run of `blocks` blocks of `threads` threads on `ai.gpu.stream`, and return without waiting.

        An array is passed as its address, an int as `int` and a float as `float`. Use numpy's scalars for the rest.
        """
        values = [_value(argument) for argument in arguments]
        # The driver reads as many bytes as the kernel declares, so a mistake here would be a crash there.
        if (sizes := [value.nbytes for value in values]) != self._sizes:
            raise InputError(
                f"The kernel {self.name} takes arguments of {self._sizes} bytes, and was given {sizes}. "
                "Check their number, and pass 64-bit values as numpy.int64 or numpy.float64."
            )
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        grid = *_three("blocks", blocks), *_three("threads", threads)
        with self._cuda.current() as driver:
            driver("cuLaunchKernel", self._function, *grid, 0, self._cuda.stream, addresses.ctypes.data, 0)


def compile_source(source: str, name: str, architecture: int) -> bytes:
    """Machine code for a card such as 86. For one newer than NVRTC knows, PTX, which the driver finishes."""
    nvrtc = bindings("nvrtc")
    try:
        _, known = nvrtc.nvrtcGetSupportedArchs()
    except (RuntimeError, OSError):
        raise GpuError(f"NVRTC, the CUDA compiler, is not installed. Run: {INSTALL}") from None
    if architecture < min(known):
        raise GpuError(
            f"This NVRTC no longer compiles for the card (compute capability {architecture / 10}). "
            f"Install the 12.x line: {INSTALL_12}"
        )
    exact = architecture in known
    target = f"sm_{architecture}" if exact else f"compute_{max(one for one in known if one < architecture)}"
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), f"{name}.cu".encode(), 0, [], [])

    def fetch(what: str) -> bytes:
        data = bytes(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1] + 1)  # NVRTC writes into it.
        getattr(nvrtc, f"nvrtcGet{what}")(program, data)
        return data[:-1]

    try:
        if nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={target}".encode()])[0]:
            log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
            raise InputError(f"The kernel {name} does not compile:\n{log}")
        return fetch("CUBIN" if exact else "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _value(argument: Any) -> Any:
    if interface := getattr(argument, "__cuda_array_interface__", None):
        return np.array(interface["data"][0], np.uintp)
    if isinstance(argument, np.generic | bool):
        return np.array(argument)
    if isinstance(argument, numbers.Integral):
        return np.array(checks.integer("An int for a kernel", argument, -(2**31), 2**31 - 1), np.int32)
    if isinstance(argument, float):
        return np.array(argument, np.float32)
    raise InputError(
        f"A kernel takes numbers and CUDA arrays, not {type(argument).__name__}. Copy host data into ai.gpu.array()."
    )


def _three(name: str, size: int | tuple[int, ...]) -> list[int]:
    lengths = size if isinstance(size, tuple) else (size,)
    if not 1 <= len(lengths) <= 3:
        raise InputError(f"{name} must be a number or a tuple of up to three, not {size!r}.")
    return [checks.integer(name, length, 1, 2**31 - 1) for length in (*lengths, 1, 1)[:3]]
