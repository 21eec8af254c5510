"""What happened in a recording, in sentences. The terminal and the HTML report show the same ones."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from engine_plugin.profiler.analysis import summarise
from engine_plugin.profiler.recording import RecordedTurn, Recording

WAITS = (
    "Each step includes any wait for a model to load, for an earlier turn, or for free time between frames. "
    "Actions run in the language model's step."
)

_SHOWN = 5
_HELD = 0.97  # A limiter that sleeps in whole milliseconds is this far from its target.
_ENOUGH_FRAMES = 30
_SHORTEST_STEP_MS = 5
_CAUSES = {
    "game": "the game's own code, its drawing or another program: the models, callbacks and garbage collection do "
    "not explain the delay. Try cProfile on the game's loop.",
    "callback": "callbacks, which run inside begin_frame(). ai.stats.slow_callbacks names yours that took over 10 ms.",
    "garbage collection": "Python's garbage collector. Try gc.freeze() once the game has loaded.",
    "inference": 'the models, which ran while the game waited for the CPU. Try mode="graphics", a lower budget_ms '
    "or a smaller model.",
}
_STEPS = {
    "transcript_ms": "Speech recognition took {} to finish.",
    "decided_ms": "Finding facts and deciding whether to act took {}.",
    "first_word_ms": "The language model took {} to write the start of the reply.",
    "first_sound_ms": "The voice took {} to start speaking.",
    "done_ms": "The turn ended {} later.",
}
_JOBS = {
    "gpt job": "The language model",
    "asr job": "Speech recognition",
    "tts job": "The voice",
    "embed job": "The embedding model",
}
_PLACES = {"game": "on the game's thread", "thread": "on a background thread", "worker": "in a worker process"}


class TurnStep(NamedTuple):
    timing: str
    ms: float
    sentence: str


def render(recording: Recording) -> str:
    summary = summarise(recording)
    verdict, *details = frames(recording, summary)
    turns = [" ".join([wait(turn), *(step.sentence for step in steps(turn))]) for turn in recording.turns[-_SHOWN:]]
    heading = f"Turns (the last {_SHOWN} of {summary['turns']})" if summary["turns"] > _SHOWN else "Turns"
    sections = {verdict: details, heading: turns and [*turns, WAITS], **costs(summary)}
    return "\n\n".join(
        "\n".join([title, *(textwrap.fill(line, 110, initial_indent="- ", subsequent_indent="  ") for line in lines)])
        for title, lines in sections.items()
        if lines
    )


def frames(recording: Recording, summary: dict[str, Any]) -> Iterator[str]:
    """The verdict, and then the reasons for it."""
    if not summary["frames"]:
        yield from ("No frames were recorded.", "Call begin_frame() and end_frame() in the game's loop.")
        return
    figures, budget = summary["frames"]["all"], float(recording.frames["target_ms"].mean())
    yield _verdict(recording, figures, budget)
    for cause, count in sorted(summary["missed_by"].items(), key=lambda pair: -pair[1]):
        if count:
            yield f"{_count(count, 'missed frame')} came from {_CAUSES[cause]}"
    yield _slowdown(summary["frames"].get("inference active"), summary["frames"].get("inference idle"))
    yield (
        f"Of a frame's {_time(budget)}, the game typically used {_time(figures['p50_ms'])} between begin_frame() and "
        f"end_frame(). 99 frames in 100 used at most {_time(figures['p99_ms'])}, and the slowest used "
        f"{_time(figures['worst_ms'])}. The slowest 1% of frames ran at {figures['low_1_percent_fps']:.0f} fps."
    )
    if summary["gl_p50_ms"] is not None:
        yield f"OpenGL typically took {_time(summary['gl_p50_ms'])} to draw a frame."
    if dropped := summary["dropped_frames"]:
        yield f"The recording was full, so its first {dropped:,} frames were dropped."


def wait(turn: RecordedTurn) -> str:
    """How long the player waited for the reply's first sound, or without a voice for its first words."""
    line = f" to {textwrap.shorten(turn['heard'], 60, placeholder='...')!r}" if turn["heard"] else ""
    if (began := turn["timings"].get("first_sound_ms", turn["timings"].get("first_word_ms"))) is None:
        return f"{turn['npc']} {'said a line that the game gave' if turn['reply'] else 'gave no reply'}{line}."
    return f"{turn['npc']} began to {'reply' if line else 'speak'}{line} after {_time(max(0, began))}."


def steps(turn: RecordedTurn) -> Iterator[TurnStep]:
    """From the key's release, or the call to `tell` or `hear`. Those that took next to none of that are left out."""
    last = 0.0
    for timing, sentence in _STEPS.items():
        ms = max(0, turn["timings"].get(timing, 0) - last)
        last += ms
        if ms >= _SHORTEST_STEP_MS:
            yield TurnStep(timing, ms, sentence.format(_time(ms)))


def costs(summary: dict[str, Any]) -> dict[str, list[str]]:
    memory = [
        "The game used up to {game:,.0f} MB, and the models' processes {workers:,.0f} MB.".format(**summary["peak_mb"])
    ]
    if any((vram := summary["peak_vram_mb"]).values()):
        guessed = f", of which {vram['estimated']:,.1f} MB is an estimate" if vram["estimated"] else ""
        memory.append(f"The plugin used up to {sum(vram.values()):,.1f} MB of video memory{guessed}.")
    return {"The costliest parts of graphs": [_node(**node) for node in summary["nodes"][:_SHOWN]], "Memory": memory}


def table(cells: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells]


def _verdict(recording: Recording, figures: dict[str, Any], budget: float) -> str:
    """A game can run steadily below its target without any one frame being late enough to count as missed."""
    periods = recording.frames["work_ms"] + recording.frames["wait_ms"]
    fps, target = 1000 / max(float(periods.mean()), 0.001), 1000 / max(budget, 0.001)
    slow, missed = fps < _HELD * target, figures["missed"]
    held = "did not hold" if slow or figures["missed_percent"] > 1 else "nearly held" if missed else "held"
    share = f" ({figures['missed_percent']:.1f}%)" if missed else ""
    return (
        f"The game {held} a steady {target:.0f} fps. It averaged {fps:.0f} fps, "
        f"and missed {f'{missed:,}' if missed else 'none'} of its {_count(figures['count'], 'frame')}{share}."
    )


def _slowdown(active: dict[str, Any] | None, idle: dict[str, Any] | None) -> str:
    """The game may do other work while characters talk, so this compares, and does not name a cause."""
    if not active:
        return "No local model ran during these frames."
    if not idle or min(active["count"], idle["count"]) < _ENOUGH_FRAMES:
        ran = _count(active["count"], "frame")
        return f"The models ran during {ran}. To tell if they slow frames, record longer both with talk and without."
    slower = active["p50_ms"] > 1.1 * idle["p50_ms"] + 0.1 or active["missed_percent"] > idle["missed_percent"] + 1
    busy, calm = (f"{_time(one['p50_ms'])} with {one['missed_percent']:.1f}% missed" for one in (active, idle))
    verdict = "slower" if slower else "no slower to speak of"
    return f"Frames were {verdict} while the models ran: typically {busy}, against {calm} while they were idle."


def _node(name: str, site: str, runs: int, total_ms: float, worst_ms: float) -> str:
    """A job is timed from asking to answer, and its `site` is only where the asking was done."""
    took = _time(total_ms) + (f" in all, and {_time(worst_ms)} at the longest" if runs > 1 else "")
    if name.endswith(" job"):
        return f"{_JOBS.get(name, repr(name.removesuffix(' job')))} answered {_count(runs, 'request')}, taking {took}."
    return f"{name!r} ran {_count(runs, 'time')} {_PLACES.get(site, site)}, taking {took}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _time(ms: float) -> str:
    return f"{ms / 1000:.1f} s" if ms >= 1000 else f"{ms:.0f} ms" if ms >= 100 else f"{ms:.{1 if ms >= 1 else 2}f} ms"
