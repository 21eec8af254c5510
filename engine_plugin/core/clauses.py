"""Cuts text, as it is being written, into pieces that can be spoken apart. Pure.

A mark ends a piece only once what follows it is known, so "Mr. Smith", "$29.95" and "3.5" stay whole
however the text arrives. Pieces keep the space before them, and join up to the text.
"""

import re
from collections.abc import Iterator

MAX_SENTENCE = 400
"""Characters. The time and memory that a voice needs grow faster than its text."""

_AT_A_TIME = 4096  # Each sentence taken copies what is held, so a whole book is not held at once.
_LEAST_WORDS = 3  # Fewer would be over before the next piece is ready.
_CLOSERS = "\"'”’»)」"  # noqa: RUF001
_SENTENCE = re.compile(rf"[.!?…]+[{_CLOSERS}]*(?=\s+(\S))|[。！？]+[{_CLOSERS}]*(?=([^。！？{_CLOSERS}]))")  # noqa: RUF001
_CLAUSE = re.compile(rf"[,;:][{_CLOSERS}]*(?=\s)|[—，、；](?=.)")  # noqa: RUF001
_TITLES = "mr|mrs|ms|mx|dr|st|prof|capt|sgt|lt|col|gen|rev|mt|ft|sr|jr|sra|mme|mlle|hr|fr|vs|approx|ca|bzw"
_ABBREVIATION = re.compile(rf"(?:\b(?i:{_TITLES})|\b[^\W\dI]\.[^\W\d]|(?<![\w'’])(?!I)[A-Z])\.$")  # noqa: RUF001
_BEFORE_A_NUMBER = re.compile(r"\b(?:no|nr|vol|p)\.$", re.IGNORECASE)
_WORDS = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_LAST_WHOLE_WORD = re.compile(r"(?<=[^\W\d])(?=\s)|(?<=[,;:])(?=\s)")


class SentenceSplitter:
    def __init__(self) -> None:
        self.held = ""

    def sentences(self, piece: str, *, last: bool = False) -> Iterator[str]:
        """Add `piece`, and take the sentences that it completes."""
        for start in range(0, len(piece), _AT_A_TIME):
            self.held += piece[start : start + _AT_A_TIME]
            while end := self._sentence_end():
                yield self._take(end)
        if last and self.held.strip():
            yield self._take(len(self.held))

    def clauses(self, least: int) -> str:
        """Take all the whole clauses of the open sentence if they hold `least` words, or else nothing."""
        end = _last(_CLAUSE, self.held)
        return self._take(end) if len(_WORDS.findall(self.held[:end])) >= least else ""

    def _sentence_end(self) -> int:
        text = self.held[: MAX_SENTENCE + 1]
        for mark in _SENTENCE.finditer(text):
            if ends_sentence(text[: mark.end()], mark[1] or mark[2]):
                return mark.end()
        if len(text) > MAX_SENTENCE:
            return _last(_CLAUSE, text) or _last(_LAST_WHOLE_WORD, text) or MAX_SENTENCE
        return 0

    def _take(self, end: int) -> str:
        taken, self.held = self.held[:end], self.held[end:]
        return taken


def ends_sentence(before: str, following: str) -> bool:
    """Whether the full stop or the like that ends `before` does, given the next letter that is no space."""
    numbered = following.isdigit() and _BEFORE_A_NUMBER.search(before)
    return not (following.islower() or numbered or _ABBREVIATION.search(before))


def _last(pattern: re.Pattern[str], text: str) -> int:
    return max((mark.end() for mark in pattern.finditer(text)), default=0)


def first_clause(sentence: str) -> int:
    """Where it ends, if it and the rest are both long enough to be spoken alone, or else 0."""
    ends = (mark.end() for mark in _CLAUSE.finditer(sentence))
    halves = ((end, sentence[:end], sentence[end:]) for end in ends)
    return next((end for end, *both in halves if all(len(_WORDS.findall(one)) >= _LEAST_WORDS for one in both)), 0)
