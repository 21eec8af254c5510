"""Scores characters on lines that people wrote, and prints a table with a column for each model."""

import argparse
import sys
from pathlib import Path

import engine_plugin as ep
from benchmarks.lines import cases, coffee, report, requests, services
from benchmarks.lines.cases import Case
from benchmarks.lines.player import Outcome, Player

COUNTS = {
    cases.ONE_DRINK: 40,
    cases.TWO_DRINKS: 20,
    cases.SERVICE: 40,
    cases.NO_REQUEST: 40,
    cases.UNRELATED: 100,
    cases.FIGURE: 20,
    cases.SMALL_TALK: 20,
}
_FOLLOW_UP_EVERY = 4


def chosen(folder: Path, part: str, kinds: list[str], scale: float) -> list[Case]:
    """The same for every run. A smaller scale takes the first of a larger one's cases."""
    everything = cases.shuffled(case for source in (coffee, services, requests) for case in source.cases(folder, part))
    taken = [
        case for kind in kinds for case in [one for one in everything if one.kind == kind][: int(COUNTS[kind] * scale)]
    ]
    return sorted(taken, key=lambda case: case.role.persona)


def play(gpt: str, played: list[Case], answers: dict[bool, list[str]], *, misses: bool) -> list[Outcome]:
    outcomes = []
    with ep.Engine(asr=None, gpt=gpt) as ai:
        player = Player(ai, answers)
        for number, case in enumerate(played):
            outcomes.append(outcome := player.play(case, follow_up=number % _FOLLOW_UP_EVERY == 0))
            if misses and not report.is_right(outcome):
                wanted = f"{case.kind}: wanted {list(case.wanted) or case.figure}, ran {outcome.calls}"
                print(wanted, *case.history[-1:], *outcome.log, sep="\n    ", file=sys.stderr, flush=True)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lines", description=__doc__)
    parser.add_argument("folder", type=Path, help="with coffee.json, services.json and requests.json")
    parser.add_argument("--gpt", nargs="+", default=["auto"])
    parser.add_argument("--part", choices=cases.PARTS, default="seen", help="tune on seen, and publish unseen")
    parser.add_argument("--kinds", nargs="+", choices=list(COUNTS), default=list(COUNTS))
    parser.add_argument("--scale", type=float, default=1.0, help="more or fewer lines of each kind")
    parser.add_argument("--misses", action="store_true", help="print each miss")
    options = parser.parse_args()
    try:
        played = chosen(options.folder, options.part, options.kinds, options.scale)
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. docs/performance.md says where the three files come from.")
    answers = requests.answers(options.folder, options.part)
    columns = [dict(report.rows(play(gpt, played, answers, misses=options.misses))) for gpt in options.gpt]
    print("| | " + " | ".join(options.gpt) + " |\n|---|" + "---|" * len(columns))
    for title in columns[0]:
        print(f"| {title} | " + " | ".join(column[title] for column in columns) + " |")


if __name__ == "__main__":
    main()
