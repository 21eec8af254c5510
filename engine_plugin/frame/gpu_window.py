"""When a slice may run on the graphics card that the game draws on. Pure: values in, decisions out.

OpenGL and CUDA take turns on a card, and no priority favours OpenGL. So the only lever is when work is
submitted: after one frame's GL work has finished, and so that it ends before the next frame's starts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from engine_plugin.frame.policy import STALL_S, Mode
from engine_plugin.frame.stats import quantile

# There is no margin before the next frame, as there is on the CPU, where an overrun can cost a timer tick.
# Here it costs the frame only its own length, and both the period and the lead are low estimates.
_CAUTION = 1.05  # A card's times repeat more closely than a processor's.
_MIN_SLICE_S = 0.0006  # A cut costs the same at any frame rate.
_START_S = 0.0015  # The start of a window. A sleep on Windows can last this long.
_SMOOTHING = 0.3


@dataclass(frozen=True)
class GpuSpan:
    """When the card works on a frame, in seconds after the frame's `begin_frame`.

    With vsync a driver queues frames, so both can be more than a period.
    """

    lead: float = 0.0
    tail: float = 0.0


@dataclass(frozen=True)
class GpuWindow:
    opens: float
    closes: float

    @property
    def length(self) -> float:
        return max(0.0, self.closes - self.opens)


def learn(frames: Sequence[GpuSpan]) -> GpuSpan:
    """A span that nearly all of the recent frames fell inside."""
    leads, tails = sorted(frame.lead for frame in frames), sorted(frame.tail for frame in frames)
    return GpuSpan(max(0.0, quantile(leads, 0.1)), quantile(tails, 0.9))


def window(*, now: float, opens: float, frame: float, latest: float, lead: float, period: float) -> GpuWindow:
    """The gap after the frame that began at `frame`, whose GL work ends at `opens`. The `latest` may be newer."""
    following = min(frame + period, latest) if latest > frame else frame + period
    # A predicted end lies ahead, and until then an earlier frame's gap is the current one.
    back = period * max(0, math.ceil((opens - now) / period))
    return GpuWindow(opens - back, following + lead - back)


def fits(cost: float, room: float) -> bool:
    return _CAUTION * cost <= room


def within_budget(cost: float, spent: float, budget: float) -> bool:
    """A slice that is larger than the budget runs alone in its frame, and later frames repay it."""
    return not budget or not spent or fits(cost, budget - spent)


def grant(
    *,
    now: float,
    gap: GpuWindow,
    slack: float,
    period: float,
    cost: float,
    spent: float,
    waited: float,
    mode: Mode,
    budget: float,
) -> bool:
    """Decide on a slice of `cost` seconds that has `waited`, when gaps usually last `slack`."""
    if not within_budget(cost, spent, budget):
        return False
    if fits(cost, gap.closes - now):
        return True
    if spent + slack < mode.floor * period:
        return True  # The game leaves less than the mode's floor, so the rest comes out of its frames.
    if now - gap.opens < min(_START_S, waited) and not fits(cost, slack - (now - gap.opens)):
        return True  # It will never fit, so it takes the start of a gap.
    return waited > STALL_S  # The fences have stopped, though the frames have not.


def slice_s(period: float, budget: float) -> float:
    """Each cut idles the card while the next slice is launched, and half a slice is lost at each gap's end."""
    return min(max(period / 16, _MIN_SLICE_S), budget / 4 or period)


def layers_per_slice(layer_s: float, wanted_s: float, before: int) -> int:
    """A power of two, kept while it is nearly right: llama.cpp reuses a CUDA graph only if the cuts stay put."""
    if 0.4 * wanted_s <= before * layer_s <= 1.5 * wanted_s:
        return before
    return 1 << max(0, int(wanted_s / layer_s).bit_length() - 1)


def smoothed(known: float | None, took: float) -> float:
    """A slice that shared the card with a frame, or compiled a kernel, says little about the next one."""
    if known is None or took < known / 2:
        return took
    return known + _SMOOTHING * (min(took, 2 * known) - known)
