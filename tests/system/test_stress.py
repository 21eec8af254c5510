from support import ROOT, python


def test_the_short_stress_run_passes():
    done = python("-m", "benchmarks.stress", "--short", cwd=ROOT)
    assert (done.returncode, done.stdout.count(": passed in")) == (0, 6), done.stdout + done.stderr
