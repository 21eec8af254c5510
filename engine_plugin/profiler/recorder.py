"""Collects a profile while the game runs. Everything is kept packed and capped: the oldest goes first."""

import dataclasses
import functools
import gc
import math
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any, cast

import numpy as np

from engine_plugin.frame import window
from engine_plugin.frame.gate import SLICE_KINDS
from engine_plugin.frame.stats import Allocation
from engine_plugin.gpu.timer import GLTimer
from engine_plugin.inference.runtime import Runtime
from engine_plugin.profiler.recording import RecordedTurn, RecordedWork, Recording, VramChange
from engine_plugin.system.delay import UNCERTAINTY_S, RunDelay
from engine_plugin.system.machine import resident_mb

MAX_FRAMES = 65_536
MAX_SLICE_BYTES = 12 << 20
MAX_TURNS = 2_000
MAX_NODES = 65_536

_FRAME = struct.Struct("9d")
_MEMORY_EVERY_S = 0.5
_LOOK_FOR_GL_EVERY = 60  # Frames.
_TEXT_LIMIT = 1_000


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._frame_clock, self._runtime, self._callbacks = runtime.frame_clock, runtime, runtime.callbacks
        self._origin = perf_counter()
        self._frames: deque[bytes] = deque(maxlen=MAX_FRAMES)
        self._count = 0
        self._gl_s = np.full(MAX_FRAMES, math.nan)
        self._traces: deque[tuple[str, bytes]] = deque()
        self._trace_bytes = 0
        self._traces_from = 0.0
        self._trace_lock = threading.Lock()
        self._collections: deque[tuple[float, float]] = deque(maxlen=MAX_FRAMES)
        self._memory: deque[tuple[float, float, float]] = deque(maxlen=MAX_FRAMES // 16)
        self._turns: deque[RecordedTurn] = deque(maxlen=MAX_TURNS)
        self._nodes: deque[tuple[str, str, float, float]] = deque(maxlen=MAX_NODES)
        self._begun: tuple[float, float, float] | None = None
        self._collecting_since = self._origin
        self._delay: RunDelay | None = None
        self._timer: GLTimer | None = None
        self._stopped = threading.Event()
        self._sampler = threading.Thread(target=self._sample_memory, name="engine-plugin profiler", daemon=True)
        self._sampler.start()
        gc.callbacks.append(self._on_collection)
        self._vram: deque[VramChange] = deque(maxlen=MAX_FRAMES // 16)
        self._vram_mb = {True: 0.0, False: 0.0}
        listeners: dict[str, Callable[..., None]] = {
            "slices": self._on_trace,
            "nodes": self._on_nodes,
            "turn": self._on_turn,
        }
        listeners |= {kind: functools.partial(self._on_vram, kind) for kind in ("allocate", "release")}
        with runtime.vram.ledger.lock:
            for entry in runtime.vram.ledger.entries:
                self._on_vram("allocate", entry)
            self._unlisten = [runtime.events.listen(kind, listener) for kind, listener in listeners.items()]
        self._frame_clock.cells[window.TRACING] = 1.0

    def begin_frame(self) -> None:
        """Also runs the frame's callbacks, to time them."""
        self._delay = self._delay or RunDelay()
        held = self._delay.seconds()
        if timer := self._timer:
            if timer.context.is_current:
                if timer.due:
                    self._read_gl(timer)
                timer.begin()
            else:
                self._timer = None
        elif self._count % _LOOK_FOR_GL_EVERY == 0:
            self._timer = GLTimer.for_current_context()
        callback_s = 0.0
        if self._callbacks.queue:
            start = perf_counter()
            self._callbacks.run()
            callback_s = perf_counter() - start
        self._begun = self._frame_clock.began, callback_s, held

    def end_frame(self) -> None:
        if not self._begun or not self._delay:
            return
        (began, callback_s, held), self._begun = self._begun, None
        if self._timer and self._timer.context.is_current:
            self._timer.end(self._count)
        if self._count >= MAX_FRAMES:
            self._gl_s[self._count % MAX_FRAMES] = math.nan
        frame_clock = self._frame_clock
        held_at_end = self._delay.seconds() if self._delay.includes_sleep else math.nan
        row = began, perf_counter(), callback_s, held, held_at_end, frame_clock.given_up_s
        self._frames.append(
            _FRAME.pack(*row, len(self._runtime.jobs.unfinished), frame_clock.cells[window.TARGET], self._count)
        )
        self._count += 1

    def _on_turn(
        self, npc: str, heard: str, reply: str, started: float, timings: dict[str, float], spans: Iterable[Any]
    ) -> None:
        heard, reply, start_ms = heard[:_TEXT_LIMIT], reply[:_TEXT_LIMIT], (started - self._origin) * 1000
        work = [
            RecordedWork(
                name=one.name,
                begin_ms=(one.begin - started) * 1000,
                length_ms=(one.end - one.begin) * 1000,
                used=one.used,
            )
            for one in spans
        ]
        self._turns.append(
            RecordedTurn(npc=npc, heard=heard, reply=reply, start_ms=start_ms, timings=dict(timings), work=work)
        )

    def finish(self) -> Recording:
        self._frame_clock.cells[window.TRACING] = 0.0
        for unlisten in self._unlisten:
            unlisten()
        gc.callbacks.remove(self._on_collection)
        self._stopped.set()
        self._sampler.join()
        if self._timer and self._timer.context.is_current:
            self._read_gl(self._timer)
        for resource in (self._timer, self._delay):
            if resource:
                resource.close()
        frames = self._frame_columns()
        frame_clock = self._frame_clock
        return Recording(
            settings={"fps": frame_clock.fps, "mode": frame_clock.mode, "budget_ms": frame_clock.budget_ms},
            dropped_frames=self._count - len(frames["begin_ms"]),
            frames=frames,
            slices=self._slice_columns(),
            collections=self._spans(np.array(self._collections).reshape(-1, 2)),
            memory=dict(zip(("at_ms", "game_mb", "workers_mb"), np.array(self._memory).reshape(-1, 3).T, strict=True)),
            turns=list(self._turns),
            vram=list(self._vram),
            nodes=self._node_columns(),
        )

    def _read_gl(self, timer: GLTimer) -> None:
        for frame, seconds in timer.finished():
            self._gl_s[frame % MAX_FRAMES] = seconds

    def _frame_columns(self) -> dict[str, Any]:
        rows = np.frombuffer(b"".join(self._frames)).reshape(-1, 9)
        # Frames whose slices were dropped would pass for frames with no inference.
        begin, end, callback, held, held_at_end, given_up, jobs, target, number = rows[
            rows[:, 0] >= self._traces_from
        ].T

        def until_next(values: Any) -> Any:
            return np.diff(values, append=values[-1:])

        kept_off = np.where(np.isnan(held_at_end), until_next(held), held_at_end - held)
        return {
            **self._spans(np.column_stack([begin, end]), "work_ms"),
            "wait_ms": np.maximum(0, until_next(begin) - (end - begin)) * 1000,
            "callback_ms": callback * 1000,
            "preempted_ms": (np.maximum(0, kept_off - UNCERTAINTY_S) + until_next(given_up)) * 1000,
            "gl_ms": self._gl_s[number.astype(int) % MAX_FRAMES] * 1000,
            "target_ms": target * 1000,
            "jobs": jobs,
        }

    def _slice_columns(self) -> dict[str, Any]:
        with self._trace_lock:
            traces = [(worker, np.frombuffer(data).reshape(-1, 3)) for worker, data in self._traces]
        rows = np.concatenate([np.zeros((0, 3)), *(rows for _, rows in traces)])
        workers = np.array([worker for worker, rows in traces for _ in rows], str)
        ours = rows[:, 2] >= self._origin
        kinds = np.array(SLICE_KINDS)[rows[ours, 0].astype(int)]
        return {**self._spans(rows[ours, 1:]), "worker": workers[ours], "kind": kinds}

    def _node_columns(self) -> dict[str, Any]:
        rows = [row for row in self._nodes.copy() if row[3] >= self._origin]
        texts = {"site": [row[0] for row in rows], "name": [row[1] for row in rows]}
        return {**self._spans(np.array([row[2:] for row in rows]).reshape(-1, 2)), **texts}

    def _on_nodes(self, site: str, spans: list[tuple[str, float, float]]) -> None:
        self._nodes.extend([(site, *span) for span in spans])

    def _spans(self, rows: Any, length: str = "length_ms") -> dict[str, Any]:
        return {"begin_ms": (rows[:, 0] - self._origin) * 1000, length: (rows[:, 1] - rows[:, 0]) * 1000}

    def _on_trace(self, worker: str, trace: bytes) -> None:
        with self._trace_lock:
            self._traces.append((worker, trace))
            self._trace_bytes += len(trace)
            while self._trace_bytes > MAX_SLICE_BYTES:
                _, oldest = self._traces.popleft()
                self._trace_bytes -= len(oldest)
                self._traces_from = max(self._traces_from, np.frombuffer(oldest)[-1])

    def _on_vram(self, event: str, entry: Allocation) -> None:
        if entry.what != "shared":
            self._vram_mb[entry.measured] += entry.mb if event == "allocate" else -entry.mb
        totals = {"measured_mb": round(self._vram_mb[True], 3), "estimated_mb": round(self._vram_mb[False], 3)}
        at_ms = (perf_counter() - self._origin) * 1000
        self._vram.append(cast(VramChange, {"at_ms": at_ms, "event": event, **dataclasses.asdict(entry), **totals}))

    def _on_collection(self, phase: str, _: object) -> None:
        if phase == "start":
            self._collecting_since = perf_counter()
        else:
            self._collections.append((self._collecting_since, perf_counter()))

    def _sample_memory(self) -> None:
        while True:
            workers = sum(resident_mb(pid) for worker in self._runtime.workers if (pid := worker.process.pid))
            self._memory.append(((perf_counter() - self._origin) * 1000, resident_mb(None), workers))
            if self._stopped.wait(_MEMORY_EVERY_S):
                return
