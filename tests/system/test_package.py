"""The wheel outside the checkout, and the start of a frozen game. scripts/check_frozen.py builds a real one."""

import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from support import ASR, PATIENCE_S, ROOT, python, words

GAME = """
import pathlib, engine_plugin as ep
with pathlib.Path("log").open("a") as log, ep.Engine() as ai:
    print("started", sys.stdout is None, file=log, flush=True)
    try:
        print(ai.create("embed").evaluate(texts=["A sword."])["vectors"].shape, file=log)
    except ep.WorkerError as error:
        print(error, file=log)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    done = python("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", folder / "site", wheel)
    assert done.returncode == 0, done.stderr
    return folder / "site"


@pytest.fixture
def installed(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)
    return site


def test_the_installed_command_has_the_model_cards_and_starts_a_worker(installed, speak):
    done = python(installed / "bin/engine-plugin", "models", "list")
    assert all(card.stem in done.stdout for card in (ROOT / "models").glob("*.toml")), done.stderr
    done = python(installed / "bin/engine-plugin", "transcribe", "--model", ASR, speak("Thank you."))
    assert words(done.stdout) == "thank you", done.stderr


def test_the_installed_sample_has_its_shaders_assets_and_report(installed):
    script = """
import runpy, engine_plugin.testing as testing, engine_plugin as ep, sample_game
print(ep.__file__, sample_game.locate("shaders"), sample_game.locate("assets"))
ep.Engine = testing.ScriptedEngine
runpy.run_module("sample_game", run_name="__main__")
"""
    done = python("-c", script, "--headless", "--no-voice", "--screenshot", "shot.png", "--profile", "report.html")
    assert (done.returncode, done.stdout.count(str(installed)), done.stdout.count("Brom: ")) == (0, 3, 2), done.stderr
    assert Path("shot.png").stat().st_size > 10_000
    assert all(part in Path("report.html").read_text("utf-8") for part in ("<style", "<polyline", "Brom"))


def test_pyinstaller_finds_the_hook_and_it_lists_what_workers_need(installed):
    script = """
import importlib.metadata, runpy
(ours,) = importlib.metadata.distribution("engine-plugin").entry_points.select(group="pyinstaller40", name="hook-dirs")
hook = runpy.run_path(ours.load()()[0] + "/hook-engine_plugin.py")
print(*hook["hiddenimports"], *(source for source, _ in hook["datas"]))
"""
    done = python("-c", script)
    modules = ("workers.child.main", "audio.process.main", "backends.llama.backend", "system.frozen")
    data = ("models/cards/*.toml", "core/languages/en.toml", "backends/llama/judge/lessons.txt")
    wanted = {*(f"engine_plugin.{name}" for name in modules), *(f"{installed}/engine_plugin/{name}" for name in data)}
    assert wanted <= set(done.stdout.split()), done.stderr


@pytest.mark.parametrize(("hooked", "outcome"), [(True, "(1, 384)"), (False, "built without engine-plugin's hook")])
def test_a_frozen_game_with_no_console_starts_no_second_copy_of_itself(installed, hooked, outcome):
    """As in a frozen game, the executable runs the run-time hook and then the game, whatever its arguments."""
    hook = (installed / "engine_plugin/system/pyinstaller_hooks/rthooks/pyi_rth_engine_plugin.py").read_text()
    frozen = "import sys\nsys.frozen, sys.executable = True, sys.argv[0]\n"
    game = Path("game").absolute()
    game.write_text(f"#!{sys.executable}\n{frozen}{hook * hooked}{GAME}")
    game.chmod(0o700)
    subprocess.run(["sh", "-c", 'exec "$0" <&- >&- 2>&-', game], check=True, timeout=PATIENCE_S)
    started, result = Path("log").read_text().splitlines()
    assert (started, outcome in result) == ("started True", True), result
