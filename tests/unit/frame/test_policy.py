import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_plugin.frame import policy
from engine_plugin.frame.policy import BALANCE, COMPUTE, GRAPHICS, Floor, Grant, Rhythm

PERIOD = 1 / 60


def frames(period, work, count=32):
    return [(index * period, index * period + work) for index in range(count)]


def ask(**changes):
    values = {"elapsed": 0.011, "in_frame": False, "cost": 0.0005, "spent": 0.0, "budget": 0.0, "spare_cores": 1}
    return policy.grant(**{**values, "rhythm": Rhythm(PERIOD, 0.006), "mode": BALANCE, **changes})


def simulate(mode, work, *, budget=0.0, spare_cores=0, cost=0.0005, period=PERIOD):
    """The (start, grant) of each slice in 200 frames of a steady game."""
    rhythm, now, spent, frame, slices = policy.learn(frames(period, work), PERIOD), 0.0, 0.0, 0, []
    while now < 200 * period:
        if int(now / period) != frame:
            spent = policy.carried(spent, (int(now / period) - frame) * period, rhythm, budget)
            frame = int(now / period)
        elapsed = now - frame * period
        answer = ask(
            elapsed=elapsed, in_frame=elapsed < work, cost=cost, spent=spent, rhythm=rhythm, mode=mode,
            budget=budget, spare_cores=spare_cores,
        )  # fmt: skip
        if answer is Grant.WAIT:
            now += 0.0001
        else:
            slices.append((elapsed, answer))
            now, spent = now + cost, spent + cost
    return slices


@pytest.mark.parametrize("period", [0.016, 1 / 30, 0.010], ids=["rounding limiter", "vsync at half rate", "uncapped"])
def test_the_real_pace_wins_over_the_target(period):
    assert policy.learn(frames(period, 0.010), PERIOD).period == pytest.approx(period)


def test_a_spike_does_not_move_the_window():
    spiky = frames(PERIOD, 0.010, 16) + [(1 + begin, 1 + end) for begin, end in frames(PERIOD, 0.010, 16)]
    spiky[15] = spiky[15][0], 0.99
    assert policy.learn(spiky, PERIOD).slack == pytest.approx(policy.learn(frames(PERIOD, 0.010), PERIOD).slack)


def test_the_target_stands_in_until_frames_have_been_seen():
    assert policy.learn([], 1 / 144).period == 1 / 144


@pytest.mark.parametrize("mode", [GRAPHICS, BALANCE])
def test_with_no_spare_core_slices_stay_inside_the_window(mode):
    slices = simulate(mode, 0.010)
    assert all(start >= 0.010 and start + 0.0005 <= PERIOD for start, _ in slices)
    assert len(slices) * 0.0005 > 200 * 0.005


def test_each_mode_takes_more_of_the_frame_than_the_last():
    def runs(mode, spare_cores):
        return ask(mode=mode, in_frame=True, elapsed=0.002, spare_cores=spare_cores) is not Grant.WAIT

    assert [runs(mode, 0) + runs(mode, 1) for mode in policy.MODES] == [0, 1, 2]


def test_the_games_core_is_left_before_the_next_frame():
    assert ask(elapsed=0.011) is Grant.ALL_CORES
    assert ask(elapsed=0.0155) is Grant.SPARE_CORES


@settings(max_examples=12)
@given(st.sampled_from(policy.MODES), st.floats(0.001, 0.008), st.floats(0.0002, 0.005), st.floats(0.001, 0.016))
def test_a_budget_caps_the_average_whatever_a_slice_costs(mode, budget, cost, work):
    used = len(simulate(mode, work, budget=budget, spare_cores=1, cost=cost)) * cost / 200
    assert 0 < used <= budget * 1.03


def test_a_small_budget_is_spent_between_frames():
    assert all(start >= 0.010 for start, _ in simulate(BALANCE, 0.010, budget=0.002, spare_cores=1))


@pytest.mark.parametrize("mode", [GRAPHICS, BALANCE, COMPUTE])
def test_a_game_with_no_slack_still_leaves_the_floor(mode):
    assert len(simulate(mode, 0.020, period=0.020)) * 0.0005 >= mode.floor * 200 * 0.020


def test_a_slice_longer_than_the_window_still_runs():
    assert len(simulate(GRAPHICS, 0.010, cost=0.012)) > 50


@pytest.mark.parametrize(("cores", "threads"), [(1, (0, 1)), (2, (1, 2)), (4, (3, 3)), (8, (6, 6)), (32, (8, 8))])
def test_threads_leave_the_game_its_cores(cores, threads):
    assert policy.threads_for(cores) == threads


def test_a_starved_worker_asks_the_game_for_time_and_gives_it_back():
    floor = Floor()
    for _ in range(10):
        floor.update(got=floor.give_up, floor=0.15, idle=0)
    assert (floor.give_up, floor.compete) == (pytest.approx(0.15), False)
    floor.update(got=0.9, floor=0.15, idle=0.5)
    assert floor.give_up == 0


def test_it_competes_when_the_games_time_goes_to_someone_else():
    floor = Floor()
    for _ in range(Floor.PATIENCE):
        assert not floor.compete
        floor.update(got=0, floor=0.15, idle=0)
    assert floor.compete
    floor.update(got=0.4, floor=0.15, idle=0)
    assert (floor.give_up, floor.compete) == (0, True)


def test_waiting_for_a_download_is_not_starvation():
    floor = Floor()
    for _ in range(10):
        floor.update(got=0, floor=0.15, idle=1)
    assert (floor.give_up, floor.compete) == (0, False)
