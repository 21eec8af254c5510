"""What every scenario shares: a frame loop, and the books that show a broken promise."""

import contextlib
import copy
import gc
import itertools
import math
import os
import random
import secrets
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import psutil

import engine_plugin as ep

ASR, GPT, VOICE, EMBED = MODELS = "whisper-tiny", "smollm2-135m", "en_US-ljspeech-medium", "minilm"
FACTS = ["A sword costs 40 gold.", "The ferry leaves at noon.", "The mill is by the river."]
QUESTIONS = ["How much is a sword?", "When does the ferry leave?", "Where is the mill?", "Who are you?"]
STORY = "Tell me a very long story about a dragon."
GAME = [sys.executable, "-m", "benchmarks.stress.game"]
PATIENCE_S = 180

_MARK = "ENGINE_PLUGIN_STRESS"
_MOST_GROWTH_MB = 10


class Size(NamedTuple):
    turns: int
    kills: int
    starts: int
    deadline: float = math.inf

    def goes_on(self, done: int, wanted: int) -> bool:
        """Also shows progress, as the full size takes minutes."""
        print(f"{done} of {wanted}", end="\r", file=sys.stderr, flush=True)
        return done < wanted and time.monotonic() < self.deadline


FULL, SHORT = Size(1000, 100, 100), Size(12, 2, 2)

Scenario = Callable[[Size, random.Random], Iterator[str]]


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


def play(ai: ep.Engine | None, until: Callable[[], object] = lambda: False, at_most_s: float = math.inf) -> None:
    """Run frames until then. A hang is counted in frames, so that a run may be suspended and resumed."""
    began, frames = time.monotonic(), itertools.count()
    while not until() and time.monotonic() - began < at_most_s:
        require(next(frames) < 60 * PATIENCE_S, f"Nothing came of waiting for {PATIENCE_S} s.")
        if ai:
            ai.begin_frame()
            ai.end_frame()
        time.sleep(1 / 60)


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


class Books:
    """Follows every turn and job from outside, as a game would see them."""

    def __init__(self) -> None:
        self.turns, self.jobs = Counter[str](), Counter[str]()
        self.errors: list[ep.Error | None] = []
        self._open: dict[object, str] = {}
        """What has not ended, with a turn's text so far."""
        self._said: dict[str, list[str]] = {}
        self._faults: list[str] = []

    @property
    def settled(self) -> bool:
        return not self._open

    def watch(self, ai: ep.Engine) -> ep.Engine:
        # A copy has no traceback, with which our own list would keep each failed turn alive.
        ai.on("error", lambda event: self.errors.append(copy.copy(event.error)))
        return ai

    def npc(self, ai: ep.Engine, name: str) -> ep.NPC:
        npc = ai.npc(name, "A gruff blacksmith who says little.", knows=FACTS)
        said = self._said.setdefault(name, [])
        for kind in ("heard", "text", "speech", "done"):
            npc.on(kind, lambda event: self._on_event(event, said))
        return npc

    def forget(self, npc: ep.NPC) -> None:
        del self._said[npc.name]

    def turn(self, turn: ep.Turn) -> ep.Turn:
        self._open[turn] = ""
        return turn

    def submit(self, instance: ep.Instance, **inputs: Any) -> ep.Job:
        def on_result(result: ep.Result) -> None:
            if key not in self._open:
                self._faults.append(f"A job got {result.state} after its terminal state.")
            elif result.state.terminal:
                self.jobs[result.state.value] += 1
                del self._open[key]

        self._open[key := object()] = ""
        return instance.submit(on_result, **inputs)

    def settle(self, ai: ep.Engine, *npcs: ep.NPC) -> None:
        """Wait for everything to end, and check that it ended once and is remembered."""
        play(ai, lambda: self.settled)
        require(not self._faults, " ".join(self._faults))
        for npc in npcs:
            kept = [line["content"] for line in npc.history]
            require(kept == self._said[npc.name], f"{npc.name}'s history is not what the player saw.")

    def _on_event(self, event: ep.Event, said: list[str]) -> None:
        turn = event.turn
        if turn not in self._open:
            self._faults.append(f"A turn got {event.kind!r} after it was done.")
        elif event.kind == "text":
            self._open[turn] += event.text
        elif event.kind == "done":
            self.turns["failed" if turn.error else "cut short" if turn.cancelled else "answered"] += 1
            shown, acted = self._open.pop(turn), any(call.ran for call in turn.why.calls)
            if acted or (shown and not turn.error):
                said += filter(None, [turn.heard, shown])


class Usage(NamedTuple):
    game_mb: float
    workers_mb: float
    handles: int
    threads: int

    @classmethod
    def of(cls, ai: ep.Engine) -> "Usage":
        """Once all is loaded and quiet. The handles are those of the game and all of its children."""
        play(ai, lambda: ai.ready and not ai.stats.jobs)
        play(ai, at_most_s=0.3)
        gc.collect()
        game = psutil.Process()
        family = [game, *game.children()]
        own, *others = (one.memory_info().rss / 2**20 for one in family)
        return cls(own, sum(others), sum(one.num_fds() for one in family), game.num_threads())

    def growth(self, later: "Usage") -> str:
        told = (
            f"game {self.game_mb:.1f} to {later.game_mb:.1f} MB, workers {self.workers_mb:.0f} to "
            f"{later.workers_mb:.0f} MB, file handles {self.handles} to {later.handles}, "
            f"the game's threads {self.threads} to {later.threads}"
        )
        flat = later.game_mb < self.game_mb + _MOST_GROWTH_MB and later.workers_mb < 1.15 * self.workers_mb
        require(flat and later.handles <= self.handles and later.threads <= self.threads, f"Something leaks: {told}")
        return told


def survivors() -> list[psutil.Process]:
    """The processes that this scenario started, even those whose parent has died."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARK) == os.environ[_MARK]:
                found.append(process)
    return found


@contextlib.contextmanager
def nothing_left() -> Iterator[None]:
    os.environ[_MARK] = secrets.token_hex(8)
    yield
    play(None, lambda: not survivors(), at_most_s=10)
    require(not survivors(), f"Processes were left running: {survivors()}")
