"""From a recording to figures. Pure."""

from typing import Any

import numpy as np
import numpy.typing as npt

from engine_plugin.frame.policy import LATE, PACED_FRAMES, PACED_JITTER, PACED_WITHIN
from engine_plugin.frame.stats import quantile
from engine_plugin.profiler.recording import Columns, Recording

CAUSES = ("game", "callback", "garbage collection", "inference")
STAGES = {
    "speech_end_ms": "end of speech",
    "transcript_ms": "transcript",
    "decided_ms": "decided",
    "first_word_ms": "first word",
    "first_sound_ms": "first sound",
    "done_ms": "done",
}

Floats = npt.NDArray[np.float64]


def frame_table(recording: Recording) -> Columns:
    """The recorded columns, with what else ran during each frame and, if it was missed, the cause."""
    frames = recording.frames
    begin, work, target = frames["begin_ms"], frames["work_ms"], frames["target_ms"]
    interval = work + frames["wait_ms"]
    inference = overlap(recording.slices, begin, begin + interval)
    collecting = overlap(recording.collections, begin, begin + interval)
    span = np.full_like(work, np.inf)
    span[PACED_FRAMES:] = (begin + work)[PACED_FRAMES:] - (begin + work)[:-PACED_FRAMES]
    paced = span <= (PACED_FRAMES * PACED_WITHIN + PACED_JITTER) * target
    missed = ((work > target) & ~paced) | (interval > LATE * target)

    # The largest of the three suspects is blamed, if it explains half of what the frame took beyond a usual
    # one. Inference that ran on another core while the game kept its own is not a suspect.
    usual = float(np.median(work)) if len(work) else 0.0
    extra = np.where(work > target, work - np.minimum(usual, target), interval - target)
    callback = np.maximum(
        0, frames["callback_ms"] - overlap(recording.collections, begin, begin + frames["callback_ms"])
    )
    suspects = np.stack([extra / 2, callback, collecting, np.minimum(inference, frames["preempted_ms"])])
    cause = np.where(missed, np.array(CAUSES)[suspects.argmax(axis=0)], "")
    return {**frames, "interval_ms": interval, "inference_ms": inference, "gc_ms": collecting, "missed_by": cause}


def overlap(spans: Columns, starts: Floats, stops: Floats) -> Floats:
    """The total length of `spans` that falls between each start and stop."""

    def passed(edges: Floats, times: Floats) -> Floats:
        edges = np.sort(edges)
        count = np.searchsorted(edges, times)
        return np.asarray(count * times - np.concatenate([[0], edges.cumsum()])[count])

    def covered(times: Floats) -> Floats:
        return passed(spans["begin_ms"], times) - passed(spans["begin_ms"] + spans["length_ms"], times)

    return np.maximum(0, covered(stops) - covered(starts)).round(3)


def summarise(recording: Recording) -> dict[str, Any]:
    table = frame_table(recording)
    active = table["inference_ms"] > 0
    groups = {"all": np.ones_like(active), "inference active": active, "inference idle": ~active}
    timings = [turn["timings"] for turn in recording.turns]
    gl_ms = table["gl_ms"][~np.isnan(table["gl_ms"])]
    fullest = max(((row["measured_mb"], row["estimated_mb"]) for row in recording.vram), key=sum, default=(0.0, 0.0))
    return {
        "frames": {name: _figures(table, rows) for name, rows in groups.items() if rows.any()},
        "missed_by": {cause: int((table["missed_by"] == cause).sum()) for cause in CAUSES},
        "gl_p50_ms": float(np.median(gl_ms)) if len(gl_ms) else None,
        "turns": len(timings),
        "turn_p50_ms": {
            stage: float(np.median(values))
            for stage in STAGES
            if (values := [timing[stage] for timing in timings if stage in timing])
        },
        "nodes": _node_totals(recording.nodes),
        "peak_mb": {name: float(recording.memory[f"{name}_mb"].max(initial=0)) for name in ("game", "workers")},
        "peak_vram_mb": {"measured": fullest[0], "estimated": fullest[1]},
        "dropped_frames": recording.dropped_frames,
    }


def _node_totals(nodes: Columns) -> list[dict[str, Any]]:
    """The costliest first."""
    lengths: dict[tuple[str, str], list[float]] = {}
    for site, name, length in zip(*(nodes[key].tolist() for key in ("site", "name", "length_ms")), strict=True):
        lengths.setdefault((site, name), []).append(length)
    return [
        {"name": name, "site": site, "runs": len(own), "total_ms": sum(own), "worst_ms": max(own)}
        for (site, name), own in sorted(lengths.items(), key=lambda pair: -sum(pair[1]))
    ]


def _figures(table: Columns, rows: npt.NDArray[np.bool_]) -> dict[str, float]:
    work = sorted(table["work_ms"][rows].tolist())
    slowest = np.sort(table["interval_ms"][rows])[-max(1, len(work) // 100) :]
    missed = int((table["missed_by"][rows] != "").sum())
    return {
        "count": len(work),
        "p50_ms": quantile(work, 0.5),
        "p95_ms": quantile(work, 0.95),
        "p99_ms": quantile(work, 0.99),
        "worst_ms": work[-1],
        "low_1_percent_fps": 1000 / max(float(slowest.mean()), 0.001),
        "missed": missed,
        "missed_percent": 100 * missed / len(work),
    }
