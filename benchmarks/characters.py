"""How fast a character falls silent, and what a crowd of them costs."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil
import soundfile

import engine_plugin as ep
from benchmarks import contenders, games
from benchmarks.room import Room, Tape, play

_SPEECH = "The caravan left at dawn with all our salt and wool and nobody in the valley has heard a word of it since."
_TRIALS = 12
_CROWD, _EARSHOT, _VISITS = 200, 8, 4
# fmt: off
_KINDS = (
    "red", "blue", "green", "black", "white", "old", "new", "small", "large", "heavy", "light", "iron", "steel", "oak",
    "silver", "golden", "plain", "fine", "long", "short",
)
_WARES = (
    "sword", "shield", "axe", "bow", "helmet", "boot", "glove", "ring", "lamp", "rope", "pot", "pan", "knife", "spear",
    "belt", "cloak", "saddle", "chain", "bell", "cup", "key", "lock", "hammer", "staff", "flute",
)
# fmt: on
_LINES = ("Sell me a red sword.", "Can you mend this old lamp of mine?", "Yes.", "Fine weather today.", "Mend my axe.")


def interruption() -> Iterator[str]:
    """Timed on a recording of the speakers, so the recorder's own delay is counted too. The 10 ms game runs."""
    work = games.make("10ms")
    with Room() as room, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(room.environment)
        room.add_room("headphones", 48_000)
        room.plug()
        with ep.Engine(asr=contenders.ASR, gpt=contenders.GPT) as ai:
            npc = ai.npc(*contenders.CHARACTER, voice=contenders.VOICE)
            ai.speaker.open("headphones")
            with ai.create("tts", "en_US-ljspeech-medium") as player:
                audio = player.evaluate(text="Wait a moment, I have a question.")["audio"]
            soundfile.write(line := Path(scratch, "line.wav"), audio.samples, audio.rate)
            ai.wait_ready()

            def run(until: Callable[[], object], seconds: float = 0) -> None:
                games.run(work, 60, lambda: not until(), games.Frames(), ai)
                end = perf_counter() + seconds
                games.run(work, 60, lambda: perf_counter() < end, games.Frames(), ai)

            def trial(number: int, *, spoken: bool) -> list[float]:
                """Milliseconds until the voice is told to drop, and until it is silent."""
                with Tape("headphones") as speakers, Tape() as microphone:
                    turn, usual = npc.say(_SPEECH), npc.voice.gains
                    run(lambda: turn.reply, 1.2 + number * 0.13)
                    began = perf_counter()
                    talker = play(line) if spoken else None
                    if not talker:
                        npc.interrupt()
                    run(lambda: turn.done or npc.voice.gains < usual)
                    lowered = perf_counter()
                    run(lambda: turn.done, 0.4)
                    ended = perf_counter()  # What sounds later is the answer to the player.
                    run(lambda: not (talker and talker.poll() is None), 1.0)
                npc.interrupt()
                silent = max(at for at in _sounding(speakers) if at < ended)
                return [(at - (_sounding(microphone)[0] if spoken else began)) * 1000 for at in (lowered, silent)]

            def told(waits: Sequence[float]) -> str:
                return f"median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms"

            yield f"interrupt() to silence: {told([trial(number, spoken=False)[1] for number in range(_TRIALS)])}"
            npc.listen(hands_free=True)
            run(lambda: ai.microphone.device, 2.5)
            lowered, silent = zip(*(trial(number, spoken=True) for number in range(_TRIALS)), strict=True)
            yield f"The player's first sound to a lowered voice: {told(lowered)}; to silence: {told(silent)}"


def crowd() -> Iterator[str]:
    """200 characters with 30 facts and some state each. The player walks up to eight at a time, in the 10 ms game."""
    work, process = games.make("10ms"), psutil.Process()
    alone, talking, end = games.Frames(), games.Frames(), perf_counter() + 20
    games.run(work, 60, lambda: perf_counter() < end, alone)
    with ep.Engine(asr=None, gpt=contenders.GPT) as ai:
        ai.state["time"] = lambda: "evening"
        for index in range(_CROWD):
            knows = [f"House {house} in town {index} has {house % 7 + 2} rooms." for house in range(30)]
            npc = ai.npc(f"Villager {index}", f"A villager who has lived in town {index} for years.", knows)
            npc.state["mood"], npc.max_tokens = "calm", 20
        npcs = list(ai.npcs.values())
        ai.wait_ready()
        for start in range(0, _VISITS * _EARSHOT, _EARSHOT):
            group = ai.group(npcs[start : start + _EARSHOT])
            games.run(work, 60, lambda: not ai.ready, talking, ai)
            for line in f"Good evening, {npcs[start + 3].name}.", f"How many rooms has house 4 in town {start + 6}?":
                turn = group.tell(line)
                games.run(work, 60, lambda: not turn.done, talking, ai)  # noqa: B023
            group.close()
            workers = sum(child.memory_info().rss for child in process.children()) >> 20
            yield f"{start + _EARSHOT} met: game {process.memory_info().rss >> 20} MB, workers {workers} MB"
        began = perf_counter()
        size = len(json.dumps(ai.save()))
        yield f"Saving all {_CROWD} took {(perf_counter() - began) * 1000:.0f} ms, and gave {size >> 10} kB"
    for title, frames in ("No inference", alone), ("The crowd", talking):
        p99 = np.percentile(frames.work_ms, 99)
        yield f"{title}: {sum(frames.missed)} of {len(frames.missed)} frames missed, p99 work {p99:.1f} ms"
    yield f"Hooks: 99th percentile {np.percentile(talking.hooks_ms, 99):.2f} ms"


def hooks() -> Iterator[str]:
    """Over whole turns, by the thread's own clock, so that time when the game was not running is left out."""
    goods = [f"{kind} {ware}" for kind in _KINDS for ware in _WARES]
    with ep.Engine(asr=None, gpt=contenders.GPT) as ai:
        busy, stocked = ai.npc("Brom", "A smith."), ai.npc("Edda", "A trader.")
        for ware in _WARES:
            for verb in "mend", "polish":
                busy.action(f"{verb} my {ware}", f"could you {verb} this {ware}", name=f"{verb}_{ware}")(lambda: None)
        stocked.action("sell me a red sword", name="sell", choices={"item": lambda: goods})(lambda item: None)
        ai.wait_ready()
        for title, npc in ("50 actions", busy), ("500 values", stocked):
            costs = []
            for line in _LINES * 2:
                start, turn = time.thread_time(), npc.tell(line)
                while not turn.done:
                    ai.begin_frame()
                    ai.end_frame()
                    costs.append((time.thread_time() - start) * 1000)
                    time.sleep(1 / 60)
                    start = time.thread_time()
            p99 = np.percentile(costs, 99)
            yield f"Hooks with {title}, {len(costs)} frames: 99th percentile {p99:.2f} ms, worst {max(costs):.2f} ms"


def _sounding(tape: Tape) -> list[float]:
    return [at for at, chunk in tape.chunks if np.abs(np.frombuffer(chunk, np.float32)).max() > 1e-4]
