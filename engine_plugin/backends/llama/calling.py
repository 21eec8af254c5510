"""Lets a model talk freely, and binds it with a grammar only while it writes a tool call."""

from collections.abc import Sequence

from engine_plugin.backends.llama.call_reader import CallReader
from engine_plugin.backends.llama.model import LlamaModel
from engine_plugin.backends.llama.sampler import Sampler
from engine_plugin.backends.llama.schema import CallGrammar
from engine_plugin.backends.llama.tool_format import in_full
from engine_plugin.core.tools import CallFormat, Tool, ToolCall


class ToolCallDecoder:
    """Stands between one reply's sampler and its text.

    With no `tools`, it keeps out the calls that a model would copy from the history.
    """

    def __init__(self, model: LlamaModel, form: CallFormat, tools: Sequence[Tool], choice: str) -> None:
        self._model, self._forbidden = model, not tools
        self._demanded = bool(tools) and choice != "auto"
        self._reader = CallReader(form, several=choice in ("auto", "required"))
        schemas = {tool["function"]["name"]: in_full(tool)["function"]["parameters"] for tool in tools}
        self._grammar = CallGrammar(schemas, form.arguments_key)
        self._mark = model.tokenize(form.start.strip())
        spelled = model.tokenize(form.start + (form.between or ""))
        self._controls = {token for token in spelled if model.ends_reply(token) and token in model.markers}
        """Control tokens that are part of the format, and so do not end the reply."""

    @property
    def calls(self) -> list[ToolCall]:
        return self._reader.calls

    @property
    def ended(self) -> bool:
        """Whether the reply is over, though the model has not said so."""
        return self._reader.ended or (self._forbidden and self._reader.in_call)

    def start(self, sampler: Sampler) -> None:
        self._sampler = sampler
        if self._demanded:
            self._bind(self._reader.opening())
        elif self._forbidden:  # A reply that began with a call would be empty.
            sampler.banned = self._mark[:1]

    def review(self, token: int) -> None:
        """Called with the sampler's choice, before it is final.

        The grammar must be there for the very token that begins a call, as that may hold more than the mark.
        """
        if not self._sampler.bound and not self._forbidden:
            self._bind(self._reader.opening(self.piece(token).decode(errors="ignore")))

    def ends_reply(self, token: int) -> bool:
        return token not in self._controls and self._model.ends_reply(token)

    def piece(self, token: int) -> bytes:
        return self._model.spelling(token).encode() if token in self._controls else self._model.piece(token)

    def feed(self, piece: str) -> str:
        """The part of the reply's next piece that is words."""
        before = len(self.calls)
        words = self._reader.feed(piece)
        if len(self.calls) > before:
            self._sampler.bind(None)
        elif self._forbidden and words and len(self._mark) > 1:  # Its first token alone has other uses.
            self._sampler.banned = []
        return words

    def flush(self) -> str:
        return self._reader.flush()

    def _bind(self, opening: list[str] | None) -> None:
        if opening:
            self._sampler.bind(self._grammar.after(opening), spared=self._controls)
