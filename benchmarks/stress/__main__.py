"""Stresses the plugin, and exits with 1 if a promise is broken. Needs Linux, and downloads the smallest models."""

import argparse
import math
import random
import sys
import time
import traceback

from benchmarks.stress import deaths, downloads, sizes, soak, starts, turns
from benchmarks.stress.harness import FULL, MODELS, SHORT, Scenario, nothing_left
from engine_plugin import cli

SCENARIOS: dict[str, Scenario] = {
    "turns": turns.turns,
    "kills": deaths.kills,
    "hang": deaths.hang,
    "crashes": deaths.crashes,
    "full-disk": downloads.full_disk,
    "broken-connection": downloads.broken_connection,
    "shared-cache": downloads.shared_cache,
    "starts": starts.starts,
    "sizes": sizes.sizes,
    "soak": soak.soak,
}
NOT_IN_SHORT = "hang", "crashes", "sizes", "soak"
"""The tests cover the first two in less time, and the others are measurements."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stress", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--short", action="store_true", help="a few turns, kills and starts, as the tests run it")
    parser.add_argument("--seed", type=int, default=0, help="fixes the choices, though not their timing")
    parser.add_argument("--minutes", type=float, default=math.inf, help="the most for each of turns, kills and starts")
    options = parser.parse_args()
    if status := cli.main(["models", "pull", *MODELS]):
        return status
    for name in options.only or [name for name in SCENARIOS if not (options.short and name in NOT_IN_SHORT)]:
        began, verdict = time.monotonic(), "passed"
        size = (SHORT if options.short else FULL)._replace(deadline=began + 60 * options.minutes)
        try:
            with nothing_left():
                for line in SCENARIOS[name](size, random.Random(options.seed)):
                    print(f"{name}: {line}", flush=True)
        except Exception:
            traceback.print_exc()
            status, verdict = 1, "FAILED"
        print(f"{name}: {verdict} in {time.monotonic() - began:.0f} s", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
