"""Real workers against a real loop. What is asserted is who ran and what was said, never how fast."""

import os
import subprocess
import sys

import psutil
import pytest
from support import GPT, STORY, eventually, greedy, pump, pump_for, worker

from engine_plugin.system.cores import queueing

pytestmark = pytest.mark.alone
# A user who is not root cannot raise a priority again. Dropping the capability shows the same as root.
AS_A_PLAYER = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"] if os.geteuid() == 0 else []
NO_SLACK = f"""
import os, subprocess, sys, time
import engine_plugin as ep
with ep.Engine() as ai:
    gpt = ai.create("gpt", "{GPT}")
    ai.wait_ready()
    rival = subprocess.Popen(["timeout", "100", "sha256sum", "/dev/zero"]) if sys.argv[1] == "rival" else None
    job = gpt.submit(lambda result: None, system="Be brief.", text="Hi", options=ep.GptOptions(max_tokens=4))
    limits, give_up = set(), time.monotonic() + 40
    while not job.done and time.monotonic() < give_up:
        ai.begin_frame()
        sum(range(500_000))
        ai.end_frame()
        limits.add(ai.stats.limited_by)
    if rival:
        rival.terminate()
    print(job.state, "game" in limits)
"""


@pytest.fixture(scope="module")
def gpt(shared):
    instance = shared.create("gpt")
    shared.wait_ready()
    return instance


def test_a_worker_runs_at_idle_priority_in_the_games_session(gpt):
    assert os.sched_getscheduler(worker(gpt).pid) == os.SCHED_IDLE
    assert os.getsid(worker(gpt).pid) == os.getsid(0)


def test_a_worker_keeps_off_the_core_that_the_game_is_on(ai, gpt):
    cores, process = os.sched_getaffinity(0), worker(gpt)
    jobs = [gpt.submit(lambda _: None, text=STORY) for _ in range(20)]
    try:
        for core in sorted(cores)[:2]:
            os.sched_setaffinity(0, {core})
            pump(ai, lambda core=core: core not in process.cpu_affinity())
    finally:
        os.sched_setaffinity(0, cores)
        for job in jobs:
            job.cancel()
    eventually(lambda: set(process.cpu_affinity()) == cores)


def test_threads_that_wait_for_a_core_are_noticed():
    eventually(lambda: not queueing())
    rivals = [subprocess.Popen(["timeout", "60", "sha256sum", "/dev/zero"]) for _ in range(os.cpu_count())]
    try:
        eventually(queueing)
    finally:
        for rival in rivals:
            rival.terminate()
            rival.wait()


def test_the_stats_name_the_budget_and_lifting_it_takes_effect(ai, gpt):
    ai.budget_ms = 0.1
    pump_for(ai, 0.1)
    job = gpt.submit(lambda _: None, text=STORY, options=greedy(8, session="budget"))
    pump(ai, lambda: ai.stats.limited_by == "budget")
    assert job.state is None
    ai.budget_ms = None
    pump(ai, lambda: job.done and ai.stats.limited_by is None)


def test_the_window_opens_when_frames_stop_even_in_the_middle_of_one(ai, gpt):
    ai.mode, ai.budget_ms = "graphics", 0.1
    pump_for(ai, 0.1)
    ai.begin_frame()
    assert gpt.evaluate(text=STORY, options=greedy(40))["tokens"] == 40


@pytest.mark.parametrize("other_load", ["alone", "rival"])
def test_a_game_that_leaves_no_time_still_gets_its_answer_and_is_named(other_load):
    one_core = ["taskset", "-c", str(min(psutil.Process().cpu_affinity()))]
    command = [*AS_A_PLAYER, *one_core, sys.executable, "-c", NO_SLACK, other_load]
    assert subprocess.check_output(command, text=True).split() == ["State.DONE", "True"]
