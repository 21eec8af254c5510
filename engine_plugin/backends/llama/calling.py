"""Lets a model talk freely, binds it with a grammar only while it writes a tool call, and keeps the two apart."""

import enum
from collections.abc import Sequence

from engine_plugin.backends.llama import schema
from engine_plugin.backends.llama.model import LlamaModel
from engine_plugin.backends.llama.sampler import JsonGrammar, Sampler
from engine_plugin.backends.llama.tool_format import NAME_KEY, in_full
from engine_plugin.core.tools import CallFormat, Tool, ToolCall, new_call, object_at

_MOST_SPACE = 8  # Characters of white space after a call. Past that, no other call is coming.


class _Part(enum.Enum):
    WORDS = enum.auto()
    CALL = enum.auto()
    AFTER_CALL = enum.auto()


class ToolCallDecoder:
    """Stands between one reply's sampler and its text. With no `tools`, it keeps out calls copied from the history.

    A reply is words, and then calls. It ends at whatever follows a call and is not another one, which is usually
    the model making up the result.
    """

    def __init__(self, model: LlamaModel, form: CallFormat, tools: Sequence[Tool], choice: str) -> None:
        self.calls: list[ToolCall] = []
        self.ended = False
        """Whether the reply is over, though the model has not said so."""
        self._model, self._form, self._choice = model, form, choice
        functions = [in_full(tool)["function"] for tool in tools]
        self._rules = {one["name"]: schema.arguments_rule(one["name"], one["parameters"]) for one in functions}
        self._mark, *self._after_mark = (form.start + NAME_KEY).split()
        """The text that shows that the first call has begun."""
        several = choice in ("auto", "required") and form.between is not None
        self._next_mark = "".join((form.between or "").split()) + "{" if several else ""
        """What shows that another has, without its white space. Empty if none may."""
        self._start_tokens = model.tokenize(form.start.strip())
        self._format_tokens = set(model.tokenize(form.start + (form.between or "")))
        self._controls = set(filter(model.is_marker, self._format_tokens))
        """Control tokens that are part of the format, and so do not end the reply."""
        self._part, self._held = _Part.WORDS, ""

    def start(self, sampler: Sampler) -> None:
        self._sampler = sampler
        if not self._rules:  # A reply that began with a call would be empty.
            sampler.banned = self._start_tokens[:1]
        elif self._choice != "auto":
            self._bind(self._mark, *self._after_mark)

    def review(self, token: int) -> None:
        """Called with the sampler's choice, before it is final.

        The grammar must be there for the very token that begins a call, as that may hold more than the mark.
        """
        if self._sampler.grammar or not self._rules:
            return
        piece = self.piece(token).decode(errors="ignore")
        if self._part is _Part.WORDS and (at := (self._held + piece).find(self._mark)) >= 0:
            self._bind(piece[: at + len(self._mark) - len(self._held)], *self._after_mark)
        elif self._part is _Part.AFTER_CALL and "".join((self._held + piece).split()).startswith(self._next_mark):
            self._bind(piece.partition("{")[0] + NAME_KEY)

    def ends_reply(self, token: int) -> bool:
        return token not in self._controls and self._model.ends_reply(token)

    def piece(self, token: int) -> bytes:
        return self._model.spelling(token).encode() if token in self._controls else self._model.piece(token)

    def feed(self, piece: str) -> str:
        """The words that are now safe to show. What may be the start of a call is held back."""
        self._held += piece
        words = self._take_words() if self._part is _Part.WORDS else ""
        if words and len(self._start_tokens) > 1:  # The mark's first token alone has other uses.
            self._sampler.banned = []
        if self._part is _Part.AFTER_CALL:
            self._look_for_next()
        if self._part is _Part.CALL and not self._rules:
            self.ended = True
        elif self._part is _Part.CALL and "}" in piece:
            self._take_call()
        return words

    def flush(self) -> str:
        """The words that were held back, once the reply has ended by itself."""
        return self._held if self._part is _Part.WORDS else ""

    def _bind(self, *opening: str) -> None:
        """`opening` is what must be written from here to the tool's name."""
        special = filter(self._model.grammar_tokenizer.is_special_token, self._format_tokens)
        tokens = {self._model.spelling(token): token for token in special}
        grammar = schema.call_grammar(opening, tokens, self._rules, self._form.arguments_key)
        self._sampler.grammar = JsonGrammar(self._model, grammar)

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
        if begin >= 0 and (found := object_at(self._held, begin)):
            call, end = found
            self.calls.append(new_call(call["name"], call[self._form.arguments_key]))
            self._part, self._held, self._sampler.grammar = _Part.AFTER_CALL, self._held[end:], None
            self._look_for_next()

    def _look_for_next(self) -> None:
        written = "".join(self._held.split())
        if not self._next_mark or len(self._held) - len(written) > _MOST_SPACE:
            self.ended = True
        elif written.startswith(self._next_mark):
            self._part = _Part.CALL
        else:
            self.ended = not self._next_mark.startswith(written)
