"""From outcomes to the published figures."""

import re
import statistics
from collections.abc import Callable, Iterator, Sequence

from benchmarks.lines import cases
from benchmarks.lines.cases import compare, has_figure
from benchmarks.lines.player import Outcome

_SHRUG = re.compile(
    r"(?i)not sure|(n\Wt|not) (know|say|tell|have (that|any|the|access))|no idea|cannot (say|tell)|^\W*$"
)


def done(outcome: Outcome) -> bool:
    return compare(outcome.case, outcome.calls) == (True, False)


def wrong(outcome: Outcome) -> bool:
    return compare(outcome.case, outcome.calls)[1]


def shrugs(outcome: Outcome) -> bool:
    return bool(_SHRUG.search(outcome.reply))


def is_right(outcome: Outcome) -> bool:
    case = outcome.case
    if case.kind in (cases.FIGURE, cases.SMALL_TALK):
        return done(outcome) and not shrugs(outcome) and has_figure(outcome.reply, case.figure)
    return done(outcome) and bool(case.wanted or not outcome.asked)


def rows(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, str]]:
    def of(*kinds: str) -> list[Outcome]:
        return [outcome for outcome in outcomes if outcome.case.kind in kinds]

    def share(among: Sequence[Outcome], counts: Callable[[Outcome], object]) -> str:
        return _share(sum(bool(counts(outcome)) for outcome in among), len(among))

    requests = of(*cases.REQUESTS)
    yield "Requests done, after at most one question", share(requests, done)
    yield "Requests done at once", share(requests, lambda one: done(one) and not one.asked)
    for kind in cases.REQUESTS:
        yield f"Done: {kind}", share(of(kind), done)
    related = of(*cases.REQUESTS, cases.NO_REQUEST, cases.FIGURE)
    yield (
        "Lines on the subject that run a wrong action",
        _share(sum(map(wrong, related)), sum(o.lines for o in related)),
    )
    yield "Lines on the subject that get a needless question", share(of(cases.NO_REQUEST), lambda one: one.asked)
    yield "Unrelated lines that fire an action", share(of(cases.UNRELATED, cases.SMALL_TALK), wrong)
    yield "Unrelated lines that get a question", share(of(cases.UNRELATED, cases.SMALL_TALK), lambda one: one.asked)
    yield "Figures right", share(of(cases.FIGURE), lambda one: has_figure(one.reply, one.case.figure))
    yield "Replies that shrug", share(of(cases.FIGURE, cases.SMALL_TALK), shrugs)
    for title, kinds in ("an order", (cases.ONE_DRINK, cases.TWO_DRINKS)), ("small talk", (cases.SMALL_TALK,)):
        if times := [outcome.decided_ms for outcome in of(*kinds)]:
            yield f"Time to decide on {title}, median", f"{statistics.median(times):.0f} ms"


def _share(count: int, total: int) -> str:
    return f"{count / total:.0%} ({count}/{total})" if total else "-"
