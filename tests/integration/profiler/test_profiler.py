import csv
import json
import os
import subprocess

import pytest
from support import command, finish, pump_for

from engine_plugin.profiler import analysis, recording

MARKUP = '<img src=x onerror="document.title=1"></svg><script>alert(1)</script>'


@pytest.fixture(scope="module")
def folder(shared, speak, tmp_path_factory):
    npc = shared.npc("Brom", "A blacksmith.", ["A sword costs 40 gold."])
    shared.wait_ready()
    with shared.profile(tmp_path_factory.mktemp("профиль")) as profile:
        pump_for(shared, 0.3)
        finish(shared, npc.hear(speak("Thank you.")))
        finish(shared, npc.tell(MARKUP))
    return profile.path


def test_a_recording_puts_game_and_workers_on_one_clock(folder):
    data = recording.load(folder)
    turn, slices = data.turns[0], data.slices
    assert set(zip(slices["worker"], slices["kind"], strict=True)) >= {
        ("asr", "encode"), ("asr", "decode"), ("gpt", "prompt"), ("gpt", "token"), ("embed", "embed")
    }  # fmt: skip
    asr = slices["worker"] == "asr"
    assert turn["start_ms"] < slices["begin_ms"][asr].min()
    assert (slices["begin_ms"] + slices["length_ms"])[asr].max() < turn["start_ms"] + turn["timings"]["transcript_ms"]
    assert data.frames["jobs"][0] == 0 < data.frames["jobs"].max()
    assert data.memory["workers_mb"].max() > 100
    assert set(analysis.summarise(data)["frames"]) == {"all", "inference active", "inference idle"}


def test_the_csv_and_the_trace_hold_the_same_frames(folder):
    data = recording.load(folder)
    rows = list(csv.DictReader((folder / "profile.csv").read_text().splitlines()))
    assert [float(row["work_ms"]) for row in rows] == data.frames["work_ms"].tolist()
    events = json.loads((folder / "profile.trace.json").read_text())["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert sorted(processes.values()) == ["asr worker", "embed worker", "game", "gpt worker"]
    spans = [event for event in events if event["ph"] == "X"]
    assert sum("args" in event for event in spans) == len(rows)
    assert sum(processes[event["pid"]] != "game" for event in spans) == len(data.slices["kind"])


def test_a_browser_shows_the_report_with_its_dialogue_as_text(folder, tmp_path):
    quiet = "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    flags = "--headless", "--disable-gpu", "--disable-quic", f"--user-data-dir={tmp_path}", *quiet, *as_root
    page = subprocess.check_output(["chromium", *flags, "--dump-dom", (folder / "profile.html").as_uri()], text=True)
    assert all(part in page for part in ("<title>Frame profile", "<polyline", "Histogram", "&lt;script&gt;alert(1)"))
    assert all(part in page for part in ("<h1>The game ", "Speech recognition took", "The language model took"))
    assert not any(part in page for part in ("<script", "<img", "http://", "https://"))


def test_profile_runs_an_unchanged_game_and_keeps_its_exit_code(tmp_path):
    loop = "ai = ep.Engine()\nfor _ in range(int(sys.argv[2])): ai.begin_frame(); ai.end_frame()\nsys.exit(7)"
    (tmp_path / "game.py").write_text(f"import sys, engine_plugin as ep\n{loop}")
    done = command("profile", "game.py", "--frames", 25, cwd=tmp_path)
    assert (done.returncode, "of its 25 frames" in done.stdout) == (7, True)
    assert len(recording.load(tmp_path / "profile").frames["work_ms"]) == 25
    (tmp_path / "game.py").write_text("")
    assert "recorded nothing" in command("profile", "game.py", cwd=tmp_path).stderr


def test_a_game_that_records_itself_can_be_profiled_too(tmp_path):
    game = "ai = ep.Engine()\nwith ai.profile('own.json'): ai.begin_frame(); ai.end_frame()"
    (tmp_path / "game.py").write_text(f"import engine_plugin as ep\n{game}")
    assert command("profile", "game.py", cwd=tmp_path).returncode == 0
    assert [len(recording.load(tmp_path / name).frames["work_ms"]) for name in ("own.json", "profile")] == [1, 1]
