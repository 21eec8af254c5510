"""The HTML report: one file, with no script in it and nothing to fetch."""

import math
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from engine_plugin.profiler import text
from engine_plugin.profiler.analysis import frame_table, summarise
from engine_plugin.profiler.recording import Columns, RecordedTurn, RecordedWork, Recording, rows

WIDTH, HEIGHT = 900, 220

_MAX_ROWS = 500
_LANES = "hear", "recall", "decide", "write", "speak"
_LEAD_MS = 1500


def render(recording: Recording) -> str:
    source = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    table, summary = frame_table(recording), summarise(recording)
    missed = np.flatnonzero(table["missed_by"] != "")
    worst = np.sort(missed[np.argsort(-table["interval_ms"][missed])[:_MAX_ROWS]])
    return template.render(
        text=text,
        recording=recording,
        summary=summary,
        most=_MAX_ROWS,
        waterfall=lambda turn: _waterfall(recording, turn),
        plot=_plot(table) if summary["frames"] else None,
        missed=list(rows({name: column[worst] for name, column in table.items()})),
    )


def _waterfall(recording: Recording, turn: RecordedTurn) -> dict[str, Any] | None:
    """A lane for each step, from a little before the key's release to a little after the reply begins."""
    timings, slices = turn["timings"], recording.slices
    work = list(turn.get("work", ()))
    if not work:
        return None
    reply = max(0.0, timings.get("first_sound_ms", timings.get("first_word_ms", timings.get("done_ms", 0.0))))
    first = min(-_LEAD_MS * ("transcript_ms" in timings), *(one["begin_ms"] for one in work), 0)
    begins = slices["begin_ms"] - turn["start_ms"]
    heard = (slices["worker"] == "asr") & (begins >= first) & (begins < timings.get("transcript_ms", first))
    passes = zip(begins[heard].tolist(), slices["length_ms"][heard].tolist(), strict=True)
    work += [RecordedWork(name="hear", begin_ms=begin, length_ms=length, used=True) for begin, length in passes]
    last = 1.15 * reply + 50
    scale, lanes = WIDTH / (last - first), [name for name in _LANES if any(one["name"] == name for one in work)]
    bars = [
        {
            "x": (one["begin_ms"] - first) * scale,
            "width": max(1.0, min(one["length_ms"], last - one["begin_ms"]) * scale),
            "lane": lanes.index(one["name"]),
            "kind": "wasted" if not one["used"] else "ahead" if one["begin_ms"] < 0 else "waited",
            "ms": one["length_ms"],
        }
        for one in work
        if one["begin_ms"] < last and one["name"] in lanes
    ]
    marks = {"0": -first * scale, f"reply at {reply:,.0f} ms": (reply - first) * scale}
    return {"width": WIDTH, "lanes": lanes, "bars": bars, "marks": marks}


def _plot(table: Columns) -> dict[str, Any]:
    """Each pixel's column shows its slowest frame, so that no spike is averaged away."""
    # High enough for ordinary frames. A spike is drawn at the edge, so that it does not flatten the rest.
    top = float(max(1.5 * table["target_ms"].max(), 1.2 * np.quantile(table["work_ms"], 0.99)))
    span = float(table["begin_ms"][-1] + table["interval_ms"][-1]) or 1.0
    x = (table["begin_ms"] / span * (WIDTH - 1)).astype(int)
    starts = np.flatnonzero(np.diff(x, prepend=-1))

    def line(name: str) -> str:
        y = HEIGHT * (1 - np.minimum(np.fmax.reduceat(table[f"{name}_ms"], starts), top) / top)
        return " ".join(f"{a},{b:.1f}" for a, b in zip(x[starts], y, strict=True) if not np.isnan(b))

    active, edges = table["inference_ms"] > 0, _ticks(top, 16)
    bands = np.column_stack([x[starts], np.diff(x[starts], append=WIDTH)])[np.maximum.reduceat(active, starts)]
    counts = [np.histogram(table["work_ms"][group], [*edges, math.inf])[0] for group in (~active, active)]
    return {
        "size": (WIDTH, HEIGHT),
        "scale": (WIDTH / span, HEIGHT / top),
        "ticks": (_ticks(span / 1000, 8), _ticks(top, 8)),
        "lines": {name: line(name) for name in ("target", "gl", "work")},
        "bands": bands.tolist(),
        "histogram": list(zip(edges, [*edges[1:], None], *counts, strict=True)),
    }


def _ticks(high: float, most: int) -> list[float]:
    """Round numbers from 0 to below `high`."""
    scale = 10 ** math.floor(math.log10(high / most))
    step = next(scale * factor for factor in (1, 2, 5, 10, 20) if high / (scale * factor) <= most)
    return list(np.arange(0, high, step).tolist())
