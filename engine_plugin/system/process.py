"""What differs between platforms in starting a child process, and in being one."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from engine_plugin.system import frozen
from engine_plugin.system.memory import MemoryKey

_PR_SET_PDEATHSIG = 1
# The package is taken from its folder, which is not put first on the path, as it may be the game's too.
_START = f"""import importlib.machinery as m, importlib.util as u, runpy, sys
spec = m.PathFinder.find_spec("engine_plugin", sys.argv[1:2])
spec.loader.exec_module(sys.modules.setdefault("engine_plugin", u.module_from_spec(spec)))
runpy.run_module("{frozen.CHILD_MODULE}", run_name="__main__")"""


def spawn(
    service: str, memory: Sequence[MemoryKey], environment: Mapping[str, str], log: IO[bytes]
) -> "subprocess.Popen[bytes]":
    """Linux kills the child when the calling thread ends, so that thread must outlive it."""
    plain = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), service]
    flags: dict[str, Any]
    if sys.platform == "win32":
        flags = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    else:
        # Its own group keeps Ctrl-C for the game. Its own session would also give it its own
        # scheduler group on Linux, where low priority no longer yields to the game.
        flags = {"process_group": 0, "pass_fds": [key.descriptor for key in memory]}
    return subprocess.Popen(
        frozen.child_command(service) if getattr(sys, "frozen", False) else plain,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env={**os.environ, **environment, "PYTHONPATH": _import_path()},
        **flags,
    )


def become_child() -> tuple[IO[bytes], IO[bytes]]:
    """Take the pipes from and to the parent, so that no library can print into them."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, a library that looks at stdin as it loads would wait behind our blocked read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put the player's voice on the disk.
    if sys.platform == "linux":
        # The end of the pipe is the usual sign, but a process that the game forked can hold it open.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return pipes


def ignore_broken_pipes() -> None:
    """For the calling thread. Python ignores the signal, but a game may have brought back its default, which kills."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])


def _import_path() -> str:
    """The game's import path. Its own files could shadow a library's, so its folder is left out or goes last."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    home = Path(main).absolute().parent if main else Path.cwd()
    entries = [Path(entry).absolute() for entry in sys.path]
    own, first, last = {home, Path.cwd(), *entries[: not sys.flags.safe_path]}, list[Path](), list[Path]()
    for entry in entries:
        has_packages = any(entry.glob("*.dist-info"))
        if entry not in own:
            is_python = entry.is_relative_to(Path(os.__file__).parents[1])
            (last if entry.is_relative_to(home) and not (has_packages or is_python) else first).append(entry)
        elif has_packages:
            last.append(entry)
    return os.pathsep.join(map(str, first + last))
