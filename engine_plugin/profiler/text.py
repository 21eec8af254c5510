"""A summary for the terminal. The HTML report shows the same rows."""

from typing import Any

from engine_plugin.profiler.analysis import STAGES

HEADINGS = ("Frame work, ms", "frames", "p50", "p95", "p99", "worst", "1% low fps", "missed")
_NODES_SHOWN = 5


def rows(summary: dict[str, Any]) -> list[list[str]]:
    return [
        [
            name,
            str(group["count"]),
            *(f"{group[key]:.2f}" for key in ("p50_ms", "p95_ms", "p99_ms", "worst_ms")),
            f"{group['low_1_percent_fps']:.1f}",
            f"{group['missed']} ({group['missed_percent']:.1f}%)",
        ]
        for name, group in summary["frames"].items()
    ]


def notes(summary: dict[str, Any]) -> list[str]:
    lines = []
    if not summary["frames"]:
        lines.append("No frames were recorded. Call begin_frame() and end_frame() in the game's loop.")
    if causes := [f"{cause} {count}" for cause, count in summary["missed_by"].items() if count]:
        lines.append(f"Missed frames by cause: {', '.join(causes)}")
    if summary["gl_p50_ms"] is not None:
        lines.append(f"GL time per frame, median: {summary['gl_p50_ms']:.2f} ms")
    if summary["turns"]:
        stages = ", ".join(f"{STAGES[stage]} {at:.0f} ms" for stage, at in summary["turn_p50_ms"].items())
        lines.append(f"Turns: {summary['turns']}. Median from the end of input: {stages}")
    for node in summary["nodes"][:_NODES_SHOWN]:
        lines.append(
            "Node {name} ({site}): {runs} runs, {total_ms:.1f} ms in all, worst {worst_ms:.2f} ms".format(**node)
        )
    lines.append("Peak memory: game {game:.0f} MB, workers {workers:.0f} MB".format(**summary["peak_mb"]))
    if any((vram := summary["peak_vram_mb"]).values()):
        lines.append("Peak video memory: {measured:.1f} MB measured and {estimated:.1f} MB estimated".format(**vram))
    if summary["dropped_frames"]:
        lines.append(f"The recording was full, so its first {summary['dropped_frames']} frames were dropped.")
    return lines


def table(cells: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells]


def render(summary: dict[str, Any]) -> str:
    return "\n".join([*table([list(HEADINGS), *rows(summary)]), *notes(summary)])
