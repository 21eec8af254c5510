"""The HTML report: one file, with no script in it and nothing to fetch."""

import math
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from engine_plugin.profiler import text
from engine_plugin.profiler.analysis import CAUSES, frame_table, summarise
from engine_plugin.profiler.recording import Columns, Recording

WIDTH, HEIGHT = 900, 220

_BINS = 60
_MAX_ROWS = 500
_PHASES = (
    ("speech_end_ms", None, "key still held"),
    (None, "transcript_ms", "recognising"),
    ("transcript_ms", "first_word_ms", "thinking"),
    ("first_word_ms", "done_ms", "answering"),
    ("first_sound_ms", "done_ms", "speaking"),
)


def render(recording: Recording) -> str:
    source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    table, summary = frame_table(recording), summarise(recording)
    missed = np.flatnonzero(table["missed_by"] != "")
    worst = np.sort(missed[np.argsort(-table["interval_ms"][missed])[:_MAX_ROWS]])
    return template.render(
        width=WIDTH,
        height=HEIGHT,
        settings=recording.settings,
        headings=text.HEADINGS,
        rows=text.rows(summary),
        notes=text.notes(summary),
        causes=CAUSES,
        plot=_plot(table, worst) if summary["frames"] else None,
        histogram=_histogram(table) if summary["frames"] else None,
        missed=[{name: column[index] for name, column in table.items()} for index in worst],
        missed_count=len(missed),
        turns=_waterfalls(recording.turns[-_MAX_ROWS:]),
        turn_count=len(recording.turns),
        vram=recording.vram[-_MAX_ROWS:],
    )


def _top_ms(table: Columns) -> float:
    """High enough for ordinary frames. A spike is drawn at the edge, so that it does not flatten the rest."""
    return float(max(1.5 * table["target_ms"].max(), 1.2 * np.quantile(table["work_ms"], 0.99)))


def _ticks(high: float, size: int) -> list[tuple[float, str]]:
    scale = 10 ** math.floor(math.log10(high / 4))
    step = next(scale * factor for factor in (1, 2, 5, 10) if high / (scale * factor) <= 8)
    return [(value / high * size, f"{value:g}") for value in np.arange(0, high, step)]


def _plot(table: Columns, missed: Any) -> dict[str, Any]:
    """Each pixel's column shows its slowest frame, so that no spike is averaged away."""
    top, begin = _top_ms(table), table["begin_ms"]
    span = float(begin[-1] + table["interval_ms"][-1]) or 1.0
    x = (begin / span * (WIDTH - 1)).astype(int)
    starts = np.flatnonzero(np.diff(x, prepend=-1))
    widths = np.diff(x[starts], append=WIDTH)

    def y(values: Any) -> Any:
        return (HEIGHT * (1 - np.minimum(values, top) / top)).round(1)

    def line(name: str) -> str:
        values = np.fmax.reduceat(table[name], starts)
        return " ".join(f"{a},{b}" for a, b in zip(x[starts], y(values), strict=True) if not np.isnan(b))

    active = np.maximum.reduceat(table["inference_ms"], starts) > 0
    return {
        "lines": {name: line(f"{name}_ms") for name in ("target", "gl", "work")},
        "active": " ".join(
            f"M{a},0h{w}v{HEIGHT}h-{w}z" for a, w in zip(x[starts][active], widths[active], strict=True)
        ),
        "missed": [(x[i], y(table["interval_ms"][i]), CAUSES.index(table["missed_by"][i])) for i in missed],
        "x_ticks": _ticks(span / 1000, WIDTH),
        "y_ticks": _ticks(top, HEIGHT),
    }


def _histogram(table: Columns) -> dict[str, Any]:
    top, active = _top_ms(table), table["inference_ms"] > 0
    work = np.minimum(table["work_ms"], top)
    counts = {
        name: np.histogram(work[rows], _BINS, (0, top))[0] for name, rows in (("idle", ~active), ("active", active))
    }
    # The rare slow frames are the point, and a linear scale would hide them.
    most = math.log1p(max(count.max() for count in counts.values()))
    step = WIDTH / _BINS
    bars = [
        {
            "kind": name,
            "x": (index + side / 2) * step,
            "height": math.log1p(count) / most * HEIGHT,
            "count": count,
        }
        for side, name in enumerate(counts)
        for index, count in enumerate(counts[name])
        if count
    ]
    powers = [10**power for power in range(6) if math.log1p(10**power) <= most]
    return {
        "bars": bars,
        "bar_width": step / 2 - 1,
        "x_ticks": _ticks(top, WIDTH),
        "y_ticks": [(math.log1p(count) / most * HEIGHT, str(count)) for count in powers],
    }


def _waterfalls(turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    times = [0.0, *(at for turn in turns for at in turn["timings"].values())]
    low, span = min(times), (max(times) - min(times)) or 1.0
    result = []
    for turn in turns:
        at = {None: 0.0, "transcript_ms": 0.0, **turn["timings"]}
        bars = [
            {"kind": kind, "name": name, "x": (at[first] - low) / span * WIDTH, "ms": at[last] - at[first]}
            for kind, (first, last, name) in enumerate(_PHASES)
            if first in at and last in at and at[last] > at[first]
        ]
        result.append({**turn, "bars": bars, "scale": WIDTH / span, "zero": -low / span * WIDTH})
    return result
