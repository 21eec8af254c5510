"""Bars that follow the player's voice. CUDA computes them between frames, into the GL buffer that is drawn."""

from collections.abc import Generator
from time import perf_counter
from typing import Any

import moderngl
import numpy as np
import numpy.typing as npt

import engine_plugin as ep
from sample_game import read

Floats = npt.NDArray[np.float32]

SAMPLES, BARS = 512, 24
BINS = SAMPLES // 2
RANGE_DB = 70.0
# Each bar has a bin of its own, and the rest are shared out so that the bars widen with pitch.
EDGES = (np.arange(BARS + 1) + np.geomspace(2, BINS - BARS, BARS + 1).round()).astype(np.int32)

_SINK_S = 0.15
_SILENT_S = 1.0  # By then the bars are down, and silence costs nothing more.
_THREADS = 64


class Spectrum:
    """Make it while the game loads, as it compiles kernels. `how` says where the work is done."""

    SAMPLES = SAMPLES

    def __init__(self, ai: ep.Engine, context: moderngl.Context) -> None:
        self._gpu, self._context = ai.gpu, context
        self.heights = context.buffer(np.zeros(BARS, np.float32), dynamic=True)
        self._program: Any = context.program(read("shaders/spectrum.vert"), read("shaders/spectrum.frag"))
        self._program["bars"] = BARS
        self._bars = context.vertex_array(self._program, [(self.heights, "f/i", "height")])
        self._shared = ai.gpu.share_buffer(self.heights, np.float32)
        self._job: ep.Job | None = None
        self._settled = self._heard = perf_counter()
        self._arrays: list[Any] = []
        self._on_card = False
        try:
            source = read("shaders/spectrum.cu")
            self._measure, self._settle = (ai.gpu.kernel(source, name) for name in ("measure", "settle"))
            for length, dtype in ((SAMPLES, np.float32), (BINS, np.float32), (BARS + 1, np.int32)):
                self._arrays.append(ai.gpu.array(length, dtype, name="spectrum"))
        except ep.GpuError as error:
            self.how = f"numpy, through the host. {error if ai.gpu.available else ai.gpu.reason}"
        else:
            self._samples, self._power, self._edges = self._arrays
            self._edges.write(EDGES)
            self._on_card = True
            self.how = "CUDA, " + ("in place" if self._shared.zero_copy else f"through the host: {self._shared.reason}")

    def update(self, samples: npt.ArrayLike) -> None:
        """Give it the latest `SAMPLES` of sound at 16 kHz in each frame. With fewer, silence comes first."""
        latest = np.asarray(samples, np.float32)[-SAMPLES:]
        if latest.any():
            self._heard = perf_counter()
        elif perf_counter() - self._heard > _SILENT_S:
            return
        latest = np.pad(latest, (SAMPLES - len(latest), 0))
        if not self._on_card:
            with self._shared.map() as heights:
                heights.write(settle(measure(latest), heights.read(), self._keep()))
        elif not self._job or self._job.done:
            self._job = self._gpu.submit(self._measured, self._analyse(latest))

    def draw(self, rect: tuple[float, float, float, float]) -> None:
        """`rect` is left, top, width and height, in pixels from the viewport's top left."""
        left, top, width, height = rect
        across, down = (2 / max(1, size) for size in self._context.viewport[2:])
        self._program["box"] = left * across - 1, 1 - (top + height) * down, width * across, height * down
        self._bars.render(moderngl.TRIANGLE_STRIP, vertices=4, instances=BARS)

    def release(self) -> None:
        if self._job:
            self._job.cancel()
        for resource in (self._shared, *self._arrays, self._bars, self._program, self.heights):
            resource.release()

    def _analyse(self, samples: Floats) -> Generator[None, None, None]:
        self._samples.write(samples)
        self._measure.launch(BINS // _THREADS, _THREADS, self._samples, SAMPLES, self._power, BINS)
        yield

    def _measured(self, result: ep.Result) -> None:
        if result.state is ep.State.DONE:
            with self._shared.map() as heights:
                self._settle.launch(1, _THREADS, self._power, self._edges, heights, BARS, RANGE_DB, self._keep())
        elif result.error:
            self._on_card, self.how = False, f"numpy, through the host. {result.error}"

    def _keep(self) -> float:
        before, self._settled = self._settled, perf_counter()
        return float(np.exp((before - self._settled) / _SINK_S))


def measure(samples: Floats) -> Floats:
    windowed = samples * np.hanning(SAMPLES + 1)[:-1]
    return np.asarray(np.abs(np.fft.rfft(windowed)[:BINS] * 4 / SAMPLES) ** 2, np.float32)


def settle(power: Floats, heights: Floats, keep: float) -> Floats:
    peaks = np.maximum(np.maximum.reduceat(power[: EDGES[-1]], EDGES[:-1]), 1e-12)
    return np.asarray(np.maximum(np.clip(1 + 10 * np.log10(peaks) / RANGE_DB, 0, 1), heights * keep), np.float32)
