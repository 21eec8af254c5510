"""Keeps what a character says aloud, out of what a model writes. Pure.

Models also write think blocks, *gestures*, end markers spelt as text, their own name as a label, and the
player's next line. Text that may be the start of one of these is held back until it is clear what it is,
so the result does not depend on how the text was cut into pieces.
"""

import re

_END_MARKERS = ("<|", "</s>", "<s>", "<end_of_turn>", "<start_of_turn>", "<eos>", "[INST]", "[/INST]", "###")
_OTHER_SPEAKERS = ("player", "user", "human", "traveller", "traveler", "you", "customer", "system")
_ASIDES = {"<think>": "</think>", "<thinking>": "</thinking>"}
_BRACKETS = {"(": ")", "[": "]"}
_DROPPED = ("**", "</think>")
_SENTENCE_ENDS = ".!?…。！？\n"  # noqa: RUF001
# One starred word inside a sentence is stress, unless it is a verb like "sighs" or "nodding".
_STRESSED = re.compile(r"(?!\w{3,}(?:s|ing)$)[\w']+|this|yours|ours|always|\w+thing")
_PLAIN = re.compile(r"[^<*#(\[.!?…。！？\s]+")  # noqa: RUF001


class SpeechFilter:
    def __init__(self, name: str) -> None:
        self.ended = False
        """The character has stopped speaking, whatever else the model goes on to write."""
        self._labels = {f"{speaker}:": False for speaker in _OTHER_SPEAKERS}
        self._labels |= {f"{own.lower()}:": True for own in (name, name.split()[0], "assistant")}
        self._held = ""
        self._closer = ""
        """What ends the aside that is being skipped."""
        self._last = ""
        self._space = self._quoted = False
        self._sentence_start = True

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The new spoken text, which may be none."""
        self._held += piece
        said = ""
        while self._held and not self.ended:
            step = self._skip_aside() if self._closer else self._step(last)
            if step is None:
                break
            length, spoken = step
            self._held = self._held[length:]
            if spoken:
                said += " " + spoken if self._space and self._last else spoken
                self._last, self._space = spoken[-1], False
                if spoken.strip("\"'”"):
                    self._sentence_start = spoken[-1] in _SENTENCE_ENDS
        return said

    def _skip_aside(self) -> tuple[int, str] | None:
        end = self._held.find(self._closer)
        if end < 0:
            return None
        inside, closer, self._closer = self._held[:end], self._closer, ""
        stressed = closer == "*" and not self._sentence_start and _STRESSED.fullmatch(inside)
        return end + len(closer), inside if stressed else ""

    def _step(self, last: bool) -> tuple[int, str] | None:
        """How much of the held text is settled and what of that is spoken, or None to wait for more."""
        text, first = self._held, self._held[0]
        if first.isspace():
            self._space = True
            self._sentence_start |= first == "\n"
            return 1, ""
        if first in '"“”' and (self._quoted or not self._last):  # A model may put its whole reply in quotes.
            self._quoted = not self._quoted
            return 1, ""
        if self._sentence_start:
            lowered = text.lower()
            for label, own in self._labels.items():
                if lowered.startswith(label):
                    self.ended = not own
                    return len(label), ""
            if not last and any(label.startswith(lowered) for label in self._labels):
                return None
        if plain := _PLAIN.match(text):
            word = re.split('["“”]', plain[0])[0] if self._quoted else plain[0]
            if self._sentence_start and first in "\"'”":
                word = first
            return len(word), word
        return self._markup(text, last)

    def _markup(self, text: str, last: bool) -> tuple[int, str] | None:
        first = text[0]
        for mark in (*_END_MARKERS, *_ASIDES, *_DROPPED):
            if text.startswith(mark):
                self.ended, self._closer = mark in _END_MARKERS, _ASIDES.get(mark, "")
                return len(mark), ""
            if mark.startswith(text):  # At the very end, this is a marker that the token limit cut short.
                return (len(text), "") if last else None
        if first == "*" and not text[1].isspace() and (self._space or not self._last.isalnum()):
            self._closer = "*"
            return 1, ""
        if first in _BRACKETS and (self._sentence_start or first == "["):
            self._closer = _BRACKETS[first]
            return 1, ""
        return 1, first
