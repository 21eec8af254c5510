"""A strict stand-in for the CUDA driver, for machines with no card.

Each call is first given to the real bindings, which convert its arguments before they miss the driver, and
each answer has as many values as they document. Device memory is host memory, mapped objects are real GL
objects, and a launch runs the kernel's own source, compiled by g++. Misuse raises AssertionError.
"""

import ctypes
import ctypes.util
import functools
import itertools
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np
from cuda.bindings import driver as real
from cuda.bindings import nvrtc  # noqa: F401  # It needs the real driver module, so it loads before that is replaced.

from engine_plugin.gpu.objects import GLBuffer, GLTexture
from engine_plugin.system.opengl import current_context

HAS_DRIVER = bool(ctypes.util.find_library("cuda"))
NAMES = "NVIDIA GeForce RTX 3060", "NVIDIA GeForce RTX 4070"

_PITCH_BYTES = 16
_NEEDS_NO_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuGLGetDevices", "cuCtxPush")
_PRELUDE = """#include <cmath>
#include <utility>
#define __global__
struct Three { unsigned x, y, z; };
static Three blockIdx, threadIdx, blockDim, gridDim;
template <class... A, size_t... I> void call(void (*f)(A...), void** values, std::index_sequence<I...>) {
    f(*static_cast<A*>(values[I])...);
}
template <class... A> void run(void (*f)(A...), Three* sizes, void** values) {
    gridDim = sizes[0], blockDim = sizes[1];
#define EACH(at, end) for (at.z = 0; at.z < end.z; ++at.z) for (at.y = 0; at.y < end.y; ++at.y) \\
    for (at.x = 0; at.x < end.x; ++at.x)
    EACH(blockIdx, gridDim) EACH(threadIdx, blockDim) call(f, values, std::index_sequence_for<A...>());
}
template <class... A> int size(void (*)(A...), unsigned i) {
    int sizes[] = {sizeof(A)..., 0};
    return sizes[i];
}
"""
_checked = set()


@functools.cache
def on_host(source):
    """Compile CUDA source for the processor. Its threads run one after another, so they may not cooperate."""
    entries = [
        f'extern "C" void run_{name}(Three* sizes, void** values) {{ run({name}, sizes, values); }}\n'
        f'extern "C" int size_{name}(unsigned i) {{ return size({name}, i); }}\n'
        for name in re.findall(r"__global__ void (\w+)", source)
    ]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernels.so")
        text = _PRELUDE + source + "\n" + "".join(entries)
        subprocess.run(["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", library], input=text, text=True, check=True)
        return ctypes.CDLL(str(library))


class Refused(Exception):
    pass


class FakeDriver:
    def __init__(self, sources):
        self.gl_device = 0
        self.version = real.CUDA_VERSION
        self.failures = {}
        """By function, the error that it gives."""
        self.calls = []
        self.misuses = []
        self.retained = []
        self.memory, self.resources, self.streams, self.events, self.modules = {}, {}, {}, {}, {}
        self._sources, self._functions = sources, {}
        self._handles = itertools.count(100)
        self._thread = threading.local()

    @property
    def leaks(self):
        held = {
            name: getattr(self, name) for name in ("retained", "memory", "resources", "streams", "events", "modules")
        }
        return {name: value for name, value in {**held, "contexts": self._stack}.items() if value}

    def names(self, pattern=""):
        return [name for name, _ in self.calls if re.search(pattern, name)]

    def __getattr__(self, name):
        return functools.partial(self._call, name) if name.startswith("cu") else getattr(real, name)

    @property
    def _stack(self):
        return vars(self._thread).setdefault("stack", [])

    def _call(self, name, *arguments):
        self.calls.append((name, arguments))
        returned = getattr(real, name).__doc__.partition("Returns\n")[2].partition("See Also")[0]
        count = len(re.findall(r"^\s*\w+ : ", returned, re.MULTILINE))
        try:
            _check_signature(name, arguments)
            assert name == "cuInit" or self.names("cuInit"), "cuInit comes first"
            assert name.startswith(_NEEDS_NO_CONTEXT) or self._stack, f"{name} needs a current context"
            if name in self.failures:
                raise Refused(self.failures[name])
            values = getattr(FakeDriver, "_" + name.removeprefix("cu"))(self, *arguments)
            values = () if values is None else values if isinstance(values, tuple) else (values,)
            assert len(values) == count, f"{name} returns {count} values"
        except Refused as refusal:
            return getattr(real.CUresult, f"CUDA_ERROR_{refusal}"), *[None] * count
        except Exception as misuse:  # Kept, as it may happen on a thread or in clean-up that hides errors.
            self.misuses.append(f"{name}: {misuse!r}")
            raise
        return real.CUresult.CUDA_SUCCESS, *values

    def _new(self, table, kind, value):
        table[handle := next(self._handles)] = value
        return kind(handle)

    def _stream(self, stream):
        assert int(stream) == 1 or int(stream) in self.streams, "an unknown stream"

    def _inside(self, address, size):
        mapped = [one["data"] for one in self.resources.values() if one["data"] is not None]
        blocks = [*self.memory.values(), *mapped]
        assert any(0 <= int(address) - one.ctypes.data <= one.nbytes - size for one in blocks), "not device memory"
        return int(address)

    def _Init(self, flags):
        assert flags == 0

    def _DriverGetVersion(self):
        return self.version

    def _DeviceGetCount(self):
        return len(NAMES)

    def _DeviceGet(self, index):
        return real.CUdevice(range(len(NAMES))[index])

    def _DeviceGetName(self, length, device):
        return (NAMES[int(device)].encode() + b"\0").ljust(length)

    def _DeviceGetPCIBusId(self, length, device):
        return f"0000:0{int(device) + 1}:00.0\0".encode().ljust(length)

    def _DeviceGetAttribute(self, which, device):
        return {"MAJOR": 8, "MINOR": 6}[which.name.rpartition("_")[2]]

    def _DeviceTotalMem(self, device):
        return 8 << 30

    def _MemGetInfo(self):
        return 5 << 30, 8 << 30

    def _GLGetDevices(self, most, which):
        assert current_context()
        if self.gl_device is None:
            raise Refused("NO_DEVICE")
        return 1, [real.CUdevice(self.gl_device)]

    def _DevicePrimaryCtxRetain(self, device):
        self.retained.append(int(device))
        return real.CUcontext(10 + int(device))

    def _DevicePrimaryCtxRelease(self, device):
        assert 10 + int(device) not in self._stack, "released while current"
        self.retained.remove(int(device))

    def _CtxPushCurrent(self, context):
        assert int(context) - 10 in self.retained
        self._stack.append(int(context))

    def _CtxPopCurrent(self):
        return real.CUcontext(self._stack.pop())

    def _CtxSynchronize(self):
        pass

    def _CtxGetStreamPriorityRange(self):
        return 0, -5

    def _StreamCreateWithPriority(self, flags, priority):
        return self._new(self.streams, real.CUstream, (int(flags), priority))

    def _StreamDestroy(self, stream):
        del self.streams[int(stream)]

    def _StreamWaitEvent(self, stream, event, flags):
        self._stream(stream)
        assert self.events[int(event)], "never recorded"

    def _EventCreate(self, flags):
        return self._new(self.events, real.CUevent, False)

    def _EventRecord(self, event, stream):
        self._stream(stream)
        assert int(event) in self.events
        self.events[int(event)] = True

    def _EventSynchronize(self, event):
        assert self.events[int(event)], "never recorded"

    def _EventDestroy(self, event):
        del self.events[int(event)]

    def _MemAlloc(self, size):
        block = np.full(size, 0xCD, np.uint8)
        self.memory[block.ctypes.data] = block
        return real.CUdeviceptr(block.ctypes.data)

    def _MemFree(self, address):
        del self.memory[int(address)]

    def _MemcpyHtoDAsync(self, target, source, size, stream):
        self._stream(stream)
        ctypes.memmove(self._inside(target, size), source, size)

    def _MemcpyDtoHAsync(self, target, source, size, stream):
        self._stream(stream)
        ctypes.memmove(target, self._inside(source, size), size)

    def _MemcpyDtoDAsync(self, target, source, size, stream):
        self._stream(stream)
        ctypes.memmove(self._inside(target, size), self._inside(source, size), size)

    def _Memcpy2DAsync(self, copy, stream):
        self._stream(stream)
        if (copy.srcPitch or copy.dstPitch) % _PITCH_BYTES:  # The driver's documentation allows it to.
            raise Refused("INVALID_VALUE")
        self._Memcpy2DUnaligned(copy)

    def _Memcpy2DUnaligned(self, copy):
        size = copy.WidthInBytes * copy.Height

        def address(side):
            if getattr(copy, f"{side}MemoryType") == real.CUmemorytype.CU_MEMORYTYPE_DEVICE:
                assert getattr(copy, f"{side}Pitch") == copy.WidthInBytes
                return self._inside(getattr(copy, f"{side}Device"), size)
            assert getattr(copy, f"{side}MemoryType") == real.CUmemorytype.CU_MEMORYTYPE_ARRAY
            texels = self.resources[int(getattr(copy, f"{side}Array"))]["data"]
            assert (len(texels), texels.nbytes) == (copy.Height, size)
            return texels.ctypes.data

        ctypes.memmove(address("dst"), address("src"), size)

    def _register(self, target):
        assert self._stack[-1] - 10 == self.gl_device, "GL is on another card"
        target.check()
        state = {"target": target, "layout": target.layout(), "data": None, "flags": 0}
        return self._new(self.resources, real.CUgraphicsResource, state)

    def _GraphicsGLRegisterBuffer(self, name, flags):
        return self._register(GLBuffer(name, "u1", -1))

    def _GraphicsGLRegisterImage(self, name, target, flags):
        assert target == 0x0DE1
        assert GLTexture(name).layout()[0][2] != 3, "three channels"
        return self._register(GLTexture(name))

    def _GraphicsUnregisterResource(self, resource):
        state = self.resources.pop(int(resource))
        assert state["data"] is None, "still mapped"
        assert state["target"].context.is_current, "no GL context"

    def _GraphicsResourceSetMapFlags(self, resource, flags):
        assert self.resources[int(resource)]["data"] is None, "already mapped"
        self.resources[int(resource)]["flags"] = real.CUgraphicsMapResourceFlags(flags).name

    def _GraphicsMapResources(self, count, resource, stream):
        self._stream(stream)
        state = self.resources[int(resource)]
        assert (count, state["data"]) == (1, None)
        state["target"].check()
        assert state["target"].layout() == state["layout"], "resized while registered"
        state["data"] = np.zeros(*state["layout"])
        if not state["flags"].endswith("WRITE_DISCARD"):
            state["target"].read(state["data"])

    def _GraphicsUnmapResources(self, count, resource, stream):
        self._stream(stream)
        state = self.resources[int(resource)]
        data, state["data"] = state["data"], None
        assert data is not None, "not mapped"
        if not state["flags"].endswith("READ_ONLY"):
            state["target"].write(data)

    def _GraphicsResourceGetMappedPointer(self, resource):
        state = self.resources[int(resource)]
        assert state["target"].kind == "buffer"
        return real.CUdeviceptr(state["data"].ctypes.data), state["data"].nbytes

    def _GraphicsSubResourceGetMappedArray(self, resource, index, level):
        state = self.resources[int(resource)]
        assert state["target"].kind == "texture" and state["data"] is not None
        return real.CUarray(int(resource))

    def _ModuleLoadData(self, image):
        assert image.startswith(b"\x7fELF")
        return self._new(self.modules, real.CUmodule, on_host(self._sources[image]))

    def _ModuleUnload(self, module):
        del self.modules[int(module)]

    def _ModuleGetFunction(self, module, name):
        if not hasattr(self.modules[int(module)], f"run_{name.decode()}"):
            raise Refused("NOT_FOUND")
        return self._new(self._functions, real.CUfunction, (int(module), name.decode()))

    def _FuncGetParamInfo(self, function, index):
        module, name = self._functions[int(function)]
        if not (size := getattr(self.modules[module], f"size_{name}")(index)):
            raise Refused("INVALID_VALUE")
        return 0, size

    def _LaunchKernel(self, function, *rest):
        *sizes, shared_bytes, stream, values, extra = rest
        self._stream(stream)
        assert (shared_bytes, extra) == (0, 0)
        if np.prod(sizes[3:]) > 1024:
            raise Refused("INVALID_VALUE")
        module, name = self._functions[int(function)]
        getattr(self.modules[module], f"run_{name}")((ctypes.c_uint * 6)(*sizes), ctypes.c_void_p(values))


def _check_signature(name, arguments):
    """With a real driver the call would go through, and the tests marked gpu check the signatures instead."""
    key = name, *map(type, arguments)
    if not HAS_DRIVER and key not in _checked:
        try:
            getattr(real, name)(*arguments)
        except RuntimeError:  # No driver. A wrong argument raises TypeError or the like before that.
            _checked.add(key)
