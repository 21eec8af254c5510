"""Which texts a reply does not wait for, when more have yet to be embedded than it has time for. Pure."""

import heapq
from collections import Counter
from collections.abc import Container

from engine_plugin.core import mentions
from engine_plugin.core.results import Values

CACHED_TEXTS = 120_000
"""The world's facts and one character's, with its memories."""

_ALL_UP_TO, _SHORTLIST = 48, 12
_STEM = 5


def left_for_later(inputs: Values, known: Container[str]) -> set[str]:
    """The input "needed" says how many of the first texts may not be left. Of the rest, those that share the rarest
    words with the first query are embedded.
    """
    if "needed" not in inputs:
        return set()
    waiting = [text for text in inputs["texts"][inputs["needed"] :] if text not in known]
    if len(waiting) <= _ALL_UP_TO:
        return set()
    lowered, scores = [f" {text.casefold()}" for text in waiting], Counter[int]()
    for stem in {f" {word[:_STEM].removesuffix('s')}" for word in mentions.words(inputs["queries"][0])}:
        holders = [index for index, text in enumerate(lowered) if stem in text]
        scores.update(dict.fromkeys(holders, len(waiting) // max(1, len(holders))))
    best = {waiting[index] for index in heapq.nlargest(_SHORTLIST, scores, scores.__getitem__)}
    return set(waiting) - best - {*inputs["queries"], *inputs["texts"][: inputs["needed"]]}
