"""Spaces events at a steady rate. Pure."""


class RateLimiter:
    """Times are kept on a grid, so late wake-ups do not add up. A stall is not repaid with a burst."""

    def __init__(self, per_s: float) -> None:
        self._interval_s = 1 / per_s
        self._last: float | None = None

    def due(self, now: float) -> float:
        """When the next event, which is ready at `now`, may happen. The first may at once."""
        self._last = now if self._last is None else max(self._last + self._interval_s, now - self._interval_s)
        return self._last
