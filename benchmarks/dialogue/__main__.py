"""Scores characters on labelled lines, with smollm2-360m."""

import argparse

from benchmarks.dialogue import quality

parser = argparse.ArgumentParser(prog="python -m benchmarks.dialogue", description=__doc__)
parser.add_argument("--set", default="heldout", help='a file in this folder, or a pattern such as "tuning/*"')
parser.add_argument("--ways", nargs="+", choices=("plugin", "all-facts"), default=["plugin", "all-facts"])
options = parser.parse_args()
for row in quality.report(options.set, options.ways):
    print(row)
