"""A worker's side of the frame window: each slice of work passes through here."""

import array
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from engine_plugin.frame import gpu_window, policy, window
from engine_plugin.frame.policy import Grant
from engine_plugin.frame.stats import quantile
from engine_plugin.frame.window import (
    BEGIN,
    BUDGET,
    END,
    MODE,
    REPLYING_UNTIL,
    SPENT,
    SPENT_FRAME,
    TARGET,
    URGENT_UNTIL,
)
from engine_plugin.system import cores

SLICE_KINDS = ("prompt", "token", "encode", "decode", "speak", "embed", "kernel", "node")

_POLL_S = 0.0003
_BACKGROUND_POLL_S = 0.005
_LEND_EVERY_S = 0.002
_LEARN_EVERY_S = 0.1
_LEARN_FROM_FRAMES = 32
_LEARN_FROM_GAPS = 9
_REPLY_GAP_S = 0.06  # A reply goes through the game's frames between its steps.
_URGENT_LIMIT_S = 5.0  # If a worker dies in urgent work, the others carry on after this long.


class FrameGate:
    def __init__(self, cells: "memoryview[float]", spare_cores: int) -> None:
        self.cells = cells
        self.spare_cores = spare_cores
        self.waited_s = 0.0
        """Time spent standing aside by choice, as opposed to being starved."""
        self.slices = 0
        self._rhythm = policy.Rhythm(cells[TARGET], 0.0)
        self._learnt_at = 0.0
        self._trace = array.array("d")
        self._gaps: deque[float] = deque(maxlen=_LEARN_FROM_GAPS)
        self._gap_after = self._lends_at = 0.0

    @property
    def mode(self) -> policy.Mode:
        return policy.MODES[int(self.cells[MODE])]

    @property
    def budget_s(self) -> float:
        return self.cells[BUDGET] if self.frames_running else 0.0

    @property
    def frames_running(self) -> bool:
        return not policy.stalled(perf_counter(), self.cells[BEGIN], self.cells[TARGET])

    def wait(self, cost: float, background: Callable[[], bool], give_up: Callable[[], bool]) -> Grant:
        """Block until a slice of `cost` seconds may start. Returns WAIT if `give_up()` came first."""
        while not give_up():
            now = perf_counter()
            crowded = now < self.cells[URGENT_UNTIL]
            if now < self.cells[window.ALONE_UNTIL] or ((crowded or now < self.cells[REPLYING_UNTIL]) and background()):
                self._sleep(_BACKGROUND_POLL_S)
            elif (answer := self._ask(now, cost)) is Grant.WAIT:
                self._sleep(_POLL_S)
            else:
                self._lend_core(now)
                return Grant.SPARE_CORES if crowded else answer
        return Grant.WAIT

    def wait_for_card(
        self, cost: float, with_game: bool, background: Callable[[], bool], give_up: Callable[[], bool]
    ) -> bool:
        """Block until a slice of `cost` seconds may start on a graphics card. False if `give_up()` came first.

        On a card that the game does not draw on, only the budget applies.
        """
        since = perf_counter()
        while not give_up():
            now = perf_counter()
            if now < self.cells[URGENT_UNTIL] and background():
                self._sleep(_BACKGROUND_POLL_S)
                since = perf_counter()
            elif self._ask_card(now, cost, with_game, now - since):
                return True
            else:
                self._sleep(_POLL_S)
        return False

    def card_has_room(self, cost: float) -> bool:
        """Whether work that cannot be cut would fit between two frames on the game's card."""
        now = perf_counter()
        if not self._catch_up(now):
            return True
        self._gap(now)
        return gpu_window.fits(cost, min(self._slack(), self.cells[BUDGET] or self._rhythm.period))

    def charge(self, kind: int, start: float, end: float) -> None:
        """Count a finished slice against the frame's budget."""
        self.cells[SPENT] += end - start
        self._record(kind, start, end)

    @contextmanager
    def unsliced(self, kind: str, urgent: bool, *, alone: bool = False) -> Iterator[None]:
        """Run work that cannot stop between frames. Only low priority keeps it out of the game's way.

        With `alone` it does not share the one spare core: the player is waiting to hear words already written.
        """
        start = perf_counter()
        if alone := alone and self.spare_cores <= 1:
            self.cells[window.ALONE_UNTIL] = start + _URGENT_LIMIT_S
        try:
            with self.urgent(urgent):
                yield
        finally:
            if alone:
                self.cells[window.ALONE_UNTIL] = 0.0
            self._record(SLICE_KINDS.index(kind), start, perf_counter())

    @contextmanager
    def urgent(self, urgent: bool) -> Iterator[None]:
        """Have the background jobs of all workers stand aside."""
        if urgent:
            self.cells[URGENT_UNTIL] = perf_counter() + _URGENT_LIMIT_S
        try:
            yield
        finally:
            if urgent:
                self.cells[URGENT_UNTIL] = 0.0

    def note_reply(self) -> None:
        """Call it with each slice of work that the player waits for."""
        self.cells[REPLYING_UNTIL] = perf_counter() + _REPLY_GAP_S

    def take_trace(self) -> bytes:
        """The (kind, start, end) doubles recorded since the last call."""
        count = len(self._trace)
        taken = self._trace[:count].tobytes()
        del self._trace[:count]
        return taken

    def _sleep(self, seconds: float) -> None:
        start = perf_counter()
        time.sleep(seconds)
        self.waited_s += min(perf_counter() - start, 2 * seconds)  # Any more was spent waiting for a core.

    def _lend_core(self, now: float) -> None:
        """Linux may put another program beside the game rather than in our place, until our core really idles."""
        if self.spare_cores and self.cells[END] < self.cells[BEGIN] and now > self._lends_at and cores.queueing():
            time.sleep(_POLL_S)
            self._lends_at = perf_counter() + _LEND_EVERY_S

    def _record(self, kind: int, start: float, end: float) -> None:
        self.slices += 1
        if self.cells[window.TRACING]:
            self._trace.extend((kind, start, end))

    def _catch_up(self, now: float) -> bool:
        """Learn from new frames, and move the budget on to the current one. False if frames have stopped."""
        cells = self.cells
        begin, budget = cells[BEGIN], cells[BUDGET]
        if policy.stalled(now, begin, cells[TARGET]):
            cells[SPENT] = 0.0
            return False
        if now - self._learnt_at > _LEARN_EVERY_S:
            frames = window.recent_frames(cells, cells[window.TARGET_SINCE])
            self._rhythm, self._learnt_at = policy.learn(frames[-_LEARN_FROM_FRAMES:], cells[TARGET]), now
        if cells[SPENT_FRAME] != begin:
            cells[SPENT] = policy.carried(cells[SPENT], begin - cells[SPENT_FRAME], self._rhythm, budget)
            cells[SPENT_FRAME] = begin
        return True

    def _ask(self, now: float, cost: float) -> Grant:
        if not self._catch_up(now):
            return Grant.ALL_CORES
        cells = self.cells
        begin, budget = cells[BEGIN], cells[BUDGET]
        return policy.grant(
            elapsed=now - begin,
            in_frame=cells[END] < begin,
            cost=cost,
            spent=cells[SPENT],
            rhythm=self._rhythm,
            mode=self.mode,
            budget=budget,
            spare_cores=self.spare_cores,
        )

    def _ask_card(self, now: float, cost: float, with_game: bool, waited: float) -> bool:
        if not self._catch_up(now):
            return True
        spent, budget = self.cells[SPENT], self.cells[BUDGET]
        if not with_game:
            return gpu_window.within_budget(cost, spent, budget)
        return gpu_window.grant(
            now=now,
            gap=self._gap(now),
            slack=self._slack(),
            period=self._rhythm.period,
            cost=cost,
            spent=spent,
            waited=waited,
            mode=self.mode,
            budget=budget,
        )

    def _gap(self, now: float) -> gpu_window.GpuWindow:
        cells = self.cells
        frame = cells[window.CARD_FRAME]
        gap = gpu_window.window(
            now=now,
            opens=cells[window.CARD_OPENS],
            frame=frame,
            latest=cells[BEGIN],
            lead=cells[window.CARD_LEAD],
            period=self._rhythm.period,
        )
        if frame != self._gap_after:
            self._gap_after = frame
            self._gaps.append(gap.length)
        return gap

    def _slack(self) -> float:
        """Until the card's gaps have been seen, the processor's are the best guess."""
        return quantile(sorted(self._gaps), 0.5) if self._gaps else self._rhythm.slack
