"""Trims a conversation to the room that it has, for a local model and for an endpoint alike. Pure."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

from engine_plugin.core.slots import Message
from engine_plugin.core.tools import open_exchange

_MOST_CHARACTERS_PER_UNIT = 16
_SHORTEST_CUT = 32  # Characters.


class Trimmed(NamedTuple):
    history: list[Message]
    text: str
    dropped: int
    """How many of the oldest messages were left out."""


def trim(
    history: list[Message],
    text: str,
    room: int,
    size: Callable[[list[Message], str], int],
    text_size: Callable[[str], int],
) -> Trimmed:
    """`size` measures a history and a new line, in the unit of `room`. Its last call is for the result.

    When old exchanges must go, enough go to free a third of the room. Dropping just one would change the
    start of the prompt on every turn, and each change costs work in the KV cache.

    An exchange runs from one of the user's lines to the next, so a call and its result go together. One whose
    results are still to be answered is never dropped. Its texts are cut, but its calls may overflow the room.
    """
    limit = room * 2 // 3
    text = _shorten(text, limit * _MOST_CHARACTERS_PER_UNIT)
    while (count := text_size(text)) > limit:
        text = _shorten(text, len(text) * limit // count - 1)
    if size(history, text) <= room:
        return Trimmed(history, text, 0)
    last = open_exchange(history, text)
    starts = [index for index in range(last) if history[index]["role"] == "user"]
    first = bisect.bisect_left(starts, True, key=lambda start: size(history[start:], text) <= limit)
    start = [*starts, last][first]
    earlier, exchange = history[start:last], history[last:]
    length = min(room * _MOST_CHARACTERS_PER_UNIT, max((len(one["content"]) for one in exchange), default=0))
    while size(earlier + exchange, text) > room and length > _SHORTEST_CUT:
        length = length * 2 // 3
        exchange = [{**one, "content": _shorten(one["content"], length)} for one in history[last:]]
    return Trimmed(earlier + exchange, text, start)


def _shorten(text: str, length: int) -> str:
    half = max(0, length - 3) // 2
    return text if len(text) <= length else f"{text[:half]} … {text[len(text) - half :]}"
