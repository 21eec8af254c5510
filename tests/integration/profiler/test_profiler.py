import csv
import gc
import json
import os
import subprocess
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import stored
from support import ASR, GPT, command, finish, pump_for, spin

import engine_plugin as ep
from engine_plugin.profiler import analysis, recorder, recording

MARKUP = '<img src=x onerror="document.title=1"></svg><script>alert(1)</script>'


def save(path, data):
    path.write_text(json.dumps(data))
    return path


@pytest.fixture(scope="module")
def folder(shared, speak, tmp_path_factory):
    npc = shared.npc("Brom", "A blacksmith.")
    shared.wait_ready()
    with shared.profile(tmp_path_factory.mktemp("профиль")) as profile:
        pump_for(shared, 0.3)
        finish(shared, npc.hear(speak("Thank you.")))
        finish(shared, npc.tell(MARKUP))
    return profile.path


def test_a_recording_puts_game_and_workers_on_one_clock(folder):
    data = recording.load(folder)
    turn, slices = data.turns[0], data.slices
    assert set(zip(slices["worker"], slices["kind"], strict=True)) == {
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
    assert not any(part in page for part in ("<script", "<img", "http://", "https://"))


def test_a_missed_frame_is_blamed_on_what_ran_in_it(tmp_path):
    class SlowToFree:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            spin(0.15)

    with ep.Engine(fps=10, asr=ASR, gpt=GPT) as ai, ai.profile(tmp_path / "p.json") as profile:
        ai.on("progress", lambda _: time.sleep(0.15))
        for action in (
            lambda: spin(0.15),
            lambda: (SlowToFree() and None) or gc.collect(),
            lambda: ai._events.post(ep.Event("progress")),
            *[int] * 5,
        ):
            ai.begin_frame()
            action()
            ai.end_frame()
    causes = analysis.frame_table(recording.load(profile.path))["missed_by"].tolist()
    assert causes[:4] == ["game", "garbage collection", "", "callback"]


def test_inference_is_blamed_only_when_it_kept_the_game_waiting(tmp_path):
    data = stored(
        [10, 10, 10, 30, 30], slices={"begin_ms": [150], "length_ms": [90], "worker": ["asr"], "kind": ["encode"]}
    )
    data["frames"]["preempted_ms"][4] = 18
    table = analysis.frame_table(recording.load(save(tmp_path / "p.json", data)))
    assert table["missed_by"].tolist() == ["", "", "", "game", "inference"]


def test_the_figures_of_a_stored_recording(tmp_path):
    summary = analysis.summarise(recording.load(save(tmp_path / "p.json", stored([10] * 188 + [15] * 10 + [30, 50]))))
    assert summary["frames"]["all"] == {
        "count": 200, "p50_ms": 10, "p95_ms": 15, "p99_ms": 30, "worst_ms": 50, "low_1_percent_fps": 25,
        "missed": 2, "missed_percent": 1,
    }  # fmt: skip


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20))), st.integers(0, 60), st.integers(0, 30))
def test_overlap_is_the_sum_of_each_spans_part(spans, start, length):
    columns = dict(zip(("begin_ms", "length_ms"), np.array(spans, float).reshape(-1, 2).T, strict=True))
    expected = sum(max(0, min(begin + size, start + length) - max(begin, start)) for begin, size in spans)
    assert analysis.overlap(columns, np.array([start]), np.array([start + length])) == [expected]


def test_a_full_recording_keeps_the_latest_frames_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_FRAMES", 64)
    with ep.Engine() as ai:
        profile = ai.profile(tmp_path / "p.json")
        for _ in range(200):
            ai.begin_frame()
            ai.end_frame()
    assert len(recording.load(profile.path).frames["work_ms"]) == 64
    assert "first 136 frames were dropped" in profile.summary()


def test_an_empty_recording_is_written_and_explained(ai, tmp_path):
    with ai.profile(tmp_path) as profile, pytest.raises(ep.InputError, match="already"):
        ai.profile(tmp_path)
    assert "No frames" in profile.summary()
    assert "No frames" in (tmp_path / "profile.html").read_text()


def test_a_path_that_cannot_be_written_is_refused_before_recording(ai, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ep.InputError, match="cannot be written"):
        ai.profile(tmp_path / "file" / "p.html")


def test_profile_runs_an_unchanged_game_and_keeps_its_exit_code(tmp_path):
    loop = "ai = ep.Engine()\nfor _ in range(int(sys.argv[2])): ai.begin_frame(); ai.end_frame()\nsys.exit(7)"
    (tmp_path / "game.py").write_text(f"import sys, engine_plugin as ep\n{loop}")
    done = command("profile", "game.py", "--frames", 25, cwd=tmp_path)
    assert (done.returncode, "1% low" in done.stdout) == (7, True)
    assert len(recording.load(tmp_path / "profile").frames["work_ms"]) == 25
    (tmp_path / "game.py").write_text("")
    assert "recorded nothing" in command("profile", "game.py", cwd=tmp_path).stderr


def test_compare_passes_fails_and_refuses_with_different_codes(tmp_path, folder):
    before, after = save(tmp_path / "a.json", stored([10] * 50)), save(tmp_path / "b.json", stored([12] * 50))
    assert command("compare", before, before).returncode == 0
    worse = command("compare", before, after)
    assert (worse.returncode, worse.stdout.count("WORSE")) == (1, 1)
    assert command("compare", before, after, "--p99-ratio", 1.3).returncode == 0
    for bad, cause in ((folder / "profile.trace.json", "not a recording"), (save(after, stored([])), "no frames")):
        refused = command("compare", before, bad)
        assert (refused.returncode, cause in refused.stderr) == (2, True)


def test_a_game_that_records_itself_can_be_profiled_too(tmp_path):
    game = "ai = ep.Engine()\nwith ai.profile('own.json'): ai.begin_frame(); ai.end_frame()"
    (tmp_path / "game.py").write_text(f"import engine_plugin as ep\n{game}")
    assert command("profile", "game.py", cwd=tmp_path).returncode == 0
    assert [len(recording.load(tmp_path / name).frames["work_ms"]) for name in ("own.json", "profile")] == [1, 1]
