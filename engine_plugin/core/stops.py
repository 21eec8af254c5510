"""Ends streamed text at a stop string, wherever the pieces happen to split it. Pure."""

from collections.abc import Sequence


class StopSequences:
    def __init__(self, strings: Sequence[str]) -> None:
        self.hit = False
        self._strings = strings
        self._held = ""

    def feed(self, piece: str) -> str:
        """The text that is now safe to show. What may be the start of a stop string is held back."""
        if self.hit or not self._strings:
            return "" if self.hit else piece
        text = self._held + piece
        if found := [at for stop in self._strings if (at := text.find(stop)) >= 0]:
            self.hit, self._held = True, ""
            return text[: min(found)]
        unsure = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._strings))
        cut = next(unsure, len(text))
        self._held = text[cut:]
        return text[:cut]

    def flush(self) -> str:
        """What was held back, once the text has ended."""
        held, self._held = self._held, ""
        return held
