"""A private PulseAudio server whose microphones hear whatever is played into the room. Tests use it too."""

import os
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt


class Room:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="room-")
        folder = self._folder.name
        self.environment = {"PULSE_SERVER": f"unix:{folder}/socket", "PULSE_COOKIE": f"{folder}/cookie"}
        self._server = subprocess.Popen(
            [
                *("pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--realtime=no"),
                *("--high-priority=no", "-L", f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1"),
                *("-L", f"module-cli-protocol-unix socket={folder}/commands"),
            ],
            env={**os.environ, "HOME": folder, "XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder},
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while not Path(folder, "socket").exists():
            if time.monotonic() > deadline or self._server.poll() is not None:
                raise RuntimeError("PulseAudio did not start.")
            time.sleep(0.02)
        self.add_room("room", 48_000)

    def add_room(self, name: str, rate: int) -> None:
        sink = f"sink_name={name}", f"sink_properties=device.description={name}"
        self.control("load-module", "module-null-sink", *sink, f"rate={rate}", "norewinds=1")

    def plug(self, name: str = "mic", room: str = "room", *, default: bool = True) -> str:
        """Add a stereo microphone. Returns what `unplug` takes."""
        source = f"master={room}.monitor", f"source_name={name}", f"source_properties=device.description={name}"
        module = self.control("load-module", "module-remap-source", *source)
        if default:
            self.control("set-default-source", name)
        return module

    def unplug(self, module: str) -> None:
        self.control("unload-module", module)

    def kill_stream(self, index: int) -> None:
        """Take a program's playback away, as Windows does when the default device changes."""
        with socket.socket(socket.AddressFamily["AF_UNIX"]) as commands:
            commands.connect(f"{self._folder.name}/commands")
            commands.sendall(f"kill-sink-input {index}\n".encode())
            commands.shutdown(socket.SHUT_WR)
            commands.recv(1)

    @property
    def recording(self) -> bool:
        """Whether any program has a microphone open."""
        return "protocol-native" in self.control("list", "short", "source-outputs")

    def control(self, *arguments: str) -> str:
        return subprocess.check_output(["pactl", *arguments], env={**os.environ, **self.environment}, text=True).strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()
        self._folder.cleanup()


class Tape:
    """Records a room in stereo for the length of a `with` block."""

    RATE = 48_000

    def __init__(self, room: str = "room") -> None:
        self.chunks: list[tuple[float, bytes]] = []
        """Each with the time at which it arrived."""
        command = ["parec", "-d", f"{room}.monitor", "--format=float32le", f"--rate={self.RATE}", "--latency-msec=10"]
        self._recorder = subprocess.Popen([*command, "--channels=2"], stdout=subprocess.PIPE)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        while not self.chunks and self._reader.is_alive():
            time.sleep(0.01)

    @property
    def samples(self) -> npt.NDArray[np.float32]:
        return np.frombuffer(b"".join(chunk for _, chunk in self.chunks[:]), np.float32).reshape(-1, 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._recorder.kill()
        self._reader.join()
        self._recorder.communicate()

    def _read(self) -> None:
        assert self._recorder.stdout
        size = 8 * self.RATE // 200
        while len(chunk := self._recorder.stdout.read(size)) == size:
            self.chunks.append((time.perf_counter(), chunk))


def play(file: str | Path, room: str = "room") -> "subprocess.Popen[bytes]":
    """Start speaking in the room that the environment names."""
    return subprocess.Popen(["paplay", "--latency-msec=30", "-d", room, str(file)])


def cue(file: str | Path) -> "subprocess.Popen[bytes]":
    """Get ready to speak at `go`."""
    return subprocess.Popen(
        ["sh", "-c", 'read -r _; exec paplay --latency-msec=30 -d room "$0"', file], stdin=subprocess.PIPE
    )


def go(cued: "subprocess.Popen[bytes]") -> None:
    assert cued.stdin
    cued.stdin.close()
