"""Freeze a small game with PyInstaller, and have it hold a conversation with no console, cache or network.

python scripts/check_frozen.py [--onefile] [--keep FOLDER]

The plugin comes from a wheel built here, so PyInstaller has to find the hook as it would for a user.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from hatchling.builders.wheel import WheelBuilder

HERE = Path(__file__).resolve().parent
MODELS = "whisper-tiny", "smollm2-135m", "minilm", "en_US-ljspeech-medium"
PATIENCE_S = 300


def build(folder: Path, onefile: bool) -> Path:
    def run(*arguments: object) -> None:
        environment = {**os.environ, "PYTHONPATH": str(folder / "site")}
        subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, cwd=folder, env=environment)

    (wheel,) = WheelBuilder(str(HERE.parent)).build(directory=str(folder), versions=["standard"])
    run("pip", "install", "--quiet", "--upgrade", "--no-deps", "--no-index", "--target", "site", wheel)
    run("engine_plugin.cli", "models", "export", *MODELS, "--to", "models")
    shutil.copy(HERE / "frozen_game.py", folder / "game.py")
    kind = "--onefile" if onefile else "--onedir"
    contents = "--add-data=models:models", "--exclude-module=readline"
    run("PyInstaller", "--noconfirm", "--log-level=WARN", "--windowed", kind, *contents, "game.py")
    # Players keep games in places like this.
    shutil.rmtree(shipped := folder / "Мои игры 遊戲", ignore_errors=True)
    (folder / "dist").rename(shipped)
    return shipped / ("" if onefile else "game") / ("game.exe" if os.name == "nt" else "game")


def play(game: Path, home: Path) -> str:
    log = home / "log.txt"
    environment = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "LANG") if name in os.environ}
    environment |= {"HOME": str(home), "ENGINE_PLUGIN_CACHE": str(home / "cache"), "GAME_LOG": str(log)}
    command = [str(game)]
    if os.name != "nt":  # There, --windowed alone takes the console away.
        command = ["/bin/sh", "-c", 'exec "$0" <&- >&- 2>&-', *command]
    unshare = shutil.which("unshare")
    if unshare and not subprocess.call([unshare, "--map-root-user", "--net", "true"]):
        command = [unshare, "--map-root-user", "--net", *command]
    else:
        print("The network cannot be taken away here, so only offline=True keeps the game off it.")
    code = subprocess.call(command, cwd=home, env=environment | {"SDL_VIDEODRIVER": "dummy"}, timeout=PATIENCE_S)
    return f"{log.read_text(encoding='utf-8') if log.exists() else ''}Exit code {code}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--onefile", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build here, and leave it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary, "home")
        folder = options.keep.resolve() if options.keep else Path(temporary, "build")
        for needed in (home, folder):
            needed.mkdir(parents=True, exist_ok=True)
        game = build(folder, options.onefile)
        files = [file for file in game.parent.rglob("*") if file.is_file() and not file.is_symlink()]
        sizes = [sum(one.stat().st_size for one in group) >> 20 for group in (files, (folder / "models").glob("*/*"))]
        print("The game takes {} MB, and its models alone {} MB.".format(*sizes))
        print(said := play(game, home))
        time.sleep(1)
        lines = said.splitlines()
        checks = {
            "one copy of the game starts, with no console": said.count("Started") == said.count("no console") == 1,
            "it hears the question": any(line.startswith("You:") and "sword" in line for line in lines),
            "it answers from its facts": any(line.startswith("Brom:") and "40" in line for line in lines),
            "it has a voice": "Spoke: " in said,
            "its own stage runs": "Stage: IN A WORKER" in said,
            "it writes a profile": (home / "frames.html").exists(),
            "the sound process runs": "Microphones: " in said and "Sound stopped" not in said,
            "nothing fails but missing speakers": said.count("Error: ") == said.count("SpeakerError: "),
            "it exits cleanly": said.endswith("Exit code 0."),
            "it downloads nothing": not any(file.is_file() for file in (home / "cache/models").rglob("*")),
            "no worker is left": not any(one.info["exe"] == str(game) for one in psutil.process_iter(["exe"])),
            **({} if options.onefile else {"FFmpeg is left out": not any("avcodec" in file.name for file in files)}),
        }
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
