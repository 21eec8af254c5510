"""What joins a pipeline's stage to one whose outputs have no names until it runs. Pure.

The first argument of each is the newest outputs. Only those can stream through, as any older text may yet be replaced.
"""

from dataclasses import dataclass
from typing import Any

from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Values


@dataclass(frozen=True)
class Main:
    """The value for a stage's first input."""

    name: str
    kind: type

    def __call__(self, outputs: Values, fallback: Any) -> Any:
        if self.name in outputs:
            return outputs[self.name]
        if len(outputs) == 1 and (only := next(iter(outputs))) in ("text", "audio", "output"):
            return fallback if outputs[only] is None else outputs[only]
        return outputs if fallback is None and self.kind in (object, dict) else fallback

    def piece(self, outputs: Values) -> str | None:
        return _text(self(outputs, None))


@dataclass(frozen=True)
class Latest:
    """The newest value of a name. It takes outputs, newest first, and then a fallback."""

    name: str
    needed_by: str = ""

    def __call__(self, *given: Any) -> Any:
        *newest_first, fallback = given
        for outputs in newest_first:
            if self.name in outputs:
                return outputs[self.name]
        if fallback is None and self.needed_by:
            found = ", ".join(dict.fromkeys(name for outputs in newest_first for name in outputs))
            raise InputError(
                f"Nothing gave {self.needed_by} its input {self.name!r}: the stages before gave {found or 'nothing'}. "
                "Return it in a dictionary, or pass it to the pipeline."
            )
        return fallback

    def piece(self, outputs: Values) -> str | None:
        return _text(outputs.get(self.name))


class Merged:
    """The last stage's outputs, with the latest text."""

    def __call__(self, last: Values, text: Any) -> Values:
        earlier = {} if text is None else {"text": text}
        return earlier | {name: value for name, value in last.items() if value is not None or name != "output"}

    def piece(self, outputs: Values) -> Values:
        return outputs


Joint = Main | Latest | Merged


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
