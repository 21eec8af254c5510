"""How fast a character falls silent, and what a crowd of them costs."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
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

            def trial(number: int, *, spoken: bool) -> float:
                with Tape("headphones") as speakers, Tape() as microphone:
                    turn = npc.say(_SPEECH)
                    run(lambda: turn.reply, 1.2 + number * 0.13)
                    began = perf_counter()
                    talker = play(line) if spoken else None
                    if not talker:
                        npc.interrupt()
                    run(lambda: turn.done and not (talker and talker.poll() is None), 1.0)
                npc.interrupt()
                return (_sounding(speakers)[-1] - (_sounding(microphone)[0] if spoken else began)) * 1000

            for spoken, title in ((False, "interrupt()"), (True, "The player's first sound, hands-free,")):
                if spoken:
                    npc.listen(hands_free=True)
                    run(lambda: ai.microphone.device, 2.5)
                waits = [trial(number, spoken=spoken) for number in range(_TRIALS)]
                yield f"{title} to silence: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms"


def crowd() -> Iterator[str]:
    """Each has 30 facts of its own, and is prepared and spoken to."""
    with ep.Engine(asr=None, gpt=contenders.GPT) as ai:
        for index in range(100):
            knows = [f"House {house} in town {index} has {house % 7 + 2} rooms." for house in range(30)]
            npc = ai.npc(f"Villager {index}", f"A villager who has lived in town {index} for years.", knows)
            npc.prepare()
            turn = npc.tell("Good evening.")
            ai.wait_ready()
            while not (turn.reply or turn.done):
                ai.begin_frame()
                ai.end_frame()
            turn.cancel()
            if index + 1 in (4, 100):
                game = psutil.Process()
                workers = sum(child.memory_info().rss for child in game.children())
                yield f"{index + 1} characters: game {game.memory_info().rss >> 20} MB, workers {workers >> 20} MB"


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
