"""When a silent worker counts as hung."""

import psutil
import pytest
from support import eventually, spin

from engine_plugin.system.activity import ProcessActivity, activity
from engine_plugin.workers.parent import hangs


def first_verdict(cpu_per_look, wants_to_run):
    silence = hangs.Silence(0.0)
    verdicts = (
        (look, silence.verdict(ProcessActivity(look * cpu_per_look, wants_to_run))) for look in range(1, 10_000)
    )
    return next((look for look, verdict in verdicts if verdict), None)


@pytest.mark.parametrize(
    ("cpu_per_look", "wants_to_run", "look"),
    [(0.0, False, 15), (0.004, False, 15), (0.0, True, None), (0.02, False, None), (2.0, True, 151)],
    ids=["frozen", "deadlocked", "starved", "starved where that cannot be seen", "spinning"],
)
def test_only_a_worker_that_gets_nowhere_and_is_not_starved_is_hung(cpu_per_look, wants_to_run, look):
    assert first_verdict(cpu_per_look, wants_to_run) == look


def test_a_process_that_computes_wants_to_run_and_has_used_the_processor():
    before = activity(psutil.Process().pid)
    spin(0.05)
    assert before.wants_to_run
    eventually(lambda: activity(psutil.Process().pid).cpu_s > before.cpu_s)
