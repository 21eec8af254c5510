"""What the prompt's own phrases say about the next tokens of a character's reply. Pure."""

from collections.abc import Callable, Iterable, Sequence

_MATCHED, _GUESSED = 2, 3  # With the token before them, the guesses fill a group of four rows in ggml's kernels.
_SOURCE = 160  # Tokens at the prompt's end, where the facts and results are.
_STALE_RUN = 4


def guesses(tokens: Sequence[int], prompt_length: int) -> list[int]:
    """A reply that has begun to restate a fact mostly goes on with it, and checking several tokens costs little."""
    tail = tokens[-_MATCHED:]
    if len(tokens) >= prompt_length + _MATCHED:
        for end in range(prompt_length - _GUESSED, max(_MATCHED, prompt_length - _SOURCE), -1):
            if tokens[end - _MATCHED : end] == tail:
                return list(tokens[end : end + _GUESSED])
    return []


class StalePhrases:
    """A small model copies its last replies. Turning it aside as it writes saves writing the sentence twice."""

    def __init__(self, replies: Iterable[Sequence[int]], piece: Callable[[int], bytes]) -> None:
        self._following: dict[tuple[int, ...], list[int]] = {}
        for reply in replies:
            for end in range(_STALE_RUN, len(reply)):
                text = piece(reply[end])
                if text.startswith(b" ") and text[1:2].islower():  # Never a name, a figure or the rest of a word.
                    self._following.setdefault(tuple(reply[end - _STALE_RUN : end]), []).append(reply[end])

    def banned_after(self, tokens: Sequence[int]) -> list[int]:
        return self._following.get(tuple(tokens[-_STALE_RUN:]), [])
