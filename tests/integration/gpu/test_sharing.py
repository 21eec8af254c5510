"""GL objects shared with CUDA: on Mesa with the fake driver or none, and on a card where there is one."""

import ctypes
import importlib
import re
import sys

import numpy as np
import pytest
from fake_cuda import HAS_DRIVER, NAMES, FakeDriver
from support import ROOT, pump, python

import engine_plugin as ep
from engine_plugin.gpu import cuda, kernel
from engine_plugin.system.opengl import GLContext, current_context
from sample_game import read, spectrum

SCALE = """extern "C" __global__ void scale(float* values, int count, float by) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= by;
}"""
VALUES = np.arange(12, dtype=np.float32)


def floats(buffer):
    return np.frombuffer(buffer.read(), np.float32).tolist()


def gl_call(name, result, *arguments):
    types = [ctypes.c_uint if isinstance(argument, int) else ctypes.c_void_p for argument in arguments]
    return current_context().function(name, result, *types)(*arguments)


def gl_integer(what):
    value = ctypes.c_int()
    gl_call("glGetIntegerv", None, what, ctypes.byref(value))
    return value.value


@pytest.mark.parametrize("raw", [False, True])
def test_a_mapped_buffer_shows_what_gl_wrote_and_gl_sees_what_was_written(anywhere, gl, raw):
    buffer = gl.buffer(VALUES)
    shared = anywhere.gpu.share_buffer(buffer.glo if raw else buffer, "float32", (-1, 3))
    assert shared.zero_copy == (anywhere.kind in ("fake", "card")) == (not shared.reason)
    with shared.map() as array:
        assert array.read().tolist() == VALUES.reshape(4, 3).tolist()
        array.write(array.read() + 1)
    assert floats(buffer) == (VALUES + 1).tolist()


@pytest.mark.parametrize(("channels", "dtype"), [(4, "f1"), (1, "f1"), (3, "f1"), (2, "f2"), (4, "f4"), (1, "i4")])
def test_a_texture_of_odd_width_goes_both_ways(anywhere, gl, channels, dtype):
    pixels = np.arange(3 * 5 * channels).reshape(3, 5, channels).astype("u1" if dtype == "f1" else dtype)
    texture = gl.texture((5, 3), channels, pixels, dtype=dtype)
    with anywhere.gpu.share_texture(texture) as shared:
        assert shared.zero_copy == (anywhere.kind in ("fake", "card") and channels != 3)
        with shared.map() as array:
            assert (array.dtype, array.read().tolist()) == (pixels.dtype, pixels.tolist())
            array.write(pixels[::-1])
    assert texture.read() == pixels[::-1].tobytes()


@pytest.fixture
def GL(gl, monkeypatch):
    """PyOpenGL chooses its window system when it is first imported."""
    if current_context().system == "egl":
        monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    return importlib.import_module("OpenGL.GL")


@pytest.mark.parametrize("immutable", [False, True])
def test_a_buffer_and_a_texture_made_with_pyopengl_go_both_ways(anywhere, GL, immutable):
    buffer, texture, pixels = GL.glGenBuffers(1), GL.glGenTextures(1), VALUES.reshape(1, 3, 4)
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, buffer)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    if immutable:
        GL.glBufferStorage(GL.GL_ARRAY_BUFFER, VALUES.nbytes, VALUES, 0)
        GL.glTexStorage2D(GL.GL_TEXTURE_2D, 1, GL.GL_RGBA32F, 3, 1)
        GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, 3, 1, GL.GL_RGBA, GL.GL_FLOAT, pixels)
    else:
        GL.glBufferData(GL.GL_ARRAY_BUFFER, VALUES.nbytes, VALUES, GL.GL_DYNAMIC_DRAW)
        GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA32F, 3, 1, 0, GL.GL_RGBA, GL.GL_FLOAT, pixels)
    for shared in (anywhere.gpu.share_buffer(buffer, "float32", pixels.shape), anywhere.gpu.share_texture(texture)):
        with shared, shared.map() as array:
            assert array.read().tolist() == pixels.tolist()
            array.write(pixels + 1)
    assert GL.glGetError() == GL.GL_NO_ERROR
    in_buffer = GL.glGetBufferSubData(GL.GL_ARRAY_BUFFER, 0, VALUES.nbytes)
    in_texture = GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA, GL.GL_FLOAT)
    assert in_buffer.tobytes() == in_texture.tobytes() == (VALUES + 1).tobytes()


def test_an_array_is_copied_into_a_view_and_ends_when_it_is_released(anywhere, gl):
    buffer, array = gl.buffer(reserve=VALUES.nbytes), anywhere.gpu.array(12)
    array.write(VALUES)
    with anywhere.gpu.share_buffer(buffer, np.float32).map("write") as view:
        view.release()  # It is only lent, so this does nothing.
        view.write(array)
    array.release()
    array.release()
    assert floats(buffer) == VALUES.tolist()
    with pytest.raises(ep.ClosedError, match="was released"):
        array.read()


def test_a_kernel_changes_a_gl_buffer(with_cuda, gl):
    buffer = gl.buffer(VALUES)
    with with_cuda.gpu.share_buffer(buffer, np.float32).map() as array:
        with_cuda.gpu.kernel(SCALE, "scale").launch(2, 8, array, 12, 2.5)
    assert floats(buffer) == (VALUES * 2.5).tolist()


def test_a_resized_buffer_is_followed_and_so_is_its_place_in_the_ledger(anywhere, gl):
    buffer = gl.buffer(VALUES)
    shared = anywhere.gpu.share_buffer(buffer, np.float32)
    for size, announced in ((1 << 20, False), (1 << 20, True), (2 << 20, True)):
        if announced:
            shared.detach()
        buffer.orphan(size)
        with shared.map("write") as array:
            array.write(size)
        assert floats(buffer) == [size] * (size // 4)
        assert [entry.mb for entry in anywhere.stats.vram if entry.what == "shared"] == [size >> 20]


def test_sharing_leaves_the_games_gl_state_alone_and_is_not_misled_by_it(anywhere, gl):
    pixels = np.arange(15, dtype=np.uint8).reshape(3, 5, 1)
    texture, other, buffer = gl.texture((5, 3), 1, pixels), gl.texture((1, 1), 4), gl.buffer(reserve=64)
    gl_call("glBindTexture", None, 0x0DE1, other.glo)
    gl_call("glBindBuffer", None, 0x88EB, buffer.glo)
    gl_call("glPixelStorei", None, 0x0D05, 8)
    gl_call("glPixelStorei", None, 0x0D02, 100)
    with anywhere.gpu.share_texture(texture.glo).map() as array:
        assert array.read().tolist() == pixels.tolist()
    assert [gl_integer(what) for what in (0x8069, 0x88ED, 0x0D05, 0x0D02)] == [other.glo, buffer.glo, 8, 100]
    assert gl.error == "GL_NO_ERROR"


def test_a_view_ends_with_its_block_even_when_the_block_raises(anywhere, gl):
    shared = anywhere.gpu.share_buffer(gl.buffer(VALUES), np.float32)
    with pytest.raises(KeyError), shared.map() as array:
        with pytest.raises(ep.GpuError, match="already mapped"), shared.map():
            pass
        raise KeyError
    with pytest.raises(ep.ClosedError, match="ended with its with block"):
        array.read()
    with shared.map("read") as again:
        assert again.read().tolist() == VALUES.tolist()


def test_the_object_the_sharing_and_the_engine_may_go_in_any_order(anywhere, gl):
    buffers = [gl.buffer(VALUES) for _ in range(3)]
    first, second, third = map(anywhere.gpu.share_buffer, buffers)
    buffers[0].release()
    gl.buffer(VALUES)  # It may get the same name.
    with pytest.raises(ep.GpuError, match="was deleted"), first.map():
        pass
    first.release()
    with second.map():
        second.release()
    anywhere.close()
    third.release()
    with pytest.raises(ep.ClosedError, match="has ended"), third.map():
        pass
    assert (anywhere.stats.vram, floats(buffers[2])) == ((), VALUES.tolist())


def test_a_lost_context_is_named_and_the_driver_is_not_called_without_it(driver, gl, lose_context):
    with ep.Engine() as ai:
        shared = ai.gpu.share_buffer(gl.buffer(VALUES))
        lose_context()
        with pytest.raises(ep.GpuError, match="lost, or is not current"), shared.map():
            pass
        with pytest.raises(ep.GpuError, match="no OpenGL context"):
            ai.gpu.share_buffer(1)
    assert (driver.names("Unregister"), driver.retained) == ([], [])
    driver.resources.clear()  # As the real one does with the context.


def test_a_reset_of_the_card_is_remembered_after_gl_stops_reporting_it(faked, gl, driver):
    shared = faked.gpu.share_buffer(gl.buffer(VALUES))
    shared._target._reset = [0, 0x8255].pop
    for _ in range(2):
        with pytest.raises(ep.GpuError, match="is lost"), shared.map():
            pass
    driver.resources.clear()


def test_what_cannot_be_shared_is_refused_with_the_reason(faked, gl):
    for share, message in (
        (lambda: faked.gpu.share_buffer(gl.texture((1, 1), 4)), "moderngl Buffer"),
        (lambda: faked.gpu.share_buffer(gl.buffer(reserve=6), "float32"), "whole number of items"),
        (lambda: faked.gpu.share_buffer(gl.buffer(VALUES), "float32", (5, -1)), "48 bytes"),
        (lambda: faked.gpu.share_buffer(2**32 + 1), "GL buffer's name"),
        (lambda: faked.gpu.share_buffer(999), "never made"),
        (lambda: faked.gpu.share_texture(gl.depth_texture((2, 2))), "plain 2D colour"),
        (lambda: faked.gpu.share_texture(gl.texture((2, 2), 4, samples=4)), "plain 2D colour"),
        (lambda: faked.gpu.array(0), "empty"),
        (lambda: faked.gpu.array(4, object), "must be a number"),
        (lambda: faked.gpu.array(4).write([1, 2]), "do not fit"),
        (lambda: faked.gpu.array(4, "uint8").write(300), "do not fit"),
    ):
        with pytest.raises(ep.Error, match=message):
            share()
    assert gl.error == "GL_NO_ERROR"


def test_a_buffer_is_mapped_with_no_copy_on_the_card_behind_gl(faked, gl, driver):
    driver.gl_device = 1
    with faked.gpu.share_buffer(gl.buffer(VALUES)) as shared, shared.map() as array:
        assert (array.device, driver.retained) == ("cuda:1", [1])
    steps = ["GLRegisterBuffer", "ResourceSetMapFlags", "MapResources", "ResourceGetMappedPointer", "UnmapResources"]
    assert driver.names("Graphics|Mem") == [f"cuGraphics{step}" for step in (*steps, "UnregisterResource")]
    assert faked.gpu.reason == "cuda:1 is NVIDIA GeForce RTX 4070, which draws the game."


def test_a_laptop_is_told_which_card_draws_and_what_to_change(faked, driver):
    driver.gl_device = None
    assert faked.gpu.available
    assert re.search(f"OpenGL runs on {re.escape(current_context().renderer)}.*graphics settings", faked.gpu.reason)


@pytest.mark.parametrize(("renderer", "elsewhere"), [("Intel(R) UHD", True), (f"{NAMES[0]}/PCIe/SSE2", False)])
def test_a_card_that_refuses_to_share_still_counts_as_the_games(gl, driver, monkeypatch, renderer, elsewhere):
    driver.failures["cuGLGetDevices"] = "OPERATING_SYSTEM"
    monkeypatch.setattr(GLContext, "renderer", renderer)
    device = cuda.Cuda()
    device.close()
    assert device.off_screen is elsewhere


def test_an_object_that_cuda_refuses_goes_through_the_host(faked, gl, driver):
    driver.failures["cuGraphicsGLRegisterBuffer"] = "OPERATING_SYSTEM"
    buffer = gl.buffer(VALUES)
    shared = faked.gpu.share_buffer(buffer, np.float32)
    with shared.map() as array:
        array.write(7)
    assert (floats(buffer), "CUDA_ERROR_OPERATING_SYSTEM" in shared.reason) == ([7] * 12, True)


@pytest.mark.parametrize(
    "failing",
    [
        "MemAlloc",
        "GraphicsResourceSetMapFlags",
        "GraphicsMapResources",
        "GraphicsSubResourceGetMappedArray",
        "Memcpy2DUnaligned",
        "MemcpyDtoHAsync",
        "EventCreate",
        "EventRecord",
        "EventSynchronize",
    ],
)
def test_a_failure_at_any_step_is_named_leaks_nothing_and_can_be_retried(faked, gl, driver, failing):
    def use():
        with faked.gpu.share_texture(gl.texture((1, 1), 4, b"abcd")) as shared, shared.map() as array:
            return array.read().tobytes()

    driver.failures[f"cu{failing}"] = "OUT_OF_MEMORY"
    with pytest.raises(ep.GpuError, match=f"cu{failing} failed with CUDA_ERROR_OUT_OF_MEMORY. The card is full"):
        use()
    driver.failures.clear()
    assert use() == b"abcd"


@pytest.mark.parametrize(
    ("fault", "message"),
    [("package", "pip install"), ("driver", "No NVIDIA driver"), ("card", "sees no NVIDIA card"), ("old", "Update")],
)
def test_whatever_is_missing_is_named_and_arrays_work_on_the_host(driver, monkeypatch, fault, message):
    if fault == "package":
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    elif fault == "driver":
        monkeypatch.setattr(driver, "cuInit", lambda _: ctypes.CDLL("no-such-driver"), raising=False)
    elif fault == "card":
        driver.failures["cuInit"] = "NO_DEVICE"
    driver.version = 12_040
    with ep.Engine() as ai:
        assert (ai.gpu.available, message in ai.gpu.reason) == (False, True)
        with pytest.raises(ep.GpuError, match=message):
            ai.gpu.kernel(SCALE, "scale")
        with pytest.raises(ep.GpuError, match="no room"):
            ai.gpu.array(2**60)
        array = ai.gpu.array((2, 2), "int32")
        np.asarray(array)[0] += 1
        assert array.read().tolist() == np.from_dlpack(array).tolist() != [[0, 0], [0, 0]]
        assert not hasattr(array, "__cuda_array_interface__")


def test_both_protocols_describe_the_mapped_memory_and_streams_are_ordered(faked, gl, driver):
    theirs = int(driver._new(driver.streams, int, None))
    with faked.gpu.share_buffer(gl.buffer(VALUES), "float32", (4, 3)).map() as array:
        interface, capsule = array.__cuda_array_interface__, array.__dlpack__(stream=theirs, max_version=(1, 0))
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        at = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        data, device_type, device, dimensions, code, bits, _, shape = np.frombuffer(
            ctypes.string_at(at, 32), "u8,i4,i4,i4,u1,u1,u2,u8"
        )[0].tolist()
        assert (
            (device_type, device, dimensions, code, bits) == (*array.__dlpack_device__(), 2, 2, 32) == (2, 0, 2, 2, 32)
        )
        assert np.frombuffer(ctypes.string_at(shape, 16), "i8").tolist() == [4, 3]
        assert ctypes.string_at(data, 48) == VALUES.tobytes()
        described = {"shape": (4, 3), "typestr": "<f4", "data": (data, False), "strides": None}
        assert interface == {"version": 3, "stream": 1, **described}
        with pytest.raises(ep.GpuError, match=r"read\(\)"):
            np.asarray(array)
    waits = [arguments[0] for name, arguments in driver.calls if name == "cuStreamWaitEvent"]
    assert (waits, driver.names("WaitEvent|Unmap")[-1]) == ([theirs, 1], "cuGraphicsUnmapResources")
    del driver.streams[theirs]


@pytest.mark.parametrize("name", ["measure", "settle"])
def test_nvrtc_compiles_the_samples_kernels_for_old_current_and_future_cards(name):
    source = read("shaders/spectrum.cu")
    for architecture in (75, 89):
        image = kernel.compile_source(source, name, architecture)
        assert image.startswith(b"\x7fELF") and name.encode() in image
    future = kernel.compile_source(source, name, 990)
    assert f".entry {name}".encode() in future and future.endswith(b"\0")
    with pytest.raises(ep.GpuError, match=r"12\.x"):
        kernel.compile_source(source, name, 61)


def test_a_mistake_in_a_kernel_or_its_arguments_is_caught_before_the_card_sees_it(with_cuda):
    with pytest.raises(ep.InputError, match=r"scale\.cu\(3\).*valeus"):
        with_cuda.gpu.kernel(SCALE.replace("values[i]", "valeus[i]"), "scale")
    with pytest.raises(ep.InputError, match='extern "C"'):
        with_cuda.gpu.kernel(SCALE, "shrink")
    scale, array = with_cuda.gpu.kernel(SCALE, "scale"), with_cuda.gpu.array(4)
    for arguments, message in (
        ((1, 4, array, 4), r"\[8, 4, 4\] bytes"),
        ((1, 4, array, 4, np.float64(2)), r"given \[8, 4, 8\]"),
        ((1, 4, VALUES, 4, 2.0), "not ndarray"),
        ((0, 4, array, 4, 2.0), "blocks"),
        ((1, 2048, array, 4, 2.0), "cuLaunchKernel"),
    ):
        with pytest.raises(ep.Error, match=message):
            scale.launch(*arguments)


def test_the_spectrum_kernels_agree_with_numpy(with_cuda):
    gpu, random = with_cuda.gpu, np.random.default_rng(3)
    sound = (0.3 * np.sin(np.arange(512) * 0.41) + random.normal(0, 0.02, 512)).astype(np.float32)
    before = random.random(spectrum.BARS, np.float32)
    samples, power, heights, edges = gpu.array(512), gpu.array(256), gpu.array(24), gpu.array(25, "int32")
    for array, values in ((samples, sound), (heights, before), (edges, spectrum.EDGES)):
        array.write(values)
    gpu.kernel(read("shaders/spectrum.cu"), "measure").launch(5, 64, samples, 512, power, 256)
    gpu.kernel(read("shaders/spectrum.cu"), "settle").launch(1, 32, power, edges, heights, 24, spectrum.RANGE_DB, 0.6)
    np.testing.assert_allclose(power.read(), spectrum.measure(sound), rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(heights.read(), spectrum.settle(spectrum.measure(sound), before, 0.6), atol=1e-4)


def test_a_tone_raises_its_own_bar_in_the_picture(anywhere, gl):
    bars = spectrum.Spectrum(anywhere, gl)
    assert bars.how.startswith({"host": "numpy", "laptop": "CUDA, through"}.get(anywhere.kind, "CUDA, in place"))
    tone = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(2000) / 16_000)
    pump(anywhere, lambda: any(floats(bars.heights)), lambda: bars.update(tone))
    gl.clear()
    bars.draw((100, 40, 240, 100))
    lit = np.frombuffer(gl.fbo.read(), np.uint8).reshape(540, 960, 3)[::-1].any(axis=2)
    assert lit.sum() == lit[40:140, 100:340].sum()
    heights = lit[:, 105:340:10].sum(axis=0)
    assert heights.argmax() == np.searchsorted(spectrum.EDGES, 1000 * 512 / 16_000, "right") - 1
    assert (heights.max(), heights[-1]) == (91, 3)  # Half of full scale is 6 dB down, of 70.
    bars.release()
    assert anywhere.stats.vram == ()


def test_the_example_finds_the_light_in_each_frame():
    done = python("examples/frame_as_tensor.py", cwd=ROOT)
    assert re.findall(r"column (\d+)", done.stdout) == ["40", "160", "280"], done.stderr


def test_a_worker_lists_the_cards_and_keeps_no_context_on_them(driver):
    assert [(card.name, card.free_mb, card.pci) for card in cuda.cards()][1] == ("cuda:1", 5120, "0000:02:00.0")
    driver.failures["cuDevicePrimaryCtxRetain"] = "OUT_OF_MEMORY"
    assert [(card.free_mb, card.total_mb) for card in cuda.cards()] == [(0, 8192)] * 2


def test_the_fake_driver_has_every_call_that_the_plugin_makes_and_refuses_a_wrong_one():
    text = "".join(path.read_text() for path in (ROOT / "engine_plugin").rglob("*.py"))
    used = set(re.findall(r'(?:"|api\.)cu([A-Z]\w+)', text)) - {"BLAS"}
    assert used == {name[1:] for name in vars(FakeDriver) if re.match("_[A-Z]", name)}
    with pytest.raises(AssertionError if HAS_DRIVER else TypeError):
        FakeDriver({}).cuMemAlloc("many")
