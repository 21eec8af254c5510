"""One function call in a process of its own, for code that may crash, or that the game is not to import."""

import math
import threading
import time
from typing import Any

from engine_plugin.core.errors import Error, WorkerError
from engine_plugin.workers.parent.process import ChildProcess


class ChildCall:
    """It starts at once. `function` is named as "module:name", and `what` says what it does, for errors."""

    busy = True

    def __init__(self, what: str, function: str, *arguments: Any) -> None:
        self._what, self._answer = what, list[Any]()
        self._done = threading.Event()
        self._process = ChildProcess("engine_plugin.workers.child.main:call", self)
        self._process.start(function, *arguments)
        self.close = self._process.close

    @property
    def done(self) -> bool:
        return self._done.is_set()

    def result(self, timeout_s: float = math.inf) -> Any:
        """Block for what it returns. Raises its `Error`, or a `WorkerError` if it fails in any other way."""
        deadline = time.monotonic() + timeout_s
        while not self._done.wait(0.1):  # On Windows an endless wait cannot be interrupted by Ctrl-C.
            if time.monotonic() > deadline:
                self.close()
                raise WorkerError(f"{self._what} did not answer in {timeout_s:g} s.")
        if isinstance(self._answer[0], Error):
            raise self._answer[0]
        return self._answer[0]

    def on_answer(self, answer: Any) -> None:
        self._answer.append(answer)

    def on_exit(self, ending: str, started: bool) -> None:
        self._answer.append(WorkerError(f"{self._what} {ending}"))
        self._done.set()
