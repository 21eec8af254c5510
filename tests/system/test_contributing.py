"""The worked steps of CONTRIBUTING.md, followed on a copy of the package."""

import re
import shutil
from types import SimpleNamespace
from typing import Any

from support import ROOT, python

import engine_plugin as ep
from engine_plugin.hosts.hooks import Hooks

BACKEND, FEATURE, TRIAL, HOST = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text("utf-8"))


def test_the_new_backend_runs_in_a_worker(tmp_path):
    package = shutil.copytree(ROOT / "engine_plugin", tmp_path / "engine_plugin")
    (package / "backends/rudeness.py").write_text(BACKEND)
    with (package / "core/features.py").open("a") as file:
        file.write(FEATURE)
    (tmp_path / "rude.txt").write_text("oaf")
    done = python("-c", TRIAL, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_new_host_ends_its_frame_before_it_waits():
    names = {"Hooks": Hooks, "Any": Any}
    exec(HOST, names)
    with ep.Engine() as ai:
        raylib = SimpleNamespace(begin_drawing=lambda: ai.stats.frames, end_drawing=lambda: ai.stats.frames)
        names["_raylib"](Hooks(ai), raylib)
        assert (raylib.begin_drawing(), raylib.end_drawing()) == (0, 1)
