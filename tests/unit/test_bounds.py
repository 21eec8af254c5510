"""Nothing grows for ever."""

import numpy as np
import pytest

import engine_plugin as ep
from engine_plugin.characters import memory
from engine_plugin.testing import ScriptedEngine


def test_the_oldest_talk_goes_and_a_save_still_fits_together(monkeypatch):
    monkeypatch.setattr(memory, "KEPT", 6)
    monkeypatch.setattr(memory, "_DROPPED_AT_ONCE", 2)
    with ScriptedEngine() as ai:
        brom = ai.npc("Brom", "A smith.")
        for number in range(8):
            brom.notice(f"Bell {number} rang.")
            ai.finish(brom.tell(f"Line {number}."))
        saved = brom.save()
    assert [heard for heard, _ in saved["exchanges"]] == [f"Line {number}." for number in range(3, 8)]
    assert saved["noticed"][-1] == [4, "Bell 7 rang."]


def test_results_that_no_one_collects_stop_new_jobs_until_frames_come():
    with ScriptedEngine() as ai:
        gpt, ended = ai.create("gpt"), []
        with pytest.raises(ep.InputError, match="20,000 results"):
            for _ in range(20_000):
                job = gpt.submit(ended.append, text="Hi")
        ai.begin_frame()
        assert job.done and gpt.submit(print, text="Hi")


def test_sound_that_is_pushed_far_faster_than_it_is_heard_is_refused():
    with ScriptedEngine() as ai:
        stream, chunk = ai.create("asr").stream(print), ep.Audio(np.zeros(4000 * 1000, np.float32), 4000)
        for _ in range(3):
            stream.push(chunk)
        with pytest.raises(ep.InputError, match="3,600 seconds"):
            stream.push(chunk)
