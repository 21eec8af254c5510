"""engine-plugin doctor, on this machine and on broken ones."""

import json
import os

import numpy as np
import pytest
import soundfile
from support import command

from benchmarks.room import play
from engine_plugin.cli.doctor import sound


def test_a_working_machine_passes_and_its_microphone_level_is_measured(room, tmp_path):
    room.plug()
    soundfile.write(tmp_path / "tone.wav", 0.1 * np.sqrt(2) * np.sin(np.arange(16_000 * 60) / 5), 16_000)
    with play(tmp_path / "tone.wav") as tone:
        done = command("doctor", "--json", "--listen", "0.5")
        tone.kill()
    report = json.loads(done.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert (done.returncode, done.stderr, report["format"], report["ok"]) == (0, "", 1, True), done.stdout
    assert list(checks) == [
        *("system", "packages", "models", "memory", "disk", "llama.cpp", "whisper", "voice", "opengl", "cuda"),
        *("microphone", "speakers"),
    ]
    assert checks["microphone"]["data"]["level_db"] == pytest.approx(-20, abs=2)
    assert checks["speakers"]["data"]["device"] == "room"
    assert "minilm" in checks["models"]["data"]["downloaded"]
    assert checks["llama.cpp"]["data"]["features"] and checks["opengl"]["data"]["renderer"]
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in checks.values())


def test_each_fault_of_a_broken_machine_is_named_with_its_fix(room, tmp_path, monkeypatch):
    room.plug()
    room.control("set-source-mute", "mic", "1")
    (tmp_path / "llama_cpp.py").write_text("import os, signal; os.kill(os.getpid(), signal.SIGILL)")
    (tmp_path / "ctranslate2.py").write_text("raise OSError('libgomp is missing')")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ttstokenizer'] = None")
    (tmp_path / "pygame-2.6.dist-info").mkdir()
    (tmp_path / "pygame-2.6.dist-info/METADATA").write_text("Name: pygame\nVersion: 2.6\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), os.pathsep)
    monkeypatch.setenv("ENGINE_PLUGIN_CACHE", str(tmp_path / "llama_cpp.py" / "cache"))
    done = command("doctor", "--listen", "0.3", "--speakers", "attic")
    assert (done.returncode, done.stderr) == (1, "")
    rows = " ".join(done.stdout.replace("\n ", " ").replace("\n", "|").split()).split("|")
    found = {row.split()[1]: row for row in rows if row}
    for name, status, cause, fix in (
        ("packages", "PROBLEM", "both installed", "pip uninstall"),
        ("models", "WARNING", "Not downloaded", "models pull"),
        ("disk", "PROBLEM", "cannot be written", "ENGINE_PLUGIN_CACHE"),
        ("llama.cpp", "PROBLEM", "Illegal instruction", "for this processor"),
        ("whisper", "PROBLEM", "libgomp is missing", "reinstall"),
        ("voice", "WARNING", "voice extra", "pip install"),
        ("microphone", "PROBLEM", "no sound at all", "Unmute"),
        ("speakers", "PROBLEM", "'attic' was not found", "'room'"),
    ):
        detail, _, advice = found[name].partition("Fix: ")
        assert detail.startswith(status) and cause in detail and fix in advice, found[name]


def test_a_microphone_that_was_left_closed_does_not_pass(room):
    room.plug()
    microphone, speakers = sound.check(None, None, 0)
    assert (microphone.status, "mic" in microphone.data["devices"], speakers.status) == ("warning", True, "ok")
