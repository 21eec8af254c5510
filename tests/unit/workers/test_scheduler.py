from engine_plugin.backends.base import Task
from engine_plugin.workers.child.scheduler import Scheduler


def test_it_takes_the_cancelled_then_the_most_urgent_then_the_oldest():
    scheduler, order = Scheduler(), []
    for job, priority in enumerate([0, 5, 5, -1, 0, 9]):
        scheduler.add(job, Task({}, None, priority))
    scheduler.entries[5].needs_input = True
    scheduler.cancel(scheduler.entries[3])
    while entry := scheduler.take():
        order.append(entry.job)
        scheduler.remove(entry)
    assert order == [3, 1, 2, 0, 4]
