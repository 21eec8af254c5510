from pathlib import Path

from support import python


def test_the_short_stress_run_passes():
    done = python("-m", "benchmarks.stress", "--short", cwd=Path(__file__).parents[1])
    assert (done.returncode, done.stdout.count(": passed in")) == (0, 6), done.stdout + done.stderr
