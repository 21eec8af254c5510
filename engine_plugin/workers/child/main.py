"""Where every child process begins. Its last argument names the service to run."""

import os
import pkgutil
import sys
import traceback
from typing import Any

from engine_plugin.core.errors import Error, WorkerError
from engine_plugin.system import priority
from engine_plugin.system.process import become_child
from engine_plugin.workers.pipe import ParentPipe


def call(parent: ParentPipe, function: str, *arguments: Any) -> None:
    """The service behind `ChildCall`."""
    priority.lower()
    try:
        answer = pkgutil.resolve_name(function)(*arguments)
    except Exception as error:
        answer = error if isinstance(error, Error) else WorkerError(f"It cannot start: {error}")
    parent.send("on_answer", answer)


def main() -> None:
    parent = ParentPipe(*become_child())
    try:
        pkgutil.resolve_name(sys.argv[-1])(parent, *next(parent.packets))
    except BaseException:
        traceback.print_exc()
    os._exit(1)  # A normal exit would wait for the thread that is reading the pipe.


if __name__ == "__main__":
    main()
