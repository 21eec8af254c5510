"""Graphs whose functions run in a worker too. No model is loaded."""

import functools
import json
import operator
import os
import threading
import time

import pytest
from random_graphs import check_random_graphs
from support import eventually, pump

import engine_plugin as ep
from engine_plugin import graph as g

SITES = "thread", "game", "worker"


def ended(results):
    return results and results[-1].state.terminal


@pytest.fixture(scope="module")
def order(shared):
    return shared.stage(lambda a, b: {"low": min(a, b), "high": max(a, b)}, outputs=["low", "high"], name="order")


@pytest.fixture
def sent(order, monkeypatch):
    """The jobs that go to the stages' worker."""
    runner, jobs = order._runner.workers[0].running(), []
    submit = runner.submit
    monkeypatch.setattr(runner, "submit", lambda job: jobs.append(job) or submit(job))
    return jobs


@pytest.mark.parametrize("sites", [("worker",), (*SITES, None)], ids=str)
def test_random_nested_graphs_agree_with_plain_python(ai, order, sent, sites):
    check_random_graphs(ai, sites, order, count=30, depth=4 if len(sites) == 1 else 3)
    assert len(sent) == 60 if len(sites) == 1 else len(sent) > 60


def test_each_function_runs_where_it_is_told_with_or_without_frames(ai):
    def here():
        return os.getpid(), threading.get_ident()

    graph, results = ai.graph(**{site: g.apply(here, where=site) for site in SITES}, plain=g.apply(here)), []
    graph.submit(results.append)
    pump(ai, lambda: results)
    for found in (results[0].outputs, graph.evaluate()):
        assert found["game"] == here()
        assert all(found[name][0] == os.getpid() and found[name] != here() for name in ("thread", "plain"))
        assert found["worker"][0] != os.getpid()


def test_a_loop_over_a_stage_and_a_function_is_one_job_whose_tensors_stay_in_the_worker(ai, order, sent):
    class Stays:
        def __reduce__(self):
            raise TypeError("It left.")

    def body(state):
        return {"count": order(a=state["count"] + 1, b=0)["high"], "cache": g.apply(lambda _: Stays(), state["cache"])}

    last = g.while_(lambda state: state["count"] < 500, body, {"count": 0, "cache": None}, where="worker")
    graph = ai.graph(count=g.apply(lambda count: count, last["count"], where="thread"))
    assert (graph.evaluate(), len(sent)) == ({"count": 500}, 1)


@pytest.mark.parametrize("where", ["thread", "worker"])
def test_no_node_starts_while_a_frame_is_computed_in_graphics_mode(ai, order, where):
    def tick(times):
        time.sleep(0.0002)
        return [*times[-3000:], time.perf_counter()]

    ai.mode, ai.fps, results, frames = "graphics", 20, [], []
    ticks = g.while_(lambda times: g.apply(len, times) < 250, lambda times: g.apply(tick, times), [], where=where)
    graph = ai.graph(times=ticks)
    eventually(lambda: graph.ready)
    while not results:
        ai.begin_frame()
        began = time.perf_counter()
        if len(frames) == 4:
            graph.submit(results.append)
        time.sleep(0.025)
        frames.append((began + 0.005, time.perf_counter()))
        ai.end_frame()
        time.sleep(0.025)
    times = results[0].outputs["times"]
    assert sum(start < at < end for at in times for start, end in frames) < len(times) / 10  # It would be 4 in 10.
    assert len(frames) < len(times) / 2


@pytest.mark.parametrize("where", SITES)
def test_a_loop_gives_a_partial_result_on_each_pass(ai, where):
    total = g.fold(operator.add, g.input("xs"), 0, where=where, partial=lambda total: {"total": total})
    results = []
    ai.graph(total=g.apply(lambda total: total, total)).submit(results.append, xs=[1, 2, 3])
    pump(ai, lambda: ended(results))
    assert [(one.state.value, one.outputs["total"]) for one in results] == [
        *zip(["partial"] * 3, [1, 3, 6], strict=True),
        ("done", 6),
    ]


@pytest.mark.parametrize("where", SITES)
def test_an_endless_loop_is_cancelled_between_passes_or_stopped_by_its_limit(ai, where):
    def endless(**more):
        return ai.graph(n=g.while_(lambda _: True, lambda n: n + 1, 0, where=where, **more))

    results = []
    endless(partial=True, limit=10**12).submit(lambda result: results.append(result) or ep.State.CANCELLED)
    pump(ai, lambda: ended(results))
    assert [result.state for result in results] == [ep.State.PARTIAL, ep.State.CANCELLED]
    with pytest.raises(ep.StageError, match=r"g.while_ did not end within its limit of 50 passes.*limit="):
        endless(limit=50).evaluate()


def test_a_long_chain_needs_no_recursion(ai):
    value = functools.reduce(lambda value, _: value + 1, range(3000), g.input("x"))
    assert ai.graph(y=value, where="worker").evaluate(x=0) == {"y": 3000}


@pytest.mark.parametrize("where", SITES)
def test_a_function_that_raises_fails_its_job_with_its_traceback(ai, where):
    def divide(x):
        return 1 / x

    graph = ai.graph(y=g.apply(divide, g.input("x"), where=where))
    with pytest.raises(
        ep.StageError, match=r"(?s)divide \(.*test_graphs.py:\d+\) raised.*in divide.*ZeroDivisionError"
    ):
        graph.evaluate(x=0)
    assert graph.evaluate(x=2) == {"y": 0.5}


@pytest.mark.parametrize("where", SITES)
def test_an_iterator_that_a_function_returns_has_its_items_for_every_reader(ai, where):
    words = g.apply(lambda line: (word for word in line.split()), g.input("line"), where=where)
    pairs = g.apply(enumerate, words)
    graph = ai.graph(loud=g.map(str.upper, words), last=g.fold(max, pairs, g.constant((0, ""))), pairs=pairs)
    assert graph.evaluate(line="a b") == {"loud": ["A", "B"], "last": (1, "b"), "pairs": [(0, "a"), (1, "b")]}


def test_a_graph_nests_in_another_and_fuses_with_it(ai, order, sent):
    inner = ai.graph(top=g.fold(lambda top, x: order(a=top, b=x)["high"], g.input("xs"), g.input("least", int, 2)))
    outer = ai.graph(tops=g.map(lambda xs: inner(xs=xs)["top"], g.input("rows")))
    assert (outer.evaluate(rows=[[1], [3, 9, 4], []]), len(sent)) == ({"tops": [2, 9, 2]}, 1)


@pytest.mark.parametrize("where", ["thread", "worker"])
def test_the_options_of_a_nested_graph_reach_a_stage_in_its_loop(ai, order, where):
    mark = ai.stage(lambda text, options=".": text + options)
    lines = g.map(lambda text: g.apply(str.upper, mark(text=text)["text"], where=where), g.input("texts"))
    inner = ai.graph(lines=lines)
    outer = ai.graph(own=inner(texts=["a"], options={mark: "!"})["lines"], plain=inner(texts=["b"])["lines"])
    assert outer.evaluate() == {"own": ["A!"], "plain": ["B."]}
    assert outer.evaluate(options={mark: "?"}) == {"own": ["A?"], "plain": ["B?"]}


def test_nodes_show_in_a_profile(ai, order, tmp_path):
    def double(x):
        return 2 * x

    graph = ai.graph(y=g.map(lambda x: order(a=g.apply(double, x), b=0)["low"], range(3)))
    with ai.profile(tmp_path) as profile:
        graph.evaluate()
    nodes = json.loads((tmp_path / "profile.json").read_text())["summary"]["nodes"]
    assert {(node["name"], node["site"], node["runs"]) for node in nodes} == {
        ("double", "thread", 3),
        ("order", "worker", 3),
    }
    assert "'double' ran 3 times on a background thread" in profile.summary()
    assert '"order (worker)"' in (tmp_path / "profile.trace.json").read_text()


def test_a_graph_is_drawn_with_its_loops_and_sites(ai, order):
    x = g.input('say "x"')
    low = g.fold(lambda low, item: order(a=low, b=item)["low"], x, 9)
    graph = ai.graph(answer=g.if_(low, lambda: g.apply(abs, low, where="game"), lambda: 0))
    assert graph.mermaid().splitlines()[:8] == [
        "flowchart LR",
        '  n0(["say #34;x#34;"])',
        '  subgraph n1["g.fold (worker)"]',
        '    n2(["item"])',
        '    n3(["state"])',
        '    n4["order (worker)"]',
        "  end",
        '  n5["abs (game)"]',
    ]
    for line in (r'n0 [label="say \"x\"", shape=oval];', 'n4 -> n3 [label="next"];', 'n5 -> n6 [label="then"];'):
        assert line in graph.dot()
