"""Runs the GPU tests and the GPU benchmark, and writes a report that can be sent in."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from scripts import build_llama, system_packages
from scripts.build_llama import ROOT
from scripts.environment import Environment
from scripts.installing import Installer, has_nvidia, requirements, say, suitable_build

MODELS = "whisper-tiny", "smollm2-135m", "minilm", "en_US-ljspeech-medium"

_SUPPLIES = "supplies"
"""A bundle's folder of wheels and models."""


def main(arguments: list[str], llama: str | None) -> int:
    parser = argparse.ArgumentParser("python run.py gpu", description=__doc__)
    add = parser.add_argument
    add("--bundle", type=Path, metavar="FOLDER", help="instead, make a copy that runs with no network or compiler")
    add("--lavapipe", action="store_true", help="use Mesa's software Vulkan driver in place of a card (Linux)")
    add("--report", type=Path, default=Path("gpu-report.txt"), metavar="FILE")
    options = parser.parse_args(arguments)
    supplies, wheels = ROOT / _SUPPLIES, None
    if supplies.is_dir():
        wheels = supplies / "wheels"
        os.environ.update(ENGINE_PLUGIN_CACHE=str(supplies), ENGINE_PLUGIN_OFFLINE="1")
    elif options.lavapipe:
        system_packages.install(system_packages.LAVAPIPE)
        wheels = build_llama.wheel_folder("vulkan")
    if options.lavapipe:
        os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"  # llama.cpp otherwise passes over a device that is the processor.
    build = llama or ("metal" if suitable_build() == "metal" else "vulkan")
    environment = Environment(ROOT / "build/gpu")
    environment.prepare(["check", *["cuda"] * has_nvidia()], build, wheels)
    if options.bundle:
        _bundle(options.bundle.absolute(), environment, build, wheels)
        return 0
    return _check(environment, options.report, small=options.lavapipe)


def _check(environment: Environment, report: Path, *, small: bool) -> int:
    tests = "tests/integration/gpu" if has_nvidia() else "tests/integration/gpu/test_offloading.py"
    steps = {
        "Machine": ["engine_plugin.cli", "doctor", "--listen=0"],
        "Tests": ["pytest", "-m", "gpu", "-v", "-rs", "--tb=short", "--need-card", tests],
        "Benchmark": ["benchmarks.gpu", *(["--tiny", "--seconds=12"] if small else [])],
    }
    lines, codes = [f"engine-plugin's GPU report, from {platform.platform(terse=True)}\n"], {}
    for title, step in steps.items():
        say(title.lower())
        lines.append(f"\n== {title}\n")
        with subprocess.Popen(
            [environment.python, "-u", "-X", "utf8", "-m", *step],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                print(line.encode("ascii", "replace").decode(), end="", flush=True)
                lines.append(line.replace(str(ROOT), ".").replace(str(Path.home()), "~"))  # They may name the user.
        codes[title] = process.returncode
    verdict = f"The tests {'FAILED' if codes['Tests'] else 'passed'}. "
    verdict += f"The benchmark {'MISSED a target or failed' if codes['Benchmark'] else 'met its targets'}."
    report.write_text("".join([lines[0], verdict, "\n", *lines[1:]]), "utf-8")
    say(f"{verdict} The report is {report.absolute()}")
    return codes["Tests"] or codes["Benchmark"]


def _bundle(folder: Path, environment: Environment, build: str, wheels: Path | None) -> None:
    """For machines with this one's system, kind of processor and minor version of Python."""
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"run.py: {folder} is not empty. Name a new folder for the bundle.")
    left_out = shutil.ignore_patterns("__pycache__")
    for name in ("assets", "benchmarks", "engine_plugin", "models", "sample_game", "scripts", "shaders", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=left_out)
    for name in ("LICENSE", "README.md", "pyproject.toml", "run.py"):
        shutil.copy(ROOT / name, folder)
    download = ["download", "--quiet", "--only-binary=:all:", f"--dest={folder / _SUPPLIES / 'wheels'}"]
    sources = Installer(environment.python, wheels).sources(build, fall_back=False)
    if all(environment.call("pip", *download, "--no-deps", *options, build_llama.LLAMA) for _, options in sources):
        sys.exit(f"run.py: the {build} build of llama.cpp could not be downloaded. Check the connection.")
    links = f"--find-links={folder / _SUPPLIES / 'wheels'}"
    environment.run("pip", *download, links, "hatchling", "editables", *requirements(["check", "cuda"]))
    environment.run("engine_plugin.cli", "models", "export", *MODELS, "--to", folder / _SUPPLIES / "models")
    version = ".".join(platform.python_version_tuple()[:2])
    say(f"Copy {folder} to the machine with the card, and run this in it with Python {version}: python run.py gpu")
