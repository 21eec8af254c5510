"""Installs the plugin's packages with pip, from prebuilt wheels where there are any."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from scripts import build_llama
from scripts.build_llama import BUILDS_FILE, LLAMA, MAKERS_INDEX, ROOT

WHEELS_VARIABLE = "ENGINE_PLUGIN_WHEELS"

_BRIEFLY = "--retries=1", "--timeout=20"
# Without importing the package, whose own requirements come later.
_LOAD = """
import importlib.metadata as metadata, runpy, sys, typing
sys.modules["typing_extensions"] = typing
package = metadata.distribution("llama-cpp-python")
assert package.version == sys.argv[1]
loader = runpy.run_path(str(package.locate_file("llama_cpp/_ctypes_extensions.py")))["load_shared_library"]
loader("llama", package.locate_file("llama_cpp/lib")).llama_backend_init()
"""
_IF_IT_FAILS = {
    "win32": "A wheel needs Microsoft's Visual C++ Redistributable, and compiling needs Visual Studio's Build Tools.",
    "darwin": "Compiling needs Apple's tools: xcode-select --install",
}.get(sys.platform, "Compiling needs g++.")


def say(text: str) -> None:
    print("run.py: " + text, file=sys.stderr, flush=True)


def has_nvidia() -> bool:
    return shutil.which("nvidia-smi") is not None


def suitable_build() -> str:
    asked = subprocess.run([sys.executable, "-I", BUILDS_FILE], capture_output=True, text=True)
    return "cpu" if asked.returncode else asked.stdout.split()[-1]


def requirements(extras: Sequence[str]) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    found, waiting = list(project["dependencies"]), list(extras)
    while waiting:
        for one in project["optional-dependencies"][waiting.pop()]:
            if ours := re.fullmatch(r"engine-plugin\[(.*)\]", one):
                waiting += ours[1].split(",")
            else:
                found.append(one)
    return list(dict.fromkeys(found))


class Installer:
    def __init__(self, python: str, wheels: Path | None = None, makers: str = MAKERS_INDEX) -> None:
        self._python, self._makers = python, makers
        self._wheels = str(wheels or os.environ.get(WHEELS_VARIABLE, "")).strip().strip('"').rstrip("/")
        self._is_index = "://" in self._wheels
        if self._wheels and not self._is_index:
            self._wheels = str(Path(self._wheels).expanduser().absolute())
            if not Path(self._wheels).is_dir():
                sys.exit(
                    f"run.py: {WHEELS_VARIABLE} is {self._wheels}, which is no folder or URL. Correct or unset it."
                )
        self._output = ""

    def llama(self, chosen: str | None = None) -> None:
        """A build that is there and works is kept, unless one is `chosen`."""
        if not chosen and self._loads():
            return
        for name, options in self.sources(chosen or suitable_build(), fall_back=not chosen):
            if not self._pip("--force-reinstall", "--no-deps", "--only-binary=:all:", *_BRIEFLY, *options, LLAMA):
                say(f"no llama.cpp wheel from {name}")
            elif chosen or self._loads():  # A CUDA build cannot load until its libraries are installed.
                say(f"installed llama.cpp from {name}")
                return
            else:
                say(f"llama.cpp from {name} does not load here: {self._output.splitlines()[-1]}")
        if chosen:
            sys.exit(f"run.py: there is no {chosen} build to be had. Check the connection, or see {self._makers}")
        say(
            "no prebuilt wheel will do, so llama.cpp is compiled for this processor. That takes 5 minutes on two cores."
        )
        try:
            folder = build_llama.wheel_folder("native", self._python)
        except (OSError, subprocess.CalledProcessError):
            sys.exit(
                f"run.py: compiling failed. {_IF_IT_FAILS} Or put a wheel in a folder that {WHEELS_VARIABLE} names."
            )
        self._require(self._pip("--force-reinstall", "--no-deps", "--no-index", f"--find-links={folder}", LLAMA))

    def sources(self, build: str, *, fall_back: bool) -> Iterator[tuple[str, list[str]]]:
        """A name and pip's options for each, best first."""
        builds = list(dict.fromkeys([build, "cpu"] if fall_back else [build]))
        for part in (build, "", *builds[1:]) if self._wheels else ():
            if self._is_index:
                yield f"{WHEELS_VARIABLE}/{part}".rstrip("/"), [f"--index-url={self._wheels}/{part}"]
            elif (folder := Path(self._wheels, part)).is_dir():
                yield str(folder), ["--no-index", f"--find-links={folder}"]
        for one in builds:
            yield f"its makers' {one} index", [f"--index-url={self._makers}/{one}"]

    def plugin(self, extras: Sequence[str]) -> None:
        """With all that its packages ask for, as plain pip would."""
        self.packages(f"{ROOT}[{','.join(extras)}]")

    def checkout(self, extras: Sequence[str], *, lean: bool) -> None:
        """In place, so that edits count. A `lean` environment has no PyAV or NLTK, which the plugin never loads."""
        wanted = requirements(extras)
        bare = [one for one in wanted if lean and one.startswith(("faster-whisper", "ttstokenizer"))]
        self.packages("--no-compile", *(one for one in wanted if one not in bare))
        self.packages("--no-compile", "--no-deps", *bare, "--editable", str(ROOT))

    def packages(self, *arguments: str) -> None:
        if self._is_index:
            ways = [[f"--index-url={self._wheels}", *_BRIEFLY], []]
        else:
            ways = [["--no-index", links := f"--find-links={self._wheels}"], [links]] if self._wheels else [[]]
        self._require(any(self._pip("--prefer-binary", *way, *arguments) for way in ways))

    def _loads(self) -> bool:
        return self._call("-I", "-c", _LOAD, LLAMA.partition("==")[2])

    def _pip(self, *arguments: str) -> bool:
        return self._call("-m", "pip", "install", "--disable-pip-version-check", *arguments)

    def _call(self, *arguments: str) -> bool:
        done = subprocess.run([self._python, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._output = done.stdout.decode(errors="replace").strip() or f"it ended with code {done.returncode}"
        return not done.returncode

    def _require(self, succeeded: bool) -> None:
        if not succeeded:
            say("\n".join(self._output.splitlines()[-25:]))
            sys.exit(f"run.py: installing failed, for the reason above. With no network, set {WHEELS_VARIABLE}.")
