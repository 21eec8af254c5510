import pytest

import engine_plugin as ep


def test_stats_count_frames_and_missed_ones(monkeypatch):
    # A frame that works for too long, one whose successor is late, and one on time.
    monkeypatch.setattr("engine_plugin.frame.clock.perf_counter", iter([1, 2, 2.11, 2.11, 2.12, 2.27, 2.28]).__next__)
    with ep.Engine(fps=10) as ai:
        for _ in range(3):
            ai.begin_frame()
            ai.end_frame()
        assert (ai.stats.frames, ai.stats.missed_frames) == (3, 2)
        assert ai.stats.recent_work_ms == pytest.approx((110, 10, 10))
        assert (ai.stats.work_ms, ai.stats.work_p99_ms) == pytest.approx((10, 110))
