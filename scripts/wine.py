"""Runs tests/portable on Windows' Python under Wine, in a folder whose name is not ASCII."""

import os
import shutil
import subprocess
import sys

from scripts import build_llama, system_packages
from scripts.build_llama import ROOT
from scripts.environment import Environment
from scripts.installing import requirements, say

FOLDER = ROOT / "build/wine"

_PYTHON = "3.11"
_INSTALLED = FOLDER / "Мои игры 遊戲"
_MODELS = "whisper-tiny", "smollm2-135m", "minilm", "en_US-ljspeech-medium"
# Libraries written in Rust take their random numbers from this, which Wine 8 lacks.
_RANDOM_DLL = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
_IN_A_ROOM = """
import os, subprocess, sys
from benchmarks.room import Room
with Room() as room:
    room.plug()
    # Wine's console cannot write to a file, so the output goes through a pipe.
    with subprocess.Popen(sys.argv[1:], env=os.environ | room.environment, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tests:
        sys.stdout.buffer.writelines(tests.stdout)
sys.exit(tests.returncode)
"""


def main(arguments: list[str], llama: str | None) -> int | str:
    if sys.platform != "linux":
        return "run.py: this needs Linux. On Windows, run: python run.py test tests/portable"
    system_packages.install(system_packages.WINE)
    host = Environment(ROOT / ".venv")
    host.prepare(["dev"], llama)
    models = FOLDER / "модели"
    host.run("engine_plugin.cli", "models", "export", *_MODELS, "--to", models / "models")
    _install(host)
    os.environ.update(
        WINEPREFIX=str(FOLDER / "prefix"),
        WINEDEBUG="-all",
        WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml=",  # Wine's own C runtime lacks functions that NumPy calls.
        KMP_AFFINITY="disabled",
        LC_ALL="C.UTF-8",
        ENGINE_PLUGIN_CACHE=f"Z:{models}",
        ENGINE_PLUGIN_OFFLINE="1",
    )
    tests = "wine", f"{_INSTALLED}/python.exe", "-m", "pytest", "-p", "no:cacheprovider", "tests/portable", *arguments
    try:
        return subprocess.call([host.python, "-u", "-c", _IN_A_ROOM, *tests], cwd=ROOT)
    finally:
        subprocess.call(["wineserver", "--kill"])


def _install(host: Environment) -> None:
    # pip judges a requirement's platform by the machine that it runs on, so Windows' own are named.
    wanted = [*requirements(["check", "espeak"]), "colorama"]
    stamp = _INSTALLED / "installed"
    if stamp.exists() and stamp.read_text() == str(wanted):
        return
    wheels, plain = build_llama.wheel_folder("mingw"), FOLDER / "python"
    say("installing Windows' Python and its packages")
    for old in (plain, _INSTALLED):
        shutil.rmtree(old, ignore_errors=True)
    build_llama.conda(plain, "--platform=win-64", f"python={_PYTHON}")
    windows = "--platform=win_amd64", f"--python-version={_PYTHON}", "--only-binary=:all:", f"--find-links={wheels}"
    host.run("pip", "install", "--quiet", "--no-compile", *windows, f"--target={plain / 'Lib/site-packages'}", *wanted)
    (definition := plain / "bcryptprimitives.def").write_text(_RANDOM_DLL)
    compiler = "x86_64-w64-mingw32-gcc-posix"
    subprocess.run([compiler, "-shared", "-o", definition.with_suffix(".dll"), definition], check=True)
    plain.rename(_INSTALLED)
    stamp.write_text(str(wanted))
