"""Set everything up, then play or test.

python run.py play [ARGS]    the sample; ARGS go to it (try --help)
python run.py test [ARGS]    lint, types and tests; ARGS go to pytest
python run.py test --quick   the unit tests alone, which need no model, process or device
"""

from __future__ import annotations

import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / "python")

# Debian's package, and the library or program that shows it is there.
LIBRARIES = {"libgl1": "GL", "libegl1": "EGL", "libegl-mesa0": "EGL_mesa", "libglx-mesa0": "GLX_mesa"}
# For the game libraries that the examples use.
TEST_LIBRARIES = {"libfontconfig1": "fontconfig", "libxcursor1": "Xcursor", "libxi6": "Xi", "libxrandr2": "Xrandr"}
TEST_PROGRAMS = {
    "xvfb": "Xvfb",
    "xdotool": "xdotool",
    "g++": "g++",
    "chromium": "chromium",
    "pulseaudio": "pulseaudio",
    "pulseaudio-utils": "paplay",
    "fontconfig": "fc-list",  # It brings a font, without which pyglet draws no text.
}
# mypy's arguments for each platform. The stress run uses Linux's signals and limits.
PLATFORMS = {"linux": (), "win32": ("--exclude", "stress/"), "darwin": ("--exclude", "stress/")}
TEST_MODELS = ["whisper-tiny", "smollm2-135m", "smollm2-360m", "smollm2-1.7b-q4", "minilm", "en_US-ljspeech-medium"]


def say(text: str) -> None:
    print("run.py: " + text, file=sys.stderr, flush=True)


def run(*command: str) -> None:
    if code := subprocess.call(command, cwd=ROOT):
        say("this failed: " + " ".join(command))
        sys.exit(code)


def install_system_packages(testing: bool) -> None:
    """Tests cannot do without them. Playing only tries, as a graphics driver may stand in for Mesa."""
    if sys.platform != "linux":
        return
    wanted = LIBRARIES | TEST_LIBRARIES if testing else dict(list(LIBRARIES.items())[:2])
    missing = [package for package, library in wanted.items() if not ctypes.util.find_library(library)]
    if missing:
        missing.append("libgl1-mesa-dri")
    if testing:
        missing += [package for package, program in TEST_PROGRAMS.items() if not shutil.which(program)]
    if not missing:
        return
    install = ["apt-get", "install", "-y", "-q", "--no-install-recommends", *missing]
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    allowed = not sudo or (shutil.which("sudo") and not subprocess.call([*sudo, "true"], stderr=subprocess.DEVNULL))
    if allowed and shutil.which("apt-get"):
        say("installing " + ", ".join(missing))
        subprocess.call([*sudo, "apt-get", "update", "-q"], stdout=sys.stderr)
        if not subprocess.call([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *install], stdout=sys.stderr):
            return
    say("system packages are missing. Install these, or your system's equivalents:\n  sudo " + " ".join(install))
    if testing:
        sys.exit(1)


def install_python_packages(extra: str) -> None:
    stamp = VENV / f"installed-{extra}"
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    if not shutil.which("pip", path=SCRIPTS):
        say(f"making {VENV}")
        run(sys.executable, "-m", "venv", str(VENV))
    say("installing Python packages. The first time, llama.cpp is compiled, which takes up to 10 minutes.")
    # The vision tools are not used, and leaving them out saves minutes.
    environment = {**os.environ, "CMAKE_ARGS": "-DLLAVA_BUILD=OFF " + os.environ.get("CMAKE_ARGS", "")}
    log, started = VENV / "install.log", time.monotonic()
    with log.open("wb") as output:
        command = [PYTHON, "-m", "pip", "install", "-e", f".[{extra}]"]
        pip = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=subprocess.STDOUT)
        while pip.poll() is None:
            try:
                pip.wait(20)
            except subprocess.TimeoutExpired:
                text = log.read_text(errors="replace")
                compiling = "for llama-cpp-python" in text and "Installing collected" not in text
                doing = "compiling llama.cpp, which takes minutes" if compiling else "installing packages"
                say(f"still {doing} ({(time.monotonic() - started) / 60:.1f} min so far)")
    if pip.returncode:
        say("\n".join(log.read_text(errors="replace").splitlines()[-25:]))
        sys.exit(
            f"run.py: installing failed; all of the output is in {log}. llama.cpp needs a C++ compiler. "
            "The README shows how to use a prebuilt wheel instead."
        )
    stamp.write_text(digest)


def play(arguments: list[str]) -> int:
    install_system_packages(testing=False)
    install_python_packages("game,voice,cuda" if shutil.which("nvidia-smi") else "game,voice")
    # With a model named, or only help wanted, the sample fetches whatever it needs.
    if not any(argument.startswith(("--asr", "--gpt", "--help", "-h")) for argument in arguments):
        subprocess.call([PYTHON, "-m", "engine_plugin.cli", "models", "pull"], stdout=sys.stderr)
    return subprocess.call([PYTHON, "-m", "sample_game", *arguments])


def quick_test(arguments: list[str]) -> int:
    install_python_packages("dev")
    return subprocess.call([PYTHON, "-m", "pytest", "-q", "tests/unit", *arguments], cwd=ROOT)


def test(arguments: list[str]) -> int:
    if "--quick" in arguments:
        return quick_test([argument for argument in arguments if argument != "--quick"])
    install_system_packages(testing=True)
    install_python_packages("dev")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each of several hundred workers compiles our source again.
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    steps = [
        (PYTHON, "-m", "engine_plugin.cli", "models", "pull", *TEST_MODELS),
        *(
            (PYTHON, "-m", "mypy", "--platform", one, "--cache-dir", f".mypy_cache/{one}", *more)
            for one, more in PLATFORMS.items()
        ),
        (str(SCRIPTS / "lint-imports"),),
    ]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda step: run(*step), steps))
    # Most tests spend much of their time waiting, so two files run at once. The slowest go first, or a core would idle.
    together = ["-n2", "--dist=loadfile", "--no-loadscope-reorder", "--durations=10", "-m", "not alone"]
    levels = [f"tests/{level}" for level in ("system", "integration", "unit")]
    rounds = [arguments] if arguments else [together + levels, ["-m", "alone"]]
    failures = [subprocess.call([PYTHON, "-m", "pytest", *one], cwd=ROOT) for one in rounds]
    return next(filter(None, failures), 0)


def main() -> int | str:
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"run.py: Python 3.11 or newer is needed, and this is {sys.version.split()[0]}."
    command = {"play": play, "test": test}.get(sys.argv[1] if len(sys.argv) > 1 else "")
    try:
        return command(sys.argv[2:]) if command else str(__doc__)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
