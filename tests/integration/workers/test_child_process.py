"""The life cycle that every child shares, tried through the simplest one: a single call."""

import os
import sys

import pytest

import engine_plugin as ep
from engine_plugin.workers.parent.call import ChildCall


def test_a_call_runs_in_another_process_and_what_it_prints_stays_out_of_the_pipe():
    calls = ChildCall("It", "os:getpid"), ChildCall("It", "os:write", 1, b"noise")
    assert calls[0].result() not in (None, os.getpid())
    assert calls[1].result() == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (("engine_plugin.core.checks:text", "name", 3), ep.InputError, "name must be a str"),
        (("math:sqrt", -1), ep.WorkerError, "math domain"),
        (("sys:exit", "Last words."), ep.WorkerError, r"(?s)The test exited with code 1.*Last words"),
        (("os:abort",), ep.WorkerError, "The test was ended by signal 6"),
    ],
)
def test_each_way_to_fail_is_named(call, error, message):
    with pytest.raises(error, match=message):
        ChildCall("The test", *call).result()


def test_a_call_that_outstays_its_time_is_ended():
    with pytest.raises(ep.WorkerError, match="did not answer"):
        (call := ChildCall("The test", "time:sleep", 1000)).result(0)
    with pytest.raises(ep.WorkerError, match="signal 9"):
        call.result()


def test_a_child_that_cannot_start_fails_its_job_and_the_next_job_tries_again(own, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/no/python")
        embed = own.create("embed")
        with pytest.raises(ep.WorkerError, match="embed worker could not be started with /no/python"):
            embed.evaluate(texts=["A sword."])
    assert len(embed.evaluate(texts=["A sword."])["vectors"]) == 1
