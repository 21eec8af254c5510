"""The table's promises, under a runner that does nothing by itself."""

import gc
import threading
import weakref

import pytest

import engine_plugin as ep
from engine_plugin.core import limits
from engine_plugin.core.features import GPT
from engine_plugin.engine import runtime_of
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.inference.runner import Runner


class Idle(Runner):
    def _start(self, request):
        if "fault" in request.inputs:
            raise ep.InputError("No.")


@pytest.fixture
def ai():
    with ep.Engine() as ai:
        yield ai


@pytest.fixture
def runner(ai):
    return Idle(runtime_of(ai), GPT, "idle")


def test_racing_endings_give_one_terminal_result_and_nothing_after_it(ai, runner):
    for _ in range(50):
        results = []
        request = runner.submit(JobRequest({}, on_result=results.append))
        threads = [threading.Thread(target=request.deliver, args=[ep.Result(state)]) for state in ep.State]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert [result for result in results if result.state.terminal] == results[-1:] == [request.last]
    assert (ai.stats.jobs, runner.jobs) == (0, [])


def test_only_counted_jobs_show_in_the_stats_and_one_that_cannot_start_leaves_no_trace(ai, runner):
    requests = [runner.submit(JobRequest({}, counted=counted)) for counted in (True, False)]
    with pytest.raises(ep.InputError):
        runner.submit(JobRequest({"fault": 1}))
    assert (ai.stats.jobs, runner.jobs) == (1, requests)


def test_the_limit_is_for_each_instance(ai, runner, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_JOBS", limits.Limit(1, "unfinished jobs", "Wait."))
    first = runner.submit(JobRequest({}))
    Idle(runtime_of(ai), GPT, "other").submit(JobRequest({}))
    with pytest.raises(ep.InputError, match="over the limit of 1"):
        runner.submit(JobRequest({}))
    first.cancel()
    assert runner.submit(JobRequest({})).last is None


def test_a_runner_lives_while_it_has_a_job_and_closing_the_engine_ends_that(ai):
    results, runner = [], Idle(runtime_of(ai), GPT, "dropped")
    runner.submit(JobRequest({}, on_result=results.append))
    runner = weakref.ref(runner)
    gc.collect()
    assert runner()
    ai.close()
    gc.collect()
    assert ([result.state for result in results], runner()) == ([ep.State.CANCELLED], None)
