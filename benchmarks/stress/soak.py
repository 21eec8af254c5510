"""A long game: characters and voices come and go, actions run, and workers are killed in the middle of it.

The language model is a toy with random weights, so that ten thousand turns are quick. Its worker is the real one.
"""

import dataclasses
import random
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import engine_plugin as ep
from benchmarks import random_gguf
from benchmarks.stress.deaths import send_signal
from benchmarks.stress.harness import ASR, QUESTIONS, VOICE, Books, Size, Usage, play, require, tally

_CAST, _LINES_EACH = 6, 60
_SELL = "Sell me a sword."
_VICTIMS = {"gpt": 5, "embed": 3, "asr": 1, "tts": 1}


class _Village:
    def __init__(self, ai: ep.Engine, books: Books, chance: random.Random) -> None:
        self.ai, self.books, self.chance = books.watch(ai), books, chance
        self.made = self.sold = 0
        self._sales: Counter[ep.NPC] = Counter()
        self.npcs = [self._newcomer() for _ in range(_CAST)]
        self.npcs[0].voice.model = VOICE
        with ai.create("tts", VOICE) as tts:
            self.recording = tts.evaluate(text="Good day.", options=ep.TtsOptions(variation=0))["audio"]

    def round(self, victim: str | None) -> bool:
        """Everyone gets a line at once. Returns whether a worker was killed meanwhile."""
        self._sales.clear()
        turns: dict[ep.NPC, ep.Turn] = {}
        for npc in self.npcs:
            spoken = victim == "asr" or self.chance.random() < 0.005
            line = self.chance.choice([_SELL, *QUESTIONS])
            turns[npc] = self.books.turn(npc.hear(self.recording) if spoken and not turns else npc.tell(line))
        play(self.ai, at_most_s=self.chance.uniform(0, 0.08))
        killed = bool(victim and send_signal(self.ai, victim, signal.SIGKILL))
        if self.chance.random() < 0.2:
            self.chance.choice(self.npcs).interrupt()
        self.books.settle(self.ai, *self.npcs)
        for npc, turn in turns.items():
            due, whole = int(turn.heard == _SELL), not (turn.cancelled or turn.error)
            require(self._sales[npc] in ((due,) if whole else (0, due)), f"{self._sales[npc]} sales came of {turn}.")
        if victim == "asr":  # Few lines are spoken, so it would have no work before its next death.
            self.books.turn(self.npcs[1].hear(self.recording))
            self.books.settle(self.ai, self.npcs[1])
        require("keeps dying" not in str(self.books.errors[-3:]), f"It gave up: {self.books.errors[-3:]}")
        return killed

    def recast(self) -> None:
        """The first keeps its voice, so that there is always one to kill. Another voice comes and goes."""
        index = self.chance.randrange(1, _CAST)
        self.npcs[index].close()
        self.books.forget(self.npcs[index])
        self.npcs[index] = self._newcomer()
        self.npcs[index].voice.model = self.chance.choice([None] * 8 + ["auto", "en_US-john-medium"])

    def usage(self) -> Usage:
        for npc in self.npcs[1:]:
            npc.voice.model = None
        for feature in (None, "asr", None):  # Each worker has then worked since it started.
            self.books.turn(self.npcs[0].hear(self.recording) if feature else self.npcs[0].tell(QUESTIONS[0]))
            self.books.settle(self.ai)
        return Usage.of(self.ai)

    def _newcomer(self) -> ep.NPC:
        self.made += 1
        npc = self.books.npc(self.ai, f"Smith {self.made}")
        npc.max_tokens, npc.history_tokens, npc.improvises = 1, 256, True
        npc.voice.plays, npc.voice.speed = False, 4

        @npc.action(_SELL)
        def sell() -> str:
            self._sales[npc] += 1
            self.sold += 1
            return "Sold."

        return npc


def soak(size: Size, chance: random.Random) -> Iterator[str]:
    books, victims, before, last = Books(), Counter[str](), None, None
    with tempfile.TemporaryDirectory() as folder:
        toy = random_gguf.write(Path(folder, "toy.gguf"), dataclasses.replace(random_gguf.TINY, layers=1))
        with ep.Engine(mode="compute", asr=ASR, gpt=toy) as ai:
            village = _Village(ai, books, chance)
            while size.goes_on(done := books.turns.total(), 10 * size.turns) or victims.total() < 10 * size.kills:
                # One that is killed three times with no work between is rightly given up on.
                victim = chance.choices([*_VICTIMS], [*_VICTIMS.values()])[0]
                due = victims.total() < min(10 * size.kills, 1.05 * done * size.kills / size.turns) and victim != last
                last = victim if village.round(victim if due else None) else None
                victims[victim] += bool(last)
                if chance.random() < _CAST / _LINES_EACH:
                    village.recast()
                if not before and 2 * size.turns <= done and size.turns >= 100:
                    before = done, village.usage()
            require(all(isinstance(error, ep.WorkerError) for error in books.errors), f"Odd errors: {books.errors}")
            yield f"{books.turns.total()} turns ({tally(books.turns)}), {village.made} NPCs, {village.sold} sales"
            yield f"{victims.total()} kills ({tally(victims)}), {len(books.errors)} reported"
            if before:
                yield f"from turn {before[0]} to the end: {before[1].growth(village.usage())}"
