"""One contender's game, in a process of its own. It plays one turn for each line of JSON that it is sent."""

import dataclasses
import json
import sys
from time import perf_counter
from typing import Any

import psutil

from benchmarks import contenders, games, room

_SETTLE_S = 0.6
"""Frames before the key goes down. They are not measured."""


def play_turn(contender: contenders.Contender, work: games.Work, fps: float, file: str, release_s: float) -> Any:
    frames, pressed, released = games.Frames(), 0.0, 0.0
    # Started now and held at its input, because starting a process would add milliseconds to a measured frame.
    speaker = room.cue(file)
    contender.pieces.clear()
    contender.tokens.clear()
    contender.sounds.clear()
    contender.acted = False
    if contender.ai:
        contender.ai.fps = fps
    work()
    contender.wake()
    start = perf_counter() + _SETTLE_S

    def update() -> bool:
        nonlocal pressed, released
        now = perf_counter()
        if released:
            return not contender.finished()
        if pressed and now >= pressed + release_s:
            released = now
            contender.release()
        elif not pressed and now >= start:
            pressed = now
            contender.press()
            room.go(speaker)
        return True

    stolen_s = _stolen_s()
    games.run(work, fps, update, frames, contender.ai)
    speaker.wait()
    contender.sleep()
    first = sum(began < pressed for began in frames.began) - 1
    return {
        **{name: column[first:] for name, column in dataclasses.asdict(frames).items()},
        "stolen_ms": 1000 * (_stolen_s() - stolen_s),
        "released": released,
        "pieces": contender.pieces,
        "tokens": contender.tokens or [[at for at, _ in contender.pieces]],
        "sounds": contender.sounds,
        "acted": contender.acted,
    }


def _stolen_s() -> float:
    """Time that a virtual machine's host gave to someone else. It misses frames whatever we do."""
    return float(getattr(psutil.cpu_times(), "steal", 0.0))


def main() -> None:
    name, server, steps = sys.argv[1:]
    contender = contenders.make(name, server)
    works: dict[str, games.Work] = {}
    print("null", flush=True)
    for order in map(json.loads, sys.stdin):
        game = order["game"]
        if game not in works:
            works[game] = games.make(game, lambda: "".join(text for _, text in contender.pieces), float(steps))
        if order["new_conversation"]:
            contender.new_conversation()
        result = play_turn(contender, works[game], games.GAMES[game][0], order["file"], order["release_s"])
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
