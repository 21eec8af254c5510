"""Graphs of functions and small stages. No model is loaded."""

import collections
import dataclasses
import functools
import itertools
import json
import operator
import os
import random
import threading
import time
import tracemalloc

import numpy as np
import pytest
from support import eventually, pump, pump_for

import engine_plugin as ep
from engine_plugin import graph as g

SITES = "thread", "game", "worker"


def ended(results):
    return results and results[-1].state.terminal


def test_the_example_in_the_design_gives_its_result(ai):
    xs = g.input("xs")
    squares = g.map(lambda x: g.apply(pow, x, 2), xs)
    total = g.fold(lambda acc, x: g.apply(operator.add, acc, x), squares, 0)
    small = g.while_(lambda n: g.apply(operator.gt, n, 10), lambda n: g.apply(operator.floordiv, n, 2), total)
    label = g.if_(g.apply(bool, small), lambda: "some", lambda: "none")
    graph = ai.graph(small=small, label=label)
    assert graph.evaluate(xs=[1, 2, 3]) == {"small": 7, "label": "some"}
    assert graph.evaluate(xs=[]) == {"small": 0, "label": "none"}
    assert [(slot.name, slot.type) for slot in graph.outputs] == [("small", object), ("label", str)]


def mix(a, b):
    return (3 * a + 7 * b + 1) % 101


class Plain:
    """The constructs as plain Python."""

    def __init__(self, *_):
        self.add = lambda a, b: a + b

    def apply(self, _, function, *arguments):
        return function(*arguments)

    def stage(self, a, b):
        return {"low": min(a, b), "high": max(a, b)}

    def if_(self, condition, then, otherwise):
        return then() if condition else otherwise()

    def map(self, body, items):
        return [body(item) for item in items]

    def fold(self, body, items, start):
        return functools.reduce(body, items, start)

    def while_(self, condition, body, state):
        while condition(state):
            state = body(state)
        return state


class Built:
    if_, map, fold, while_ = map(staticmethod, (g.if_, g.map, g.fold, g.while_))

    def __init__(self, sites, stage):
        self.sites, self.stage = sites, lambda a, b: stage(a=a, b=b)

    def apply(self, choice, function, *arguments):
        return g.apply(function, *arguments, where=self.sites[choice % len(self.sites)])


def expression(c, seed, known, depth):
    """The same seed gives the same expression, however often a body is called."""
    draw = random.Random(seed)

    def inner(*more):
        seed = draw.random()
        return lambda *given: expression(c, seed, [*known, *more, *given], depth - 1)

    kind, place = draw.randrange(9 if depth else 1), draw.randrange(12)
    if kind == 0:
        return draw.choice([*known, *known[-2:], draw.randrange(9)])
    shared = inner()()
    one, two, three = inner(shared), inner(shared), inner()
    if kind == 1:
        return c.apply(place, mix, one(), two())
    if kind == 2:
        return (one() + shared) % 17
    if kind == 3:
        return c.if_(three() % 2, one, two)
    if kind == 4:
        pair = c.if_(
            c.apply(place, mix, shared, 1) > 50, lambda: (one(), shared), lambda: c.apply(place, divmod, two(), 5)
        )
        return pair[0] - pair[1]
    if kind == 5:
        return c.apply(place, sum, c.map(one, c.apply(place, range, shared % 4)))
    if kind == 6:
        state = c.fold(lambda s, x: {"a": one(s["b"], x), "b": s["a"]}, [shared, 2], {"a": three(), "b": 1})
        return c.apply(place, mix, state["a"], state["b"])
    if kind == 7:
        return c.while_(lambda s: s[0] < shared % 3, lambda s: (s[0] + 1, one(*s)), (0, three()))[1]
    ordered = c.stage(one(), two())
    return ordered["high"] * 2 - ordered["low"]


@pytest.fixture(scope="module")
def order(shared):
    return shared.stage(lambda a, b: {"low": min(a, b), "high": max(a, b)}, outputs=["low", "high"], name="order")


@pytest.fixture
def sent(order, monkeypatch):
    """The jobs that go to the stages' worker."""
    supervisor, jobs = order._runner.workers[0].running(), []
    submit = supervisor.submit
    monkeypatch.setattr(supervisor, "submit", lambda job, *rest: jobs.append(job) or submit(job, *rest))
    return jobs


@pytest.mark.parametrize("sites", [("thread",), ("game",), ("worker",), (*SITES, None)], ids=str)
def test_random_nested_graphs_agree_with_plain_python(ai, order, sent, sites):
    local = ai.stage(Plain().stage, outputs=["low", "high"], where=sites[0]) if sites[0] != "worker" else order
    built = Built(sites, order if len(sites) > 1 else local)
    for seed in range(40):
        x, y = g.input("x"), g.input("y")
        outputs = {name: expression(built, f"{seed} {name}", [x, y], 4 if len(sites) == 1 else 3) for name in "ab"}
        graph = ai.graph(**outputs, both=x + y, where=sites[-1])
        for given in ({"x": seed, "y": 3}, {"x": 5, "y": -seed}):
            expected = {
                name: expression(Plain(), f"{seed} {name}", [*given.values()], 4 if len(sites) == 1 else 3)
                for name in "ab"
            }
            assert graph.evaluate(given) == expected | {"both": sum(given.values())}, seed
        graph.close()
    assert len(sent) > 80 if len(sites) > 1 else len(sent) == 80 * (sites == ("worker",))


def test_shared_nodes_run_once_and_unused_ones_never(ai):
    ran = []

    def note(name):
        return g.apply(lambda: ran.append(name) or name)

    shared, only_in_a_branch, _ = note("shared"), note("outer"), note("unused")
    chosen = g.if_(g.input("left"), lambda: shared + note("left"), lambda: only_in_a_branch + note("right"))
    graph = ai.graph(chosen=chosen, repeated=g.map(lambda n: shared * n, [1, 2]))
    assert graph.evaluate(left=True) == {"chosen": "sharedleft", "repeated": ["shared", "sharedshared"]}
    assert sorted(ran) == ["left", "shared"]


def test_independent_nodes_and_the_items_of_a_map_run_side_by_side(ai):
    meeting = threading.Barrier(4)

    def meet(item):
        meeting.wait(60)
        time.sleep(0.01 * (3 - item))
        return item

    graph = ai.graph(alone=g.apply(meet, 3), items=g.map(lambda item: g.apply(meet, item), range(3)))
    assert graph.evaluate() == {"alone": 3, "items": [0, 1, 2]}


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


def test_a_function_that_blocks_holds_up_neither_frames_nor_other_jobs(ai):
    go, results = threading.Event(), []
    ai.graph(went=g.apply(go.wait, 60)).submit(results.append)
    pump_for(ai, 0.05)
    assert ai.graph(two=g.input("x") + 1).evaluate(x=1) == {"two": 2}
    assert not results
    go.set()
    pump(ai, lambda: results)
    assert results[0].outputs == {"went": True}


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


def test_a_long_loop_takes_no_more_memory_than_a_short_one_even_if_nothing_collects_its_partials(ai):
    graph = ai.graph(n=g.while_(lambda n: n < g.input("passes"), lambda n: n + 1, 0, partial=True))
    peaks = []
    for passes in (500, 3000):
        results = []
        tracemalloc.start()
        job = graph.submit(results.append, passes=passes)
        eventually(lambda job=job: job._request.last)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        pump(ai, lambda results=results: ended(results))
        assert [result.outputs for result in results[-2:]] == [{"state": passes}, {"n": passes}]
    assert peaks[1] < peaks[0] + 100_000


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


def test_values_cannot_be_changed_and_outputs_belong_to_the_caller(ai):
    x, given = g.input("x"), np.zeros(2)
    with pytest.raises(ep.StageError, match="Arrays in a graph are read-only"):
        ai.graph(y=g.apply(lambda x: x.fill(1), x)).evaluate(x=given)
    graph = ai.graph(x=x, seen=g.fold(lambda seen, item: g.apply(operator.iadd, seen, [item]), [1], []))
    for _ in range(2):
        outputs = graph.evaluate(x=given)
        assert (outputs["x"].tolist(), outputs["seen"]) == ([0, 0], [1])
        outputs["x"] += 1


def escape(construct):
    kept = []
    construct(lambda *given: kept.append(g.apply(abs, -1)) or kept[0])
    return kept[0] + 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: 1 if x == 3 else 2, r"Python's if.*g\.if_"),
        (lambda x: list(x), r"g\.map\(body, items\) or g\.fold|g\.apply\(len"),
        (lambda x: [item for item in x], r"g\.map\(body, items\) or g\.fold"),  # noqa: C416
        (lambda x: range(x), r"g\.apply\(range"),
        (lambda x: f"{x}", "put in a string"),
        (lambda x: g.if_(x, lambda: 1, lambda: "one"), "one gives int, and the other str"),
        (lambda x: g.if_(x, lambda: {"a": (x, x)}, lambda: {"a": (x,)}), r"at \['a'\].*tuple of 2.*tuple of 1"),
        (lambda x: g.if_(x, x, 2), "lambda: value"),
        (lambda x: g.fold(lambda s, _: {"b": s["a"]}, x, {"a": 0}), "starts as a dictionary of 'a'.*of 'b'"),
        (lambda x: g.while_(lambda _: x, lambda n: g.apply(str, n), 0), "starts as int, and the body gives str"),
        (lambda x: g.while_(lambda _: x, lambda _: None, 0), "returned nothing"),
        (lambda x: g.fold(lambda item: item, x, 0), "gets 2 arguments"),
        (lambda x: g.map(lambda item: item, 5), "use range"),
        (lambda x: escape(lambda body: g.map(body, x)), r"made in the body of g\.map is used outside"),
        (lambda x: escape(lambda body: g.if_(x, body, lambda: 0)), r"made in a branch of g\.if_ is used outside"),
        (lambda x: g.apply(abs, x, where="gpu"), "'thread', 'game', 'worker'"),
        (lambda x: g.input("options"), "another name"),
        (lambda x: g.input("n", 5), "use default="),
        (lambda x: x.upper(), r"g\.apply\(lambda value: value\.upper"),
        (lambda x: g.map(lambda item: str(item) + "!", x), "put in a string"),
        (lambda x: ~x, r"operator\.not_"),
        (lambda x: operator.setitem(x, 0, 1), "changed copy"),
        (lambda x: g.fold(lambda s, _: operator.setitem(s, "a", x), x, {"a": 0}), r"record \| \{'a': value\}"),
        (lambda x: g.apply(len, [{x}]), "inside a set"),
        (lambda x: g.apply(len, {x: 1}), "a dictionary's key"),
        (lambda x: g.apply(len, collections.OrderedDict(a=x)), "inside a OrderedDict"),
        (lambda x: g.apply(vars, dataclasses.make_dataclass("Box", ["x"])(x)), "inside a Box"),
        (lambda x: g.map(abs, itertools.count()), "over the limit of 1,000,000 items"),
    ],
)
def test_a_mistake_is_named_when_the_graph_is_built(build, message):
    with pytest.raises(ep.InputError, match=message):
        build(g.input("x"))


def test_a_mistake_that_only_shows_in_a_run_names_its_fix(ai):
    x, echo = g.input("x"), ai.stage(lambda text: text, where="thread")
    with pytest.raises(ep.InputError, match="Pass the value as an argument"):
        ai.graph(y=g.apply(lambda one: one + x, x * 2)).evaluate(x=1)
    with pytest.raises(ep.StageError, match=r"as in instance\(text=value\)"):
        ai.graph(y=g.map(echo, x)).evaluate(x=["a"])
    with pytest.raises(ep.StageError, match="can be read only once"):
        ai.graph(y=g.map(abs, x)).evaluate(x=iter([1]))
    with pytest.raises(ep.InputError, match=r"Unknown input 'seed'\. It takes none\. An option goes in options="):
        ai.graph(y=1).evaluate(seed=1)


@pytest.mark.parametrize("where", SITES)
def test_an_iterator_that_a_function_returns_has_its_items_for_every_reader(ai, where):
    words = g.apply(lambda line: (word for word in line.split()), g.input("line"), where=where)
    pairs = g.apply(enumerate, words)
    graph = ai.graph(loud=g.map(str.upper, words), last=g.fold(max, pairs, g.constant((0, ""))), pairs=pairs)
    assert graph.evaluate(line="a b") == {"loud": ["A", "B"], "last": (1, "b"), "pairs": [(0, "a"), (1, "b")]}


def test_slices_bits_and_the_fields_of_a_named_tuple_are_expressions(ai):
    def compute(rows, n, fold):
        span = collections.namedtuple("span", "low high")
        end = fold(lambda s, step: span(s.low - step, s.high + step), [1, 2], span(n, n))
        return {
            "cut": rows[1:, :n][n - 1 :],
            "bits": (+n << 3 ^ 1 << n) >> 1,
            "round": round(n / 3, 1),
            "end": end.high,
        }

    rows = np.arange(9).reshape(3, 3)
    outputs = ai.graph(**compute(g.input("rows"), g.input("n"), g.fold)).evaluate(rows=rows, n=2)
    np.testing.assert_equal(outputs, compute(rows, 2, functools.reduce))


def test_a_structure_that_was_not_known_is_checked_on_each_pass(ai):
    state = g.fold(lambda state, x: g.apply(lambda state, x: (*state, x), state, x), [1], (0, 0))
    with pytest.raises(ep.StageError, match="must give a tuple of 2, and gave a tuple of 3"):
        ai.graph(first=state[0]).evaluate()
    counts = g.fold(lambda seen, x: seen | g.apply(dict.fromkeys, [x]), "ab", {})
    assert ai.graph(counts=counts).evaluate() == {"counts": {"a": None, "b": None}}


def test_a_record_of_many_tensors_is_passed_around_as_one(ai):
    def grow(past_k: np.ndarray, past_v: np.ndarray, token: int):
        return np.append(past_k, token), np.append(past_v, -token), token

    stage = ai.stage(grow, outputs=["present_k", "present_v", "logits"])
    empty = dict.fromkeys(["past_k", "past_v"], np.zeros(0))
    cache = g.fold(lambda past, token: stage(past, token=token).renamed("present", "past"), [1, 2], empty)
    outputs = ai.graph(**stage(cache | {"token": 3, "spare": 0})).evaluate()
    assert (outputs["present_k"].tolist(), outputs["present_v"].tolist()) == ([1, 2, 3], [-1, -2, -3])
    with pytest.raises(ep.InputError, match="Did you mean 'past_k'"):
        cache["past_kk"]
    with pytest.raises(ep.InputError, match="'past_k' of grow takes ndarray, and is given str from str"):
        stage(cache, past_k=g.apply(str, 1), token=1)


def test_a_graph_nests_in_another_and_fuses_with_it(ai, order, sent):
    inner = ai.graph(top=g.fold(lambda top, x: order(a=top, b=x)["high"], g.input("xs"), g.input("least", int, 2)))
    outer = ai.graph(tops=g.map(lambda xs: inner(xs=xs)["top"], g.input("rows")))
    assert (outer.evaluate(rows=[[1], [3, 9, 4], []]), len(sent)) == ({"tops": [2, 9, 2]}, 1)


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


def test_closing_the_engine_cancels_its_graphs_and_ends_their_threads():
    before, results = set(threading.enumerate()), []
    with ep.Engine() as ai:
        graph = ai.graph(n=g.while_(lambda _: True, lambda n: n + 1, 0, limit=10**12))
        graph.submit(results.append)
    assert [result.state for result in results] == [ep.State.CANCELLED]
    eventually(lambda: set(threading.enumerate()) <= before)
    with pytest.raises(ep.ClosedError):
        graph.evaluate()
