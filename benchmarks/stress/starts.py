"""Games that start, and end in every way at any moment."""

import contextlib
import os
import random
import signal
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator

import psutil

from benchmarks.stress.harness import ASR, GAME, GPT, PATIENCE_S, Size, play, require, survivors, tally


def starts(size: Size, chance: random.Random) -> Iterator[str]:
    endings, exits_s = Counter[str](), []
    while size.goes_on(endings.total(), size.starts):
        ending = chance.choice(["quit", "close twice", "Ctrl-C", "kill"])
        moment = "answering" if chance.random() < 0.15 else str(chance.uniform(0, 1.5))
        pipe = subprocess.PIPE
        command = [*GAME, "talk", ASR, GPT, moment]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, process_group=0) as game:
            assert game.stdout
            said = game.stdout.readline()
            require(not _named_memory(), f"Shared memory with a name would outlive a kill: {_named_memory()}")
            began = time.monotonic()
            if ending == "kill":
                game.kill()
            elif ending == "Ctrl-C":
                os.killpg(game.pid, signal.SIGINT)
            _, errors = game.communicate(ending + "\n", PATIENCE_S)
        exits_s.append(time.monotonic() - began)
        outcome, expected = (said, game.returncode, errors), ("None\n", -signal.SIGKILL * (ending == "kill"), "")
        require(outcome == expected, f"{ending} at {moment}: {outcome}")
        play(None, lambda: not survivors())
        endings[ending] += 1
    yield f"{endings.total()} starts ({tally(endings)})"
    yield f"the game's exit took {statistics.median(exits_s):.2f} s (median) and {max(exits_s):.2f} s at most"


def _named_memory() -> list[str]:
    paths = []
    for process in survivors():
        with contextlib.suppress(psutil.Error):
            paths += [mapping.path for mapping in process.memory_maps()]
    return [path for path in paths if path.startswith("/dev/shm/")]
