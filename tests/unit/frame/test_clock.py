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


@pytest.mark.parametrize(("period_s", "missed"), [(1 / 59.94, 1), (1 / 57, 200)])
def test_a_wait_for_vsync_inside_the_frame_is_no_miss_but_slow_work_is(monkeypatch, period_s, missed):
    now = [1.0]
    monkeypatch.setattr("engine_plugin.frame.clock.perf_counter", lambda: now[0])
    with ep.Engine() as ai:
        for frame in range(220):
            if frame == 20:
                before = ai.stats.missed_frames
            ai.begin_frame()
            now[0] += period_s * (2 if frame == 219 else 1) + (0.0004 if frame % 2 else -0.0004)
            ai.end_frame()
        assert ai.stats.missed_frames - before == missed
