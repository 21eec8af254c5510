"""A child process and the private channel to it: both ends.

Messages are pickled tuples over the child's own pipes, which no other program can open. The child runs
one of our modules, so the game's `__main__` is never imported again and needs no guard.
"""

import contextlib
import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from engine_plugin.core.errors import WorkerError
from engine_plugin.system import frozen, priority
from engine_plugin.system.memory import MemoryKey

Packet = tuple[Any, ...]

_PR_SET_PDEATHSIG = 1
_LOG_TAIL_BYTES = 1500
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # By default ONNX Runtime stores an identifier and reports to its makers, and the hub's client describes its host.
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


class Child:
    """The parent's end. Give it a thread of its own, which it makes polite and which must outlive it.

    Linux kills the child when that thread ends.
    """

    def __init__(self, module: str, memory: Sequence[MemoryKey], environment: Mapping[str, str]) -> None:
        is_frozen = getattr(sys, "frozen", False)
        command = frozen.child_command(module) if is_frozen else [sys.executable, "-P", "-m", module]
        priority.wait_for_turn()
        flags: dict[str, Any]
        if sys.platform == "win32":
            flags = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
        else:
            # Its own group keeps Ctrl-C for the game. Its own session would also give it its own
            # scheduler group on Linux, where low priority no longer yields to the game.
            flags = {"process_group": 0, "pass_fds": [key.descriptor for key in memory]}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**os.environ, **_ENVIRONMENT, **environment, "PYTHONPATH": _import_path()},
                **flags,
            )
        except OSError as error:
            self._log.close()
            raise WorkerError(f"A worker could not be started with {sys.executable}: {error}.") from None
        self.pid = self._process.pid
        self._outbox: queue.SimpleQueue[Packet | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, name="engine-plugin writer", daemon=True).start()

    def send(self, *packet: Any) -> None:
        """Never blocks: a child at low priority may leave its pipe full for a long time."""
        self._outbox.put(packet)

    def packets(self) -> Iterator[Packet]:
        """Blocks for each packet, and ends when the child does."""
        assert self._process.stdout
        return _packets(self._process.stdout)

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> str:
        """Free everything, and say how the child ended, with the last of what it printed."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # Its pipe can close a moment before its exit code is there.
        self.kill()
        code = self._process.wait()
        self._outbox.put(None)
        assert self._process.stdout
        self._process.stdout.close()
        with self._log as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip()
        how = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        return f"{how}. Its last output:\n{tail}" if tail else f"{how}."

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:  # The reading side reports a death.
            while (packet := self._outbox.get()) is not None:
                pickle.dump(packet, pipe, pickle.HIGHEST_PROTOCOL)
                pipe.flush()


class Parent:
    """The child's end. Make it first, before any library can print into the channel."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(2, 1)
        # On Windows, a library that looks at stdin as it loads would wait behind our blocked read.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put the player's voice on the disk.
        if sys.platform == "linux":
            # The end of the pipe is the usual sign, but a process that the game forked can hold it open.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def send(self, *packet: Any) -> None:
        data = pickle.dumps(packet, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                self._output.write(data)
                self._output.flush()
            except OSError:
                os._exit(0)

    def packets(self) -> Iterator[Packet]:
        """Blocks for each packet. When the game is gone, this process ends, whatever it was doing."""
        yield from _packets(self._input)
        os._exit(0)


def _packets(pipe: IO[bytes]) -> Iterator[Packet]:
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _import_path() -> str:
    """The game's import path. Its own folder, whose files could shadow a library's, counts only if we are in it."""
    ours = Path(__file__).parents[2]
    entries = [Path(entry).absolute() for entry in sys.path]
    return os.pathsep.join(map(str, entries if entries[:1] == [ours] else [*entries[1:], ours]))
