"""Cuts text, as it is being written, into pieces that can be spoken apart. Pure.

A mark ends a piece only once what follows it is known, so "Mr. Smith", "$29.95" and "3.5" stay whole
however the text arrives. Pieces keep the space before them, and join up to the text.
"""

import itertools
import re
from collections.abc import Iterator

MAX_SENTENCE = 400
"""Characters. The time and memory that a voice needs grow faster than its text."""

_AT_A_TIME = 4096  # Each sentence taken copies what is held, so a whole book is not held at once.
_CLOSERS = "\"'”’»)」"  # noqa: RUF001
_SENTENCE = re.compile(rf"[.!?…]+[{_CLOSERS}]*(?=\s+(\S))|[。！？]+[{_CLOSERS}]*(?=([^。！？{_CLOSERS}]))")  # noqa: RUF001
_CLAUSE = re.compile(rf"[,;:][{_CLOSERS}]*(?=\s)|[—，、；](?=.)")  # noqa: RUF001
_TITLES = "mr|mrs|ms|mx|dr|st|prof|capt|sgt|lt|col|gen|rev|mt|ft|sr|jr|sra|mme|mlle|hr|fr|vs|approx|ca|bzw"
_ABBREVIATION = re.compile(rf"(?:\b(?i:{_TITLES})|\b[^\W\dI]\.[^\W\d]|(?<![\w'’])(?!I)[A-Z])\.$")  # noqa: RUF001
_BEFORE_A_NUMBER = re.compile(r"\b(?:no|nr|vol|p)\.$", re.IGNORECASE)
_WORDS = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_LAST_WHOLE_WORD = re.compile(r"(?<=[^\W\d])(?=\s)|(?<=[,;:])(?=\s)")


class Clauses:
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

    def words(self, joiners: frozenset[str], least: int) -> str:
        """Take `least` whole words or more, best up to one of `joiners`, or else nothing."""
        words = list(re.finditer(r"\s*(\S+)", self.held))
        cuts = [word for before, word in itertools.pairwise(words[least - 1 :]) if ends_phrase(before[1], joiners)]
        best = [word for word in cuts if word[1].lower() in joiners] or cuts
        return self._take(best[-1].start()) if best else ""

    def everything(self) -> str:
        return self._take(len(self.held))

    def _sentence_end(self) -> int:
        text = self.held[: MAX_SENTENCE + 1]
        for mark in _SENTENCE.finditer(text):
            before, following = text[: mark.end()], mark[1] or mark[2]
            numbered = following.isdigit() and _BEFORE_A_NUMBER.search(before)
            if not (following.islower() or numbered or _ABBREVIATION.search(before)):
                return mark.end()
        if len(text) > MAX_SENTENCE:
            return _last(_CLAUSE, text) or _last(_LAST_WHOLE_WORD, text) or MAX_SENTENCE
        return 0

    def _take(self, end: int) -> str:
        taken, self.held = self.held[:end], self.held[end:]
        return taken


def _last(pattern: re.Pattern[str], text: str) -> int:
    return max((mark.end() for mark in pattern.finditer(text)), default=0)


def ends_phrase(word: str, joiners: frozenset[str]) -> bool:
    """A title, a number or "the" belongs with the word after it."""
    return word.endswith(",") or (len(word) > 3 and word[-1].isalpha() and word.lower() not in joiners)
