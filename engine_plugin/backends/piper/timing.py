"""When each word of a text is spoken. Pure."""

import bisect
import difflib
import itertools
from collections.abc import Sequence


def word_starts(words: Sequence[Sequence[str]], spoken: Sequence[tuple[str, float]]) -> list[float]:
    """Takes each word's phonemes as it is said alone, and the phonemes and seconds of the whole.

    Spaces cannot be counted instead: "$29.95" is said as five words, and "of the" as one.
    """
    alone = [symbol for word in words for symbol in (*word, " ")]
    times = list(itertools.accumulate((seconds for _, seconds in spoken), initial=0.0))
    edits = difflib.SequenceMatcher(None, alone, [symbol for symbol, _ in spoken], autojunk=False).get_opcodes()
    edits = [edit for edit in edits if edit[0] != "insert"]
    starts = []
    for index in itertools.accumulate((len(word) + 1 for word in words[:-1]), initial=0) if words else ():
        _, low, high, first, last = edits[bisect.bisect_right(edits, index, key=lambda edit: edit[1]) - 1]
        starts.append(times[first + (index - low) * (last - first) // (high - low)])
    return starts
