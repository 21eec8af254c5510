"""Is one recording worse than another?"""

from dataclasses import dataclass
from typing import Any

from engine_plugin.core.errors import InputError


@dataclass(frozen=True)
class Comparison:
    name: str
    before: float
    after: float | None
    limit: float

    @property
    def passed(self) -> bool:
        return self.after is not None and self.after <= self.limit


def compare(
    before: dict[str, Any],
    after: dict[str, Any],
    *,
    p99_ratio: float,
    missed_points: float,
    first_word_ratio: float,
) -> list[Comparison]:
    """Takes two summaries. A figure that only the later one lacks fails, as nothing shows that it held."""
    for which, summary in (("first", before), ("second", after)):
        if not summary["frames"]:
            raise InputError(f"The {which} recording has no frames, so there is nothing to compare.")
    old, new = before["frames"]["all"], after["frames"]["all"]
    checks = [
        Comparison("p99 frame work, ms", old["p99_ms"], new["p99_ms"], old["p99_ms"] * p99_ratio),
        Comparison(
            "missed frames, %",
            old["missed_percent"],
            new["missed_percent"],
            old["missed_percent"] + missed_points,
        ),
    ]
    if (word := before["turn_p50_ms"].get("first_word_ms")) is not None:
        checks.append(
            Comparison("first word, ms", word, after["turn_p50_ms"].get("first_word_ms"), word * first_word_ratio)
        )
    return checks
