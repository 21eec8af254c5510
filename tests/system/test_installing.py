"""How run.py chooses llama.cpp's wheel, with real pip against folders and an index on loopback."""

import functools
import http.server
import importlib.metadata
import subprocess
import sys
import threading
import venv
import zipfile

import pytest

from engine_plugin.system import builds
from scripts import installing

LOADER = """
import types
def load_shared_library(*_):
    assert {works}, "libvulkan.so.1 is missing"
    return types.SimpleNamespace(llama_backend_init=int)
"""


def wheel(folder, name, *, works=True):
    """Only the choice is under test, so it holds its own name in place of llama.cpp."""
    folder.mkdir(parents=True, exist_ok=True)
    about = f"llama_cpp_python-{builds.LLAMA_VERSION}"
    with zipfile.ZipFile(folder / f"{about}-py3-none-any.whl", "w") as file:
        file.writestr("llama_cpp/name", name)
        file.writestr("llama_cpp/_ctypes_extensions.py", LOADER.format(works=works))
        metadata = f"Metadata-Version: 2.1\nName: llama-cpp-python\nVersion: {builds.LLAMA_VERSION}\n"
        file.writestr(f"{about}.dist-info/METADATA", metadata)
        file.writestr(f"{about}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        file.writestr(f"{about}.dist-info/RECORD", "")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("venv"), with_pip=True)
    return folder


@pytest.fixture
def install(environment, tmp_path, monkeypatch):
    """Runs the installer on a machine with a card, and returns the name in the wheel that it left."""
    python, handler = environment / "bin/python", http.server.SimpleHTTPRequestHandler
    for old in environment.glob("lib/*/site-packages/llama_cpp/_ctypes_extensions.py"):
        old.unlink()
    monkeypatch.setattr(installing, "suitable_build", lambda: "vulkan")
    monkeypatch.setattr(
        installing.build_llama, "wheel_folder", lambda *_: wheel(tmp_path / "c", "compiled") or tmp_path / "c"
    )
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"

        def install(wheels="", chosen=None):
            monkeypatch.setenv("ENGINE_PLUGIN_WHEELS", str(wheels).replace("URL", url))
            installing.Installer(str(python), makers=f"{url}/makers").llama(chosen)
            return next(environment.glob("lib/*/site-packages/llama_cpp/name")).read_text()

        yield install
        server.shutdown()


def makers(root, *names, broken=()):
    for name in names:
        wheel(root / "makers" / name / "llama-cpp-python", name, works=name not in broken)


def test_a_card_gets_vulkan_which_is_kept_until_another_build_is_chosen(install, tmp_path):
    makers(tmp_path, "cpu", "vulkan", "cu124")
    assert [install(), install(chosen="cu124"), install()] == ["vulkan", "cu124", "cu124"]
    with pytest.raises(SystemExit, match="no cu99 build"):
        install(chosen="cu99")


def test_a_wheel_that_does_not_load_gives_way_to_the_cpus_and_says_why(install, tmp_path, capsys):
    makers(tmp_path, "cpu", "vulkan", broken=["vulkan"])
    assert (install(), "libvulkan.so.1 is missing" in capsys.readouterr().err) == ("cpu", True)


@pytest.mark.parametrize("place", ["my wheels", "my wheels/vulkan", "mirror/llama-cpp-python"])
def test_the_users_folder_or_index_comes_first(install, tmp_path, place):
    makers(tmp_path, "vulkan")
    wheel(tmp_path / place, "mine")
    assert install("URL/mirror/" if "mirror" in place else tmp_path / "my wheels") == "mine"


def test_the_real_build_is_seen_to_load_before_its_requirements_are_installed(tmp_path):
    venv.create(tmp_path)
    (site,), real = tmp_path.glob("lib/*/site-packages"), importlib.metadata.distribution("llama-cpp-python")
    installer = installing.Installer(str(tmp_path / "bin/python"))
    assert not installer._loads()
    for name in ("llama_cpp", f"llama_cpp_python-{real.version}.dist-info"):
        (site / name).symlink_to(real.locate_file(name))
    assert installer._loads()


def test_compiling_is_the_last_resort_and_is_announced(install, tmp_path, capsys):
    assert (install(), "takes 5 minutes" in capsys.readouterr().err) == ("compiled", True)
    with pytest.raises(SystemExit, match="no folder or URL"):
        install(tmp_path / "missing")


def test_vulkan_lists_lavapipe_which_is_not_taken_for_a_card():
    script = "from engine_plugin.system.builds import *; print(vulkan_devices(), dedicated_cards())"
    listed, _, cards = subprocess.check_output([sys.executable, "-c", script], text=True).partition("} ")
    assert "llvmpipe" in listed and "llvmpipe" not in cards
    assert installing.suitable_build() == ("cpu" if cards.strip() == "[]" else "vulkan")
    assert f"llama-cpp-python>={builds.LLAMA_VERSION}," in " ".join(installing.requirements([]))
