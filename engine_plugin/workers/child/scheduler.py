"""A worker's jobs, and which of them runs next. The cost of choosing does not grow with the queue."""

import threading
from collections import OrderedDict, deque
from dataclasses import dataclass

from engine_plugin.backends.base import Steps, Task
from engine_plugin.workers.child.feed import MicrophoneFeed


@dataclass(eq=False)
class ScheduledTask:
    job: int
    task: Task
    steps: Steps | None = None
    needs_input: bool = False
    saw_end: bool = False
    """Its input had ended before its last step, so it now waits for something else, such as a server."""
    feed: MicrophoneFeed | None = None

    @property
    def runnable(self) -> bool:
        return not self.needs_input or bool(self.task.chunks) or (self.task.ended and not self.saw_end)


class Scheduler:
    """The reading thread adds and cancels. The main thread takes and removes."""

    def __init__(self) -> None:
        self.entries: dict[int, ScheduledTask] = {}
        self.current: ScheduledTask | None = None
        self._by_priority: dict[int, OrderedDict[int, ScheduledTask]] = {}
        self._cancelled: deque[int] = deque()
        self._lock = threading.Lock()

    def add(self, job: int, task: Task) -> None:
        with self._lock:
            self.entries[job] = self._by_priority.setdefault(task.priority, OrderedDict())[job] = ScheduledTask(
                job, task
            )
            if self.current and self.current.task.priority < task.priority:
                self.current.task.holds_up = True

    def cancel(self, entry: ScheduledTask) -> None:
        entry.task.cancelled = True
        self._cancelled.append(entry.job)

    def take(self) -> ScheduledTask | None:
        """A cancelled job first, then the most urgent that can run, the oldest among equals."""
        with self._lock:
            while self._cancelled:
                if entry := self.entries.get(self._cancelled.popleft()):
                    break
            else:
                queues = (self._by_priority[priority] for priority in sorted(self._by_priority, reverse=True))
                entry = next((one for queue in queues for one in queue.values() if one.runnable), None)
            if entry:
                entry.task.holds_up, entry.saw_end = False, entry.task.ended
            self.current = entry
            return entry

    def remove(self, entry: ScheduledTask) -> None:
        with self._lock:
            del self.entries[entry.job], self._by_priority[entry.task.priority][entry.job]
