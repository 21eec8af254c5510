"""The card's window: its policy, alone and on a simulated card."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu import report
from benchmarks.simulated_card import Outcome, Scenario, simulate
from engine_plugin.frame import gpu_window, policy, window
from engine_plugin.frame.gate import FrameGate

PERIOD = 1 / 60


def granted(now, **changes):
    usual = {"gap": gpu_window.GpuWindow(0.010, 0.016), "slack": 0.006, "period": PERIOD, "cost": 0.001, "spent": 0.0}
    return gpu_window.grant(now=now, **{**usual, "waited": 0.005, "mode": policy.BALANCE, "budget": 0.0, **changes})


@given(st.floats(0.010, 0.03), st.floats(0.0001, 0.003), st.floats(0, 0.01))
def test_a_slice_that_can_fit_never_runs_past_the_gap(now, cost, spent):
    assert not granted(now, cost=cost, spent=spent) or now + cost <= 0.016


def test_a_slice_that_can_never_fit_takes_only_the_start_of_a_gap():
    assert [granted(now, cost=0.008) for now in (0.0102, 0.013, 0.02)] == [True, False, False]
    assert not granted(0.0102, cost=0.008, waited=0.0)  # The slice before it had the start.


def test_a_game_that_fills_the_card_gives_up_only_the_modes_floor():
    full = {"gap": gpu_window.GpuWindow(0.010, 0.010), "slack": 0.0, "spent": 0.002}
    assert [granted(0.015, mode=mode, **full) for mode in policy.MODES] == [False, True, True]


def test_the_gap_closes_early_when_the_next_frame_does_and_late_when_the_card_lags():
    usual = {"now": 1.011, "opens": 1.010, "frame": 1.0, "latest": 1.0, "lead": 0.0, "period": 0.016}
    closes = [gpu_window.window(**usual | change).closes for change in ({}, {"latest": 1.012}, {"lead": 0.02})]
    assert closes == pytest.approx([1.016, 1.012, 1.036])


def test_cut_points_stay_put_while_a_layers_time_wavers_around_a_boundary():
    steps = [gpu_window.layers_per_slice(0.00025, 0.001, 1)]
    for layer_s in (0.00026, 0.00024, 0.00030, 0.00012, 0.001):
        steps.append(gpu_window.layers_per_slice(layer_s, 0.001, steps[-1]))
    assert steps == [4, 4, 4, 4, 4, 1]


@pytest.mark.parametrize("change", [{}, {"cpu_s": 0.010}, {"fps": 144, "frames": 600}, {"fences": False}], ids=str)
def test_on_a_simulated_card_the_budget_meets_its_targets(change):
    scenario = Scenario(**{"frames": 100, **change})
    none, ours = (simulate(scenario, kind) for kind in ("none", "budgeted"))
    assert (ours.missed, ours.p99_ms <= 1.1 * none.p99_ms) == (0, True)
    assert ours.inference_s / ours.seconds >= 0.8 * (1 - scenario.scene_share)


def test_on_a_simulated_card_unbudgeted_inference_misses_every_frame():
    assert simulate(Scenario(frames=20), "unbudgeted").missed == 20


def test_the_benchmark_needs_both_of_its_targets():
    def met(frame_s, tokens):
        others = {name: Outcome([0.010], tokens=10, seconds=1) for name in ("none", "thread")}
        return report(others | {"plugin": Outcome([frame_s], tokens=tokens, seconds=1)})

    assert [met(0.0109, 7), met(0.0112, 7), met(0.010, 6)] == [True, False, False]


def test_on_a_simulated_card_budget_ms_and_the_floors_mean_what_they_do_on_the_cpu():
    capped = simulate(Scenario(budget_s=0.002, frames=60), "budgeted")
    assert 0.001 < capped.inference_s / 60 <= 0.002
    full = [simulate(Scenario(scene_share=1.0, mode=mode, frames=60), "budgeted") for mode in policy.MODES]
    shares = [outcome.inference_s / outcome.seconds for outcome in full]
    assert 0 < shares[0] <= shares[1] < shares[2]  # One slice that waits its turn can fill both lower floors.
    assert all(share <= mode.floor for share, mode in zip(shares, policy.MODES, strict=True))


def test_a_card_that_the_game_does_not_draw_on_waits_only_for_the_budget():
    cells = window.cells(bytearray(window.SIZE))
    gate, now = FrameGate(cells, 1), time.perf_counter()
    cells[window.TARGET], cells[window.BEGIN] = 10.0, now

    def admitted(with_game):
        return gate.wait_for_card(0.001, with_game, lambda: False, [True, False].pop)

    assert (admitted(True), admitted(False)) == (False, True)
    cells[window.BUDGET] = 0.002
    gate.charge(0, now, now + 0.002)
    assert not admitted(False)
