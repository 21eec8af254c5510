"""Downloads that go wrong, of a real model from a hub on loopback into an empty cache."""

import contextlib
import os
import random
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks.hub import Hub
from benchmarks.stress.harness import EMBED, GAME, PATIENCE_S, Size, require
from engine_plugin.models.repository import Repository

_CARD = f"""format = 1
name = "stress"
guid = "{uuid.uuid5(uuid.NAMESPACE_DNS, "stress")}"
feature = "embed"
licence = "Apache-2.0"
memory_mb = 120

[[sources]]
format = "onnx"
repo = "test/stress"
files = ["model.onnx", "tokenizer.json"]
"""


class _Game:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout

    def ask(self) -> "_Game":
        print(file=self._input, flush=True)
        return self

    def answer(self) -> str:
        return self._output.readline().strip()


class _Site:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack, self.hub = stack, stack.enter_context(Hub())
        stack.callback(self.hub.shutdown)
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (self._folder / "stress.toml").write_text(_CARD)
        model = (repository := Repository()).weights(repository.find(EMBED))
        assert model
        self._files = {"model.onnx": model, "tokenizer.json": model.with_name("tokenizer.json")}
        self._stock()

    def _stock(self) -> None:
        self.hub.cut = False
        self.hub.files = {f"test/stress/{name}": file.read_bytes() for name, file in self._files.items()}

    def start(self, *arguments: str) -> _Game:
        places = {"HF_ENDPOINT": self.hub.url, "HF_HOME": self._folder / "hf", "ENGINE_PLUGIN_CACHE": self._folder}
        environment = {**os.environ, **{name: str(place) for name, place in places.items()}}
        command, pipe = [*GAME, "fetch", str(self._folder), *arguments], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        self._stack.callback(lambda: require(process.returncode == 0, f"A game exited with {process.returncode}."))
        self._stack.enter_context(process)
        return _Game(process)

    def fails_then_works(self, game: _Game, cause: str) -> str:
        message = game.ask().answer()
        require(cause in message, f"The game was told: {message}")
        require(not (self._folder / "models/stress").exists(), "Part of the download was taken for the model.")
        self._stock()
        require(game.ask().answer() == "done", "The next try failed too.")
        return f"the next try worked, and the message was: {message}"


def full_disk(_: Size, chance: random.Random) -> Iterator[str]:
    """A limit on the size of files stands in for it, as only root can make a small disk."""
    with contextlib.ExitStack() as stack:
        site = _Site(stack)
        yield site.fails_then_works(site.start(str(chance.randint(5, 20))), "space")


def broken_connection(_: Size, __: random.Random) -> Iterator[str]:
    with contextlib.ExitStack() as stack:
        site = _Site(stack)
        site.hub.cut = True
        yield site.fails_then_works(site.start(), "connection")


def shared_cache(_: Size, __: random.Random) -> Iterator[str]:
    with contextlib.ExitStack() as stack:
        site = _Site(stack)
        site.hub.stall = True
        first = site.start().ask()
        require(site.hub.stalled.wait(PATIENCE_S), "No download began.")
        second = site.start().ask()
        told = second.answer()
        site.hub.resume.set()
        require([told, first.answer(), second.answer()] == ["waiting", "done", "done"], "A game did not get its model.")
        fetched = [name for method, name in site.hub.requests if method == "GET"]
        require(sorted(fetched) == sorted(site.hub.files), f"The downloads were {fetched}.")
        yield "the second game waited for the first, and each file was downloaded once"
