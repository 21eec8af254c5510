"""Random nested expressions, worked out both as graphs and as plain Python."""

import functools
import random

from engine_plugin import graph as g


def mix(a, b):
    return (3 * a + 7 * b + 1) % 101


class Plain:
    """The constructs as plain Python."""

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


def check_random_graphs(ai, sites, stage, count, depth):
    """Each function goes to one of `sites`. `stage` is `Plain.stage` as an instance. Each graph runs twice."""
    for seed in range(count):
        x, y = g.input("x"), g.input("y")
        outputs = {name: expression(Built(sites, stage), f"{seed} {name}", [x, y], depth) for name in "ab"}
        with ai.graph(**outputs, both=x + y, where=sites[-1]) as graph:
            for given in ({"x": seed, "y": 3}, {"x": 5, "y": -seed}):
                expected = {name: expression(Plain(), f"{seed} {name}", [*given.values()], depth) for name in "ab"}
                assert graph.evaluate(given) == expected | {"both": sum(given.values())}, seed
