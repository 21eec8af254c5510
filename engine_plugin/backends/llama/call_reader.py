"""Separates a reply's words from its tool calls, piece by piece as it is written. Pure."""

import enum

from engine_plugin.core import tools
from engine_plugin.core.tools import CallFormat, ToolCall

NAME_KEY = '{"name":'
_MOST_SPACE = 8  # Characters of white space after a call. Past that, no other call is coming.


class _Part(enum.Enum):
    WORDS = enum.auto()
    CALL = enum.auto()
    AFTER_CALL = enum.auto()


class CallReader:
    """A reply is words, and then calls. It ends at whatever follows a call and is not another one.

    That is usually the model making up the result. The reader counts on a grammar to make each call whole.
    """

    def __init__(self, form: CallFormat, *, several: bool) -> None:
        self.calls: list[ToolCall] = []
        self.ended = False
        self._mark, *self._after_mark = (form.start + NAME_KEY).split()
        """The text that shows that the first call has begun."""
        self._next_mark = "".join(form.between.split()) + "{" if several and form.between is not None else ""
        """What shows that another has, without its white space. Empty if none may."""
        self._arguments_key = form.arguments_key
        self._part = _Part.WORDS
        self._held = ""

    @property
    def in_call(self) -> bool:
        return self._part is _Part.CALL

    def opening(self, piece: str | None = None) -> list[str] | None:
        """If `piece` would begin a call, the texts that must be written in its place, up to the tool's name.

        White space may come between them. With no piece, those for a call that is to begin now.
        """
        if piece is None:
            return [self._mark, *self._after_mark]
        if self._part is _Part.WORDS and (at := (self._held + piece).find(self._mark)) >= 0:
            return [piece[: at + len(self._mark) - len(self._held)], *self._after_mark]
        if self._part is _Part.AFTER_CALL and "".join((self._held + piece).split()).startswith(self._next_mark):
            return [piece.partition("{")[0] + NAME_KEY]
        return None

    def feed(self, piece: str) -> str:
        """The words that are now safe to show. What may be the start of a call is held back."""
        self._held += piece
        words = self._take_words() if self._part is _Part.WORDS else ""
        if self._part is _Part.AFTER_CALL:
            self._look_for_next()
        if self._part is _Part.CALL and "}" in piece:
            self._take_call()
        return words

    def flush(self) -> str:
        """The words that were held back, once the reply has ended by itself."""
        return self._held if self._part is _Part.WORDS else ""

    def _take_words(self) -> str:
        """The white space before a call belongs to the call."""
        text = self._held
        if (at := text.find(self._mark)) >= 0:
            self._part = _Part.CALL
        else:
            tail = range(max(0, len(text) - len(self._mark)), len(text))
            at = next((start for start in tail if self._mark.startswith(text[start:])), len(text))
        words = text[:at].rstrip()
        self._held = text[len(words) :]
        return words

    def _take_call(self) -> None:
        begin = self._held.find(NAME_KEY)
        if begin >= 0 and (found := tools.object_at(self._held, begin)):
            call, end = found
            self.calls.append(tools.new_call(call["name"], call[self._arguments_key]))
            self._part, self._held = _Part.AFTER_CALL, self._held[end:]
            self._look_for_next()

    def _look_for_next(self) -> None:
        written = "".join(self._held.split())
        if not self._next_mark or len(self._held) - len(written) > _MOST_SPACE:
            self.ended = True
        elif written.startswith(self._next_mark):
            self._part = _Part.CALL
        else:
            self.ended = not self._next_mark.startswith(written)
