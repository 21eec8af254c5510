"""What one check found."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

Status = Literal["ok", "warning", "problem"]
"""With a problem, a part of talking to a character does not work. With a warning it works less well."""

_ANY_FIX = "Do as the message says, and run this again."


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    fix: str = ""
    data: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_error(cls, name: str, error: object, status: Status = "problem", **data: Any) -> Self:
        """Our errors give the cause in their first sentence, and the fix in the rest."""
        cause, _, fix = str(error).partition(". ")
        return cls(name, status, f"{cause.rstrip('.')}.", fix or _ANY_FIX, data)
