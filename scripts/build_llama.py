"""Builds a wheel of llama-cpp-python. All kinds but "native" have the options of its makers' wheels, and need Linux.

python -m scripts.build_llama native | cpu | vulkan | mingw

It goes to build/wheels/KIND, which is a folder that ENGINE_PLUGIN_WHEELS can name, and is not built twice.
"""

import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILDS_FILE = str(ROOT / "engine_plugin/system/builds.py")
_BUILDS = runpy.run_path(BUILDS_FILE)  # Importing it would import the package, which needs NumPy.
LLAMA: str = _BUILDS["LLAMA"]
MAKERS_INDEX: str = _BUILDS["MAKERS_INDEX"]

OPTIONS = {
    "native": "-DGGML_NATIVE=ON",
    "cpu": "",
    "vulkan": "-DGGML_VULKAN=ON -DGGML_OPENMP=OFF",
    # Each library carries its own C++ runtime, so that the wheel needs no DLL of MinGW's.
    "mingw": "-DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=AMD64 -DGGML_OPENMP=OFF -DGGML_AVX2=ON "
    "-DGGML_AVX=ON -DGGML_FMA=ON -DGGML_F16C=ON -DGGML_BMI2=ON "
    "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix",
}
# Debian 12's MinGW has these only for processes, where they mean the same.
_MINGW_NAMES = " ".join(
    f"-DTHREAD_POWER_THROTTLING_{name}=PROCESS_POWER_THROTTLING_{name}"
    for name in ("STATE", "CURRENT_VERSION", "EXECUTION_SPEED")
)


def conda(folder: Path, *arguments: str) -> None:
    """Install packages from conda-forge."""
    if not shutil.which("micromamba"):
        sys.exit("run.py: this needs micromamba, to fetch from conda-forge. See https://mamba.readthedocs.io")
    source = "--override-channels", "--channel=conda-forge"
    subprocess.run(["micromamba", "create", "--yes", "--quiet", *source, f"--prefix={folder}", *arguments], check=True)


def wheel_folder(kind: str, python: str = sys.executable) -> Path:
    folder = ROOT / "build/wheels" / kind
    if any(folder.glob(f"llama_cpp_python-{_BUILDS['LLAMA_VERSION']}-*.whl")):
        return folder
    print(f"Building llama.cpp ({kind}).", file=sys.stderr)
    options = f"-DGGML_NATIVE=OFF -DLLAVA_BUILD=OFF {OPTIONS[kind]} {os.environ.get('CMAKE_ARGS', '')}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if kind == "vulkan":  # Debian 12's headers are too old.
            conda(Path(scratch, "vulkan"), "libvulkan-headers", "spirv-headers")
            options += f" -DCMAKE_PREFIX_PATH={scratch}/vulkan -DVulkan_INCLUDE_DIR={scratch}/vulkan/include"
        # The archive holds apps whose paths are too long for Windows, unless they begin like this.
        unpack_in = {"TMPDIR": rf"\\?\{scratch}"} if os.name == "nt" else {}
        source = ["--quiet", "--no-deps", "--no-binary=llama-cpp-python", "--dest", scratch, LLAMA]
        subprocess.run([python, "-m", "pip", "download", *source], check=True, env=os.environ | unpack_in)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            unused = "/llama.cpp/ui/", "/llama.cpp/examples/", "/llama.cpp/benches/"
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch, [one for one in archive if not any(part in one.name for part in unused)])
        project = next(Path(scratch).glob("*/CMakeLists.txt"))
        # The helpers of llama.cpp's own programs are half of the build, and nothing loads them.
        project.write_text(project.read_text("utf-8").replace("COMMON ON", "COMMON OFF"), "utf-8")
        tag = ["--config-settings=wheel.tags=py3-none-win_amd64"] if kind == "mingw" else []
        build = [python, "-m", "pip", "wheel", "--no-deps", *tag, "--wheel-dir", str(folder), str(project.parent)]
        flags = {"CFLAGS": _MINGW_NAMES, "LDFLAGS": "-static -Wl,--exclude-libs,ALL"} if kind == "mingw" else {}
        subprocess.run(build, check=True, env=os.environ | flags | {"CMAKE_ARGS": options}, stdout=sys.stderr)
    return folder


if __name__ == "__main__":
    print(wheel_folder(sys.argv[1])) if sys.argv[1:] in ([kind] for kind in OPTIONS) else sys.exit(__doc__)
