"""What long lore costs: the game's frames, the first word while it is being embedded, and time and memory.

python -m benchmarks.lore [FACTS...]
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import psutil

import engine_plugin as ep
from benchmarks import contenders, games
from engine_plugin.models.repository import Repository

_QUESTION = "How much is the crossing?"


def launch(file: Path, title: str) -> None:
    work, frames, game = games.make("10ms"), games.Frames(), psutil.Process()
    with ep.Engine(asr=None, gpt=contenders.GPT) as ai:

        def play(until: Callable[[], object], own: games.Frames = frames) -> None:
            games.run(work, 60, lambda: not until(), own, ai)

        def first_word_ms() -> float:
            npc.load(new)
            return ask()

        def ask() -> float:
            turn = npc.tell(_QUESTION)
            play(lambda: turn.done)
            return turn.timings["first_word_ms"]

        def memory() -> tuple[int, int]:
            return game.memory_info().rss >> 20, sum(one.memory_info().rss for one in game.children()) >> 20

        began = perf_counter()
        npc = ai.npc(*contenders.CHARACTER)
        made_ms, new = (perf_counter() - began) * 1000, npc.save()
        ai.wait_ready()
        usual, before = statistics.median(first_word_ms() for _ in range(5)), memory()
        npc.load(new)
        began = perf_counter()
        ai.facts.read(file)
        read_ms, waiting = (perf_counter() - began) * 1000, ask()
        ai.wait_ready()
        seconds, after, later = perf_counter() - began, memory(), first_word_ms()
        print(
            f"{len(ai.facts)} facts, {title}: npc() {made_ms:.0f} ms; read() {read_ms:.1f} ms; all embedded in "
            f"{seconds:.1f} s; first word {usual:.0f} ms before, {waiting:.0f} at once, {later:.0f} after; "
            f"game +{after[0] - before[0]} MB, workers +{after[1] - before[1]} MB; "
            f"{sum(frames.missed)} of {len(frames.missed)} frames missed, worst hook {max(frames.hooks_ms):.1f} ms",
            flush=True,
        )


def main() -> None:
    models = Repository().cache
    for count in map(int, sys.argv[1:] or (1500, 5000, 49_000)):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "models").symlink_to(models)
            os.environ["ENGINE_PLUGIN_CACHE"] = folder
            facts = (f"The house at {number} Mill Lane has {number % 7 + 2} rooms." for number in range(count))
            (file := Path(folder, "lore.md")).write_text("\n".join(facts))
            launch(file, "first launch")
            launch(file, "second launch")


if __name__ == "__main__":
    main()
