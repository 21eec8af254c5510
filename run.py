"""Set everything up, then play or test.

python run.py play [ARGS]    the sample; ARGS go to it (try --help)
python run.py install        put the plugin, with voices, into this Python, for a game of your own
python run.py test [ARGS]    lint, types and tests; ARGS go to pytest
python run.py test --quick   the unit tests alone, which need no model, process or device
python run.py gpu [ARGS]     the GPU tests and benchmark, with a report to send in (try --help)
python run.py wine           the Windows code, under Wine

--llama BUILD, with play, install or gpu, takes that build of llama.cpp: cpu, vulkan, metal, cu124 and so on.
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"run.py: Python 3.11 or newer is needed, and this is {sys.version.split()[0]}.")

import argparse
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from scripts import gpu_check, system_packages, wine
from scripts.build_llama import ROOT
from scripts.environment import Environment
from scripts.installing import Installer, has_nvidia, say

VENV = Environment(ROOT / ".venv")

# mypy's arguments for each platform. The stress run uses Linux's signals and limits.
PLATFORMS = {"linux": (), "win32": ("--exclude", "stress/"), "darwin": ("--exclude", "stress/")}
TEST_MODELS = ["whisper-tiny", "smollm2-135m", "smollm2-360m", "smollm2-1.7b-q4", "minilm", "en_US-ljspeech-medium"]


def play(arguments: list[str], llama: str | None) -> int:
    system_packages.install(system_packages.PLAYING, required=False)
    VENV.prepare(["game", "voice", *["cuda"] * has_nvidia()], llama)
    # With a model named, or only help wanted, the sample fetches whatever it needs.
    if not any(argument.startswith(("--asr", "--gpt", "--help", "-h")) for argument in arguments):
        subprocess.call([VENV.python, "-m", "engine_plugin.cli", "models", "pull"], stdout=sys.stderr)
    return subprocess.call([VENV.python, "-m", "sample_game", *arguments])


def install(arguments: list[str], llama: str | None) -> int | str:
    if arguments:
        return str(__doc__)
    say(f"installing into {sys.prefix}")
    installer = Installer(sys.executable)
    installer.llama(llama)
    installer.plugin(["voice", *["cuda"] * has_nvidia()])
    say("done. Check the machine with: engine-plugin doctor")
    return 0


def test(arguments: list[str], llama: str | None) -> int:
    if "--quick" in arguments:
        VENV.prepare(["dev"], llama)
        return VENV.call("pytest", "-q", "tests/unit", *(one for one in arguments if one != "--quick"))
    system_packages.install(system_packages.TESTING)
    VENV.prepare(["dev"], llama)
    VENV.run("ruff", "check", ".")
    VENV.run("ruff", "format", "--check", ".")
    steps = [
        ("engine_plugin.cli", "models", "pull", *TEST_MODELS),
        *(("mypy", "--platform", one, "--cache-dir", f".mypy_cache/{one}", *more) for one, more in PLATFORMS.items()),
    ]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda step: VENV.run(*step), steps))
    if code := subprocess.call([VENV.scripts / "lint-imports"], cwd=ROOT):
        return code
    # Most tests spend much of their time waiting, so two files run at once. The slowest go first, or a core would idle.
    together = ["-n2", "--dist=loadfile", "--no-loadscope-reorder", "--durations=10", "-m", "not alone"]
    levels = [f"tests/{level}" for level in ("system", "portable", "integration", "unit")]
    rounds = [arguments] if arguments else [together + levels, ["-m", "alone"]]
    failures = [VENV.call("pytest", *one) for one in rounds]
    return next(filter(None, failures), 0)


def main() -> int | str:
    parser = argparse.ArgumentParser("run.py", add_help=False, allow_abbrev=False)
    parser.add_argument("--llama", metavar="BUILD")
    options, arguments = parser.parse_known_args()
    commands = {"play": play, "install": install, "test": test, "gpu": gpu_check.main, "wine": wine.main}
    if not arguments or arguments[0] not in commands:
        return str(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every worker would compile its libraries again.
    try:
        return commands[arguments[0]](arguments[1:], options.llama)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
