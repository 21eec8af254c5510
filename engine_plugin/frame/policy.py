"""When a slice of inference may run. Pure: values in, decisions out."""

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

STALL_S = 0.25
"""With no frame for this long, the game is loading or is a script, and the window stays open."""
MARGIN_S = 0.0005
"""The window closes this long before the next frame is expected."""
LATE = 1.5
"""A frame is missed if its work outlasts the target period, or the next begins this many periods later."""

PACED_FRAMES, PACED_WITHIN, PACED_JITTER = 16, 1.005, 0.2
"""Vsync may make a frame wait inside its work, in its first GL call. Its work then lasts a period, give or take a
little. That is no miss while so many frames in a row have ended a period apart, within this factor and this much of
one period."""

_CAUTION = 1.3  # A slice may take this much longer than predicted.


@dataclass(frozen=True)
class Mode:
    name: str
    floor: float
    """The share of a core that inference gets even when the game leaves none."""


GRAPHICS, BALANCE, COMPUTE = MODES = Mode("graphics", 0.05), Mode("balance", 0.15), Mode("compute", 0.5)


class Grant(enum.Enum):
    WAIT = enum.auto()
    SPARE_CORES = enum.auto()
    ALL_CORES = enum.auto()


@dataclass(frozen=True)
class Rhythm:
    period: float
    """The next frame is expected this long after the current one began."""
    slack: float
    """How long the window usually stays open."""


def learn(frames: Sequence[tuple[float, float]], target: float) -> Rhythm:
    """Predict the next frame from recent ones.

    The target is only a first guess: vsync, a rounding limiter or an uncapped loop each set another pace.
    A low quantile errs toward closing early, and a spike moves neither figure.
    """
    periods = sorted(later[0] - earlier[0] for earlier, later in itertools.pairwise(frames))
    works = sorted(end - begin for begin, end in frames)
    period = periods[len(periods) // 4] if len(periods) >= 3 else target
    work = works[len(works) // 2] if works else 0.0
    return Rhythm(period, max(0.0, period - work - MARGIN_S))


def stalled(now: float, begin: float, target: float) -> bool:
    return now - begin > max(STALL_S, 3 * target)


def grant(
    *,
    elapsed: float,
    in_frame: bool,
    cost: float,
    spent: float,
    rhythm: Rhythm,
    mode: Mode,
    budget: float,
    spare_cores: int,
) -> Grant:
    """Decide on a slice that takes `cost` seconds on the spare cores, `elapsed` into a frame that has had `spent`."""
    until_next = rhythm.period - elapsed
    if budget and spent + _CAUTION * cost > budget:
        if spare_cores and mode is not GRAPHICS and rhythm.period > budget:
            # Start it so late that only what is left of the budget falls in this frame. The next owes the rest.
            owed_fits = not spent or (spent < budget and spent + _CAUTION * cost <= 2 * budget)
            return Grant.SPARE_CORES if owed_fits and until_next <= budget - spent else Grant.WAIT
        if spent:
            return Grant.WAIT
    left = 0.0 if in_frame else until_next - MARGIN_S
    if cost <= left:
        # A thread still running on the game's core when the frame begins can cost it a timer tick.
        return Grant.ALL_CORES if cost + MARGIN_S <= left else Grant.SPARE_CORES
    if budget and in_frame and spent + rhythm.slack >= budget and cost <= rhythm.slack:
        return Grant.WAIT  # The rest of the budget fits the window, where it disturbs nothing.
    if mode is COMPUTE or (spare_cores and mode is BALANCE):
        return Grant.SPARE_CORES  # A thread on the game's core would hold the others up at every barrier.
    floor = mode.floor * rhythm.period
    if rhythm.slack < floor and spent < floor:
        return Grant.SPARE_CORES
    if not in_frame and not spent and cost > rhythm.slack / 2:
        return Grant.SPARE_CORES  # It may never fit, so it takes the start of a window.
    return Grant.WAIT


def carried(spent: float, elapsed: float, rhythm: Rhythm, budget: float) -> float:
    """What a new frame starts out owing, `elapsed` after the start of one that had `spent`."""
    return max(0.0, spent - budget * max(1, round(elapsed / rhythm.period))) if budget else 0.0


def threads_for(cores: int) -> tuple[int, int]:
    """How many threads inference gets (while a frame is computed, between frames).

    Beyond four cores one more is left to the game's driver and audio threads. Beyond eight threads
    inference is bound by memory, which the game needs too.
    """
    spare = min(8, cores - (2 if cores > 4 else 1))
    return spare, (cores if cores <= 2 else spare)


class Floor:
    """Keeps a worker moving on a machine with no idle time, in two steps.

    First the game's thread gives up part of each frame. If the time goes to another thread or program
    instead, the worker competes for it.
    """

    PATIENCE = 3

    def __init__(self) -> None:
        self.give_up = 0.0
        """The share of its time that the game's thread should sleep."""
        self.compete = False
        self._in_vain = 0

    def update(self, *, got: float, floor: float, idle: float) -> None:
        """Take the worker's share of a core, and the machine's idle share, over the last interval."""
        short = floor - got if idle < 0.1 else -floor
        self.give_up = max(0.0, min(self.give_up + short, 1.2 * floor))
        self._in_vain = self._in_vain + 1 if floor and short > floor / 2 else 0
        self.compete = self.compete or self._in_vain >= self.PATIENCE
