"""Frames and response time while the player talks, for each contender in each game."""

import contextlib
import dataclasses
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import clips, games
from benchmarks.room import Room
from engine_plugin.frame.stats import quantile

Turn = dict[str, Any]


def measure(
    speech: Path, names: Sequence[str], played: Sequence[str], repeats: int, turns: int, server: str
) -> Iterator[Turn]:
    """Contenders take each line in turn, in rotating order, so that a change in the machine falls on all."""
    with Room() as room, tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        room.plug()
        lines = clips.spoken_lines(speech, turns * repeats, Path(scratch))
        steps = games.steps_in_10ms()
        players = {}
        for name in names:
            command = [sys.executable, "-m", "benchmarks.player", name, server, str(steps)]
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            environment = {**os.environ, **room.environment}
            players[name] = stack.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))
            _reply(players[name])
        for game in played:
            for index, line in enumerate(lines):
                order = {"game": game, "new_conversation": index % turns == 0, **dataclasses.asdict(line)}
                for name in [*names[index % len(names) :], *names[: index % len(names)]]:
                    print(json.dumps(order), file=players[name].stdin, flush=True)
                    yield {"game": game, "contender": name, "repeat": index // turns, **_reply(players[name])}
                print(f"{game}: line {index + 1} of {len(lines)}", file=sys.stderr)


def _reply(player: "subprocess.Popen[str]") -> Any:
    assert player.stdout
    if not (line := player.stdout.readline()):
        raise RuntimeError(f"{player.args!r} failed.")
    return json.loads(line)


def column(turns: Sequence[Turn], name: str, *, answering: bool = False) -> list[float]:
    """One value per frame. With `answering`, only from the key's release, when every contender is busy."""
    return [
        value
        for turn in turns
        for began, value in zip(turn["began"], turn[name], strict=True)
        if not answering or began >= turn["released"]
    ]


def first_words_ms(turns: Sequence[Turn]) -> list[float]:
    return [(turn["pieces"][0][0] - turn["released"]) * 1000 for turn in turns if turn["pieces"]]


def first_sounds_ms(turns: Sequence[Turn]) -> list[float]:
    return [(turn["sounds"][0][0] - turn["released"]) * 1000 for turn in turns if turn["sounds"]]


def _gaps_ms(turns: Sequence[Turn]) -> list[float]:
    pairs = [pair for turn in turns for pair in itertools.pairwise(turn["sounds"])]
    return [(later - start - seconds) * 1000 for (start, seconds), (later, _) in pairs]


def _tokens_per_s(turns: Sequence[Turn]) -> float | None:
    """Tokens that were written before the key's release are not counted, nor are replies with a voice."""
    unvoiced = [turn for turn in turns if not turn["sounds"]]
    tries = ([at for at in times if at >= turn["released"]] for turn in unvoiced for times in turn["tokens"])
    replies = [times for times in tries if times]
    seconds = sum(times[-1] - times[0] for times in replies)
    return sum(len(times) - 1 for times in replies) / seconds if seconds else None


FIGURES: dict[str, tuple[str, Callable[[Sequence[Turn]], float | None]]] = {
    "Missed, %": (".2f", lambda turns: 100 * statistics.mean(column(turns, "missed"))),
    "Missed while answering, %": (".2f", lambda turns: 100 * statistics.mean(column(turns, "missed", answering=True))),
    "p50 work, ms": (".1f", lambda turns: statistics.median(column(turns, "work_ms", answering=True))),
    "p99 work, ms": (".1f", lambda turns: quantile(sorted(column(turns, "work_ms", answering=True)), 0.99)),
    "Steps per frame": (".0f", lambda turns: statistics.mean(column(turns, "steps", answering=True)) or None),
    "First word, ms": (".0f", lambda turns: statistics.median(words) if (words := first_words_ms(turns)) else None),
    "Tokens/s": (".1f", _tokens_per_s),
}


def groups(turns: Sequence[Turn], *keys: str) -> dict[tuple[Any, ...], list[Turn]]:
    grouped: dict[tuple[Any, ...], list[Turn]] = {}
    for turn in turns:
        grouped.setdefault(tuple(turn[key] for key in keys), []).append(turn)
    return grouped


def report(turns: Sequence[Turn]) -> Iterator[str]:
    """A Markdown table: the median of the repeats, then their range."""
    yield "| Game | Contender | " + " | ".join(FIGURES) + " |"
    yield "|---" * (2 + len(FIGURES)) + "|"
    for (game, name), own in groups(turns, "game", "contender").items():
        cells = []
        for style, figure in FIGURES.values():
            values = [value for repeat in groups(own, "repeat").values() if (value := figure(repeat)) is not None]
            spread = f" ({min(values):{style}}-{max(values):{style}})" if len(values) > 1 else ""
            cells.append(f"{statistics.median(values):{style}}{spread}" if values else "")
        yield f"| {game} | {name} | " + " | ".join(cells) + " |"
    yield ""
    for (game, name), own in groups(turns, "game", "contender").items():
        missed, hooks = column(own, "missed"), sorted(column(own, "hooks_ms"))
        line = f"{game}, {name}: {sum(missed)} of {len(missed)} frames missed; "
        line += f"{len(first_words_ms(own))} of {len(own)} lines answered; "
        line += f"{sum(turn['stolen_ms'] for turn in own):.0f} ms stolen by the host"
        if name.startswith("plugin"):
            line += f"; begin_frame + end_frame p50 {quantile(hooks, 0.5):.3f} ms, p99 {quantile(hooks, 0.99):.3f} ms"
        if waits := first_sounds_ms([turn for turn in own if turn["acted"] or "order" not in name]):
            median, slow = np.percentile(waits, (50, 90))
            line += f"; first sound of {len(waits)}: median {median:.0f} ms, 90th percentile {slow:.0f} ms"
        if "open" in name:
            line += f"; {sum(wait < -1000 * clips.KEY_HELD_AFTER_S for wait in waits)} answered before the last word"
        if gaps := _gaps_ms(own):
            line += f"; {sum(gap > 30 for gap in gaps)} of {len(gaps)} joins in the speech had a gap over 30 ms"
            line += f", the longest {max(gaps):.0f} ms"
        yield line
