"""The life cycle of every child process: start, ping, restart and end."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Any, Protocol

from engine_plugin.core.errors import ENGINE_CLOSED, ClosedError, WorkerError
from engine_plugin.core.log import logger
from engine_plugin.system import priority
from engine_plugin.system.memory import MemoryKey
from engine_plugin.system.process import ignore_broken_pipes, spawn
from engine_plugin.workers import pipe
from engine_plugin.workers.parent.hangs import HangDetector

Outbox = queue.SimpleQueue[pipe.Packet | None]

_LOG_TAIL_BYTES = 1500
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # By default ONNX Runtime stores an identifier and reports to its makers, and the hub's client describes its host.
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


class ProcessOwner(Protocol):
    """It also has a method for each packet that the child sends. All are called on the child's reading thread."""

    @property
    def busy(self) -> bool:
        """Whether the child has work, so that doing nothing would be a hang."""

    def on_exit(self, ending: str, started: bool) -> None:
        """Called once for each start, with the lock held. It may start the child again.

        `ending` follows "It", as in "It exited with code 1."
        """


class ChildProcess:
    """Runs `service`, a function named as "module:name", in a process of its own. No method but `join` blocks.

    The function gets a `ParentPipe`, the keys of `memory`, and the arguments of `start`. The child runs one of our
    modules, so the game's `__main__` is never imported again and needs no guard.
    """

    def __init__(
        self, service: str, owner: ProcessOwner, memory: Sequence[MemoryKey] = (), environment: Mapping[str, str] = {}
    ) -> None:
        self.lock = threading.RLock()
        """The owner may hold it to keep its own state in step with the process."""
        self._service, self._owner, self._memory = service, owner, memory
        self._environment = {**_ENVIRONMENT, **environment}
        self._outbox: Outbox | None = None
        self._popen: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        self._hangs: HangDetector | None = None
        self._sent = self._confirmed = 0
        self._killed = self._closed = False

    @property
    def pid(self) -> int | None:
        popen = self._popen
        return popen.pid if popen else None

    @property
    def unanswered(self) -> bool:
        """Whether the child has yet to answer a ping that followed the last packet sent."""
        return self._confirmed < self._sent

    def start(self, *arguments: Any) -> None:
        """Does nothing if it is running. What is sent while it starts waits for it."""
        with self.lock:
            if self._closed:
                raise ClosedError(ENGINE_CLOSED)
            if not self._outbox:
                self._outbox, self._killed = Outbox(), False
                self.send(*self._memory, *arguments)
                name = f"engine-plugin {self._service}"
                self._thread = threading.Thread(target=self._run, args=[self._outbox], name=name, daemon=True)
                self._thread.start()

    def send(self, *packet: Any) -> None:
        """Dropped if no child is running. It only queues: a child at low priority may leave its pipe full for long."""
        with self.lock:
            if self._outbox:
                self._sent += 1
                self._outbox.put(packet)
                if self._hangs:
                    self._hangs.rouse()

    def kill(self) -> None:
        """A child holds nothing that needs saving, and could take seconds to stop by itself."""
        with self.lock:
            self._killed = True
            if self._popen:
                self._popen.kill()

    def close(self) -> None:
        """Kill it for good."""
        with self.lock:
            self._closed = True
            self.kill()

    def join(self, timeout_s: float) -> None:
        if self._thread:
            self._thread.join(timeout_s)

    def _run(self, outbox: Outbox) -> None:
        priority.wait_for_turn()
        try:
            with tempfile.TemporaryFile() as log:
                popen = spawn(self._service, self._memory, self._environment, log)
                logger.debug("Started %s as process %d.", self._service, popen.pid)
                fault = self._converse(popen, outbox)
                ending, started = fault + _reap(popen, log), True
        except (OSError, WorkerError) as error:
            ending, started = f"could not be started with {sys.executable}: {str(error).rstrip('.')}.", False
        outbox.put(None)
        logger.debug("%s %s", self._service, ending)
        with self.lock:
            self._outbox = None
            self._owner.on_exit(ending, started)

    def _converse(self, popen: "subprocess.Popen[bytes]", outbox: Outbox) -> str:
        """Until the child ends. If we had to kill it, returns why."""
        assert popen.stdin and popen.stdout
        threading.Thread(target=_write, args=(popen.stdin, outbox), name="engine-plugin writer", daemon=True).start()
        hangs = HangDetector(
            popen.pid,
            has_work=lambda: self._owner.busy,
            ping=lambda: outbox.put(("ping", self._sent)),
            kill=popen.kill,
        )
        with self.lock:
            self._popen, self._hangs = popen, hangs
            if self._killed:
                popen.kill()
        try:
            for packet in pipe.read(popen.stdout):
                if packet[0] == "pong":
                    self._confirmed = packet[1]
                    hangs.heard()
                else:
                    pipe.dispatch(self._owner, packet)
        except Exception as error:  # If this thread just ended, the owner would wait for ever.
            popen.kill()
            return f"sent something that the game could not read ({error!r}), and "
        finally:
            hangs.stop()
            self._popen = self._hangs = None
        return f"hung: it {hangs.verdict}, and " if hangs.verdict else ""


def _write(stdin: IO[bytes], outbox: Outbox) -> None:
    ignore_broken_pipes()
    with contextlib.suppress(OSError), stdin:  # The reading side reports a death.
        while (packet := outbox.get()) is not None:
            pipe.write(stdin, packet)


def _reap(popen: "subprocess.Popen[bytes]", log: IO[bytes]) -> str:
    """Say how the child ended, with the last of what it printed."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        popen.wait(1)  # Its pipe can close a moment before its exit code is there.
    popen.kill()
    code = popen.wait()
    assert popen.stdout
    popen.stdout.close()
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
    tail = log.read().decode(errors="replace").strip()
    how = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    return f"{how}. Its last output:\n{tail}" if tail else f"{how}."
