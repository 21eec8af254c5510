"""Graphs of functions that run on the game's own threads."""

import collections
import dataclasses
import functools
import itertools
import operator
import threading
import time
import tracemalloc

import numpy as np
import pytest
from random_graphs import Plain, check_random_graphs
from support import eventually, pump, pump_for

import engine_plugin as ep
from engine_plugin import graph as g


def ended(results):
    return results and results[-1].state.terminal


def test_the_constructs_compose_and_type_the_outputs(ai):
    xs = g.input("xs")
    squares = g.map(lambda x: g.apply(pow, x, 2), xs)
    total = g.fold(lambda acc, x: g.apply(operator.add, acc, x), squares, 0)
    small = g.while_(lambda n: g.apply(operator.gt, n, 10), lambda n: g.apply(operator.floordiv, n, 2), total)
    label = g.if_(g.apply(bool, small), lambda: "some", lambda: "none")
    graph = ai.graph(small=small, label=label)
    assert graph.evaluate(xs=[1, 2, 3]) == {"small": 7, "label": "some"}
    assert graph.evaluate(xs=[]) == {"small": 0, "label": "none"}
    assert [(slot.name, slot.type) for slot in graph.outputs] == [("small", object), ("label", str)]


@pytest.mark.parametrize("sites", [("thread",), ("game",), ("thread", "game", None)], ids=str)
def test_random_nested_graphs_agree_with_plain_python(ai, sites):
    check_random_graphs(ai, sites, ai.stage(Plain().stage, outputs=["low", "high"], where=sites[0]), count=20, depth=3)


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


def test_a_function_that_blocks_holds_up_neither_frames_nor_other_jobs(ai):
    go, results = threading.Event(), []
    ai.graph(went=g.apply(go.wait, 60)).submit(results.append)
    pump_for(ai, 0.05)
    assert ai.graph(two=g.input("x") + 1).evaluate(x=1) == {"two": 2}
    assert not results
    go.set()
    pump(ai, lambda: results)
    assert results[0].outputs == {"went": True}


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

    stage = ai.stage(grow, outputs=["present_k", "present_v", "logits"], where="thread")
    empty = dict.fromkeys(["past_k", "past_v"], np.zeros(0))
    cache = g.fold(lambda past, token: stage(past, token=token).renamed("present", "past"), [1, 2], empty)
    outputs = ai.graph(**stage(cache | {"token": 3, "spare": 0})).evaluate()
    assert (outputs["present_k"].tolist(), outputs["present_v"].tolist()) == ([1, 2, 3], [-1, -2, -3])
    with pytest.raises(ep.InputError, match="Did you mean 'past_k'"):
        cache["past_kk"]
    with pytest.raises(ep.InputError, match="'past_k' of grow takes ndarray, and is given str from str"):
        stage(cache, past_k=g.apply(str, 1), token=1)


def test_closing_the_engine_cancels_its_graphs_and_ends_their_threads():
    before, results = set(threading.enumerate()), []
    with ep.Engine() as ai:
        graph = ai.graph(n=g.while_(lambda _: True, lambda n: n + 1, 0, limit=10**12))
        graph.submit(results.append)
    assert [result.state for result in results] == [ep.State.CANCELLED]
    eventually(lambda: set(threading.enumerate()) <= before)
    with pytest.raises(ep.ClosedError):
        graph.evaluate()
