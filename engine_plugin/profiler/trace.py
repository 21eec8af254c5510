"""The Chrome trace format, which ui.perfetto.dev opens."""

from collections.abc import Iterator
from typing import Any

from engine_plugin.profiler.analysis import STAGES, frame_table
from engine_plugin.profiler.recording import Recording, rows

Record = dict[str, Any]

_GAME = 1
_FRAMES, _COLLECTIONS = 1, 2


def events(recording: Recording) -> Iterator[Record]:
    yield _name("process", "game", _GAME)
    yield _name("thread", "frames", _GAME, _FRAMES)
    yield _name("thread", "garbage collection", _GAME, _COLLECTIONS)
    jobs = None
    for row in rows(frame_table(recording)):
        name = f"missed: {row['missed_by']}" if row["missed_by"] else "frame"
        yield _span(name, _GAME, _FRAMES, row["begin_ms"], row["work_ms"]) | {"args": row}
        if row["callback_ms"]:
            yield _span("callbacks", _GAME, _FRAMES, row["begin_ms"], row["callback_ms"])
        if row["jobs"] != jobs:
            jobs = row["jobs"]
            yield _counter("queue", row["begin_ms"], {"jobs": jobs})
    for row in rows(recording.collections):
        yield _span("collect", _GAME, _COLLECTIONS, row["begin_ms"], row["length_ms"])
    for row in rows(recording.memory):
        yield _counter("memory", row.pop("at_ms"), row)
    for one in recording.vram:
        yield _counter("video memory", one["at_ms"], {key: one[key] for key in ("measured_mb", "estimated_mb")})

    workers = {name: pid for pid, name in enumerate(sorted(set(recording.slices["worker"].tolist())), _GAME + 1)}
    for name, pid in workers.items():
        yield _name("process", f"{name} worker", pid)
    for row in rows(recording.slices):
        pid = workers[row["worker"]]
        yield _span(row["kind"], pid, pid * 10, row["begin_ms"], row["length_ms"])

    # Nodes and turns may overlap, which only asynchronous events can.
    for number, row in enumerate(rows(recording.nodes)):
        node = {"cat": "node", "name": f"{row['name']} ({row['site']})", "id": number, "pid": _GAME, "tid": _FRAMES}
        yield node | {"ph": "b", "ts": max(0, _microseconds(row["begin_ms"]))}
        yield node | {"ph": "e", "ts": _microseconds(row["begin_ms"] + row["length_ms"])}
    for number, turn in enumerate(recording.turns):
        common = {"cat": "turn", "id": number, "pid": _GAME, "tid": _FRAMES}
        times = {stage: _microseconds(turn["start_ms"] + at) for stage, at in turn["timings"].items()}
        edges = [max(0, at) for at in (_microseconds(turn["start_ms"]), *times.values())]
        words = {"heard": turn["heard"], "reply": turn["reply"]}
        yield common | {"ph": "b", "name": turn["npc"], "ts": min(edges), "args": words}
        for stage, at in times.items():
            yield common | {"ph": "n", "name": STAGES.get(stage, stage), "ts": max(0, at)}
        yield common | {"ph": "e", "name": turn["npc"], "ts": max(edges)}


def _microseconds(ms: float) -> int:
    return round(ms * 1000)


def _name(what: str, name: str, pid: int, tid: int = 0) -> Record:
    return {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def _span(name: str, pid: int, tid: int, begin_ms: float, length_ms: float) -> Record:
    start, end = max(0, _microseconds(begin_ms)), _microseconds(begin_ms + length_ms)
    # A microsecond is taken off, or rounding could make neighbours overlap, which viewers reject.
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": max(0, end - start - 1)}


def _counter(name: str, at_ms: float, values: Record) -> Record:
    return {"ph": "C", "name": name, "pid": _GAME, "ts": _microseconds(at_ms), "args": values}
