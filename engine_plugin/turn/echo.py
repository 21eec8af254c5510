"""What the characters have just said aloud, to tell their echo from the player. Pure."""

import difflib
from collections import deque

from engine_plugin.core.mentions import words

_WORD_REACH_S = 0.6  # A word that began this long before a recording can still be in it.
_ECHO_DELAY_S = 0.25
_ECHO_SHARE = 0.75


class EchoFilter:
    def __init__(self) -> None:
        self.until = 0.0
        """When the last sound ended, or will."""
        self._words: deque[tuple[float, str]] = deque(maxlen=200)

    def add(self, at: float, word: str) -> None:
        self._words.append((at, word))

    def echoed(self, text: str, recorded_from: float, speech_end: float) -> bool:
        """The last defence, for what gets past the echo canceller.

        Speech that outlasts the voice is the player's, even if it repeats it: "Sword or shield?" "Shield."
        """
        said = words(" ".join(word for at, word in self._words if recorded_from - _WORD_REACH_S <= at <= speech_end))
        heard = words(text)
        if not (said and heard) or speech_end > self.until + _ECHO_DELAY_S:
            return False
        blocks = difflib.SequenceMatcher(None, said, heard).get_matching_blocks()
        return sum(block.size for block in blocks) >= _ECHO_SHARE * len(heard)
