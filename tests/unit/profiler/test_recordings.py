"""Recording frames, and what is made of a recording."""

import gc
import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import stored
from support import STORED, spin

import engine_plugin as ep
from engine_plugin import cli
from engine_plugin.profiler import analysis, recorder, recording, text


@pytest.fixture
def idle():
    with ep.Engine() as ai:
        yield ai


def save(path, data):
    path.write_text(json.dumps(data))
    return path


def told(tmp_path, data):
    return " ".join(text.render(recording.load(save(tmp_path / "p.json", data))).split())


def model_time(begin_ms, length_ms):
    return {"begin_ms": [begin_ms], "length_ms": [length_ms], "worker": ["gpt"], "kind": ["token"]}


def test_a_missed_frame_is_blamed_on_what_ran_in_it(tmp_path):
    class SlowToFree:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            spin(0.15)

    with ep.Engine(fps=10) as ai, ai.profile(tmp_path / "p.json") as profile:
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


def test_an_empty_recording_is_written_and_explained(idle, tmp_path):
    with idle.profile(tmp_path) as profile, pytest.raises(ep.InputError, match="already"):
        idle.profile(tmp_path)
    assert "No frames" in profile.summary()
    assert "No frames" in (tmp_path / "profile.html").read_text()


def test_a_path_that_cannot_be_written_is_refused_before_recording(idle, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ep.InputError, match="cannot be written"):
        idle.profile(tmp_path / "file" / "p.html")


@pytest.mark.parametrize(
    ("work_ms", "verdict", "figures"),
    [
        ([10] * 200, "held", "50 fps, and missed none of its 200 frames."),
        ([10] * 199 + [30], "nearly held", "50 fps, and missed 1 of its 200 frames (0.5%)."),
        ([10, 30] * 100, "did not hold", "40 fps, and missed 100 of its 200 frames (50.0%)."),
    ],
)
def test_the_report_begins_with_the_verdict(tmp_path, work_ms, verdict, figures):
    assert told(tmp_path, stored(work_ms)).startswith(f"The game {verdict} a steady 50 fps. It averaged {figures}")


def test_a_game_that_is_steadily_slow_has_not_held_its_rate(tmp_path):
    data = stored([10] * 50)
    data["frames"]["wait_ms"] = [15] * 50
    assert told(tmp_path, data).startswith("The game did not hold a steady 50 fps. It averaged 40 fps")


def test_only_causes_that_occurred_are_given_with_what_to_try(tmp_path):
    report = told(tmp_path, stored([10] * 9 + [40], collections={"begin_ms": [451], "length_ms": [30]}))
    assert "1 missed frame came from Python's garbage collector. Try gc.freeze()" in report
    assert report.count("came from") == 1


@pytest.mark.parametrize(
    ("work_ms", "length_ms", "words"),
    [
        (10, 0, "No local model ran"),
        (15, 100, "The models ran during 2 frames. To tell"),
        (10, 2500, "no slower to speak of while the models ran"),
        (15, 2500, "were slower while the models ran: typically 15.0 ms with 0.0% missed, against 10.0 ms"),
    ],
)
def test_the_models_effect_is_only_judged_with_frames_to_compare(tmp_path, work_ms, length_ms, words):
    assert words in told(tmp_path, stored([work_ms] * 50 + [10] * 50, slices=model_time(0, length_ms)))


def test_a_turns_steps_add_up_and_leave_out_what_did_not_happen(tmp_path):
    timings = {"speech_end_ms": -200, "transcript_ms": 300, "decided_ms": 1500, "first_word_ms": 7000}
    spoken = {"npc": "Mara", "heard": "Hi.", "reply": "Ho.", "start_ms": 0}
    turns = [
        spoken | {"timings": timings | {"first_sound_ms": 7400, "done_ms": 9400}},
        spoken | {"reply": "", "timings": {"done_ms": 120}},
    ]
    assert (
        "- Mara began to reply to 'Hi.' after 7.4 s. Speech recognition took 300 ms to finish. Finding facts and "
        "deciding whether to act took 1.2 s. The language model took 5.5 s to write the start of the reply. The voice "
        "took 400 ms to start speaking. The turn ended 2.0 s later. - Mara gave no reply to 'Hi.'. The turn ended"
    ) in told(tmp_path, stored([10], turns=turns))


def test_compare_passes_fails_and_refuses_with_different_codes(tmp_path, capsys):
    def compare(after, *more):
        code = cli.main(["compare", str(before), str(save(tmp_path / "b.json", after)), *more])
        return code, "".join(capsys.readouterr())

    turns = [{"npc": "Brom", "heard": "Hi.", "reply": "Aye.", "start_ms": 0, "timings": {"first_word_ms": 90}}]
    before, slower = save(tmp_path / "a.json", stored([10] * 50, turns=turns)), stored([12] * 50, turns=turns)
    assert [compare(stored([10] * 50, turns=turns))[0], compare(slower, "--p99-ratio", "1.3")[0]] == [0, 0]
    for worse in (slower, stored([10] * 50)):
        code, shown = compare(worse)
        assert (code, shown.count("WORSE")) == (1, 1)
    for bad, cause in (
        ({"traceEvents": []}, "not a recording"),
        (stored([10], turns=[{"npc": 3}]), "damaged"),
        (stored([10], memory={"at_ms": [0, 1], "game_mb": [1], "workers_mb": [1]}), "differ in length"),
        (stored([10], format=2), "newer release"),
        (stored([]), "no frames"),
    ):
        code, shown = compare(bad)
        assert (code, cause in shown) == (2, True)


def test_a_profile_from_the_first_release_opens_whole(tmp_path, capsys):
    assert cli.main(["report", str(STORED / "profile-1.json"), "-o", str(tmp_path)]) == 0
    old, new = (json.loads(file.read_bytes()) for file in (STORED / "profile-1.json", tmp_path / "profile.json"))
    assert all(old[part] for part in ("turns", "vram")) and old["nodes"]["name"] and old["slices"]["kind"]
    assert new | {"summary": None} == old | {"summary": None}
    # The first summary was made before the times were rounded.
    assert new["summary"].keys() == old["summary"].keys()
    assert new["summary"]["frames"]["all"] == pytest.approx(old["summary"]["frames"]["all"], abs=0.01)
    for report in (" ".join(capsys.readouterr().out.split()), (tmp_path / "profile.html").read_text()):
        assert all(
            words in report for words in ("Mara began to reply", "language model answered 1 request", "2.0 MB of video")
        )
