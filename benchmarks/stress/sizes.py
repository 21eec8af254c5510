"""Processor time and memory for inputs of the usual size, and of ten times that."""

import itertools
import json
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
import soundfile

import engine_plugin as ep
from benchmarks.stress.harness import ASR, FACTS, GPT, QUESTIONS, VOICE, Size, play, require

_MOST_RATIO = 15
_NOISE_MB = 20  # The allocator keeps and reuses this much, so less says nothing.

Work = Callable[[], object]


class _Inputs:
    """Each method prepares an input of that size, and returns the work to measure."""

    def __init__(self, ai: ep.Engine, folder: Path) -> None:
        self._ai, self._folder, self._numbers = ai, folder, itertools.count()
        self._asr, self._tts, self._embed = ai.create("asr"), ai.create("tts", VOICE), ai.create("embed")
        self._speech = self._tts.evaluate(text=" ".join(FACTS + QUESTIONS))["audio"]

    def recording(self, seconds: int) -> Work:
        file, rate = self._folder / "line.flac", self._speech.rate
        soundfile.write(file, np.resize(self._speech.samples, seconds * rate), rate)
        return lambda: self._asr.evaluate(audio=file)

    def speech(self, characters: int) -> Work:
        return lambda: self._tts.evaluate(text=" ".join(FACTS * characters)[:characters])

    def line(self, characters: int) -> Work:
        npc, text = self._npc(), " ".join(FACTS * characters)[:characters]
        return lambda: self._until_it_answers(npc, text)

    def lore(self, facts: int) -> Work:
        npc, file = self._npc(), self._folder / "lore.md"
        file.write_text(" ".join(self._sentences(facts)))
        return lambda: (npc.facts.read(file), self._until_it_answers(npc, QUESTIONS[0]))  # type: ignore[func-returns-value]

    def save(self, exchanges: int) -> Work:
        npc = self._npc()
        text = json.dumps({**npc.save(), "exchanges": [[line, "Aye."] for line in self._sentences(exchanges)]})
        return lambda: (npc.load(json.loads(text)), self._until_it_answers(npc, QUESTIONS[0]))  # type: ignore[func-returns-value]

    def queue(self, jobs: int) -> Work:
        def work() -> None:
            *_, last = (self._embed.submit(lambda _: None, texts=[text]) for text in self._sentences(jobs))
            play(self._ai, lambda: last.done)

        return work

    def _sentences(self, count: int) -> list[str]:
        return [f"Boat {next(self._numbers)} is moored by the mill." for _ in range(count)]

    def _npc(self) -> ep.NPC:
        (npc := self._ai.npc("Brom", "A gruff blacksmith.", knows=FACTS)).prepare()
        return npc

    def _until_it_answers(self, npc: ep.NPC, line: str) -> None:
        """To the first word, since the length of a reply is a matter of chance."""
        turn = npc.tell(line)
        play(self._ai, lambda: turn.reply or turn.done)
        require(turn.reply, f"No answer came: {turn.error}")
        turn.cancel()


_USUAL = {
    "recording": (6, "seconds"),
    "speech": (100, "characters"),
    "line": (100, "characters"),
    "lore": (100, "facts"),
    "save": (100, "exchanges"),
    "queue": (100, "jobs"),
}


def sizes(_: Size, __: random.Random) -> Iterator[str]:
    with ep.Engine(asr=ASR, gpt=GPT) as ai, tempfile.TemporaryDirectory() as folder:
        inputs = _Inputs(ai, Path(folder))
        for name, (usual, unit) in _USUAL.items():
            small, large = _cost(ai, getattr(inputs, name), usual, 3), _cost(ai, getattr(inputs, name), 10 * usual, 1)
            yield (
                f"{name}, {usual} and {10 * usual} {unit}: {small[0]:.2f} and {large[0]:.2f} s of processor time, "
                f"{small[1]:.0f} and {large[1]:.0f} MB more at the peak"
            )
            require(large[0] < _MOST_RATIO * small[0], "Its time grows faster than its input.")
            require(large[1] < _MOST_RATIO * max(small[1], _NOISE_MB), "Its memory grows faster than its input.")


def _cost(ai: ep.Engine, prepare: Callable[[int], Work], size: int, runs: int) -> tuple[float, float]:
    """For the game and its workers together. The median time, and the most memory, as later runs reuse it."""
    seconds, megabytes = [], []
    for _ in range(runs):
        work = prepare(size)
        play(ai, lambda: ai.ready and not ai.stats.jobs)
        pids = [one.pid for one in (psutil.Process(), *psutil.Process().children())]
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
        before = _counters(pids)
        work()
        play(ai, lambda: ai.ready)
        after = _counters(pids)
        seconds.append(after[0] - before[0])
        megabytes.append(after[1] - before[1])
    return statistics.median(seconds), max(megabytes)


def _counters(pids: list[int]) -> tuple[float, float]:
    peaks = (re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0] for pid in pids)
    # Linux's clock for a process's processor time. Its other counters tick only every 10 ms.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids), sum(map(int, peaks)) / 1024
