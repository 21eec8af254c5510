"""A GL context, and CUDA in each of the forms in which a player may have it."""

import ctypes
import sys

import pytest

import engine_plugin as ep
from benchmarks import random_gguf
from engine_plugin.gpu import kernel
from engine_plugin.gpu.cuda import Cuda
from engine_plugin.system.opengl import current_context
from sample_game.display import Display

ON_CARD = pytest.param("card", marks=pytest.mark.gpu)


@pytest.fixture
def card():
    try:
        Cuda().close()
    except ep.GpuError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return random_gguf.write(tmp_path_factory.mktemp("gguf") / "tiny.gguf", random_gguf.TINY)


@pytest.fixture
def gl():
    context = Display(headless=True).context
    yield context
    context.release()


@pytest.fixture
def lose_context(gl):
    """A released context lives on for as long as it is current."""

    def lose():
        function, pointer = current_context().function, ctypes.c_void_p
        function("eglMakeCurrent", ctypes.c_uint, *[pointer] * 4)(function("eglGetCurrentDisplay", pointer)(), 0, 0, 0)

    return lose


@pytest.fixture
def driver(monkeypatch):
    """The fake driver. The test fails if it was misused, or if anything is left allocated."""
    from fake_cuda import FakeDriver  # It needs cuda-bindings, which the check of another make of card lacks.

    sources, compile_source = {}, kernel.compile_source

    def remember(source, *rest):
        image = compile_source(source, *rest)
        sources[image] = source
        return image

    fake = FakeDriver(sources)
    monkeypatch.setattr(kernel, "compile_source", remember)
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", fake)
    yield fake
    assert (fake.misuses, fake.leaks) == ([], {})


@pytest.fixture
def faked(gl, driver):
    with ep.Engine() as ai:
        yield ai


def _engine(request, monkeypatch):
    if request.param == "card":
        request.getfixturevalue("card")
    elif request.param == "host":
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    else:
        request.getfixturevalue("driver").gl_device = None if request.param == "laptop" else 0
    with ep.Engine() as ai:
        ai.kind = request.param
        yield ai


@pytest.fixture(params=["fake", "laptop", ON_CARD])
def with_cuda(request, monkeypatch, gl):
    """On the "laptop", GL runs on a card that CUDA cannot reach."""
    yield from _engine(request, monkeypatch)


@pytest.fixture(params=["host", "fake", "laptop", ON_CARD])
def anywhere(request, monkeypatch, gl):
    yield from _engine(request, monkeypatch)
