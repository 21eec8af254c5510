"""Per-job settings, checked when they are made."""

from dataclasses import dataclass

from engine_plugin.core import checks


@dataclass(frozen=True, kw_only=True)
class AsrOptions:
    language: str | None = "en"
    """A Whisper language code. None detects the language, which is slower."""
    beam_size: int = 1
    hotwords: str = ""
    """Names and terms to expect."""
    full_window: bool = False
    """Always run the encoder on 30 s, as Whisper was trained, instead of trying a short window first."""
    partials: bool = True
    """Whether a stream reports PARTIAL text in the middle of a phrase, as well as at pauses."""

    def __post_init__(self) -> None:
        if self.language is not None:
            checks.text("language", self.language, empty=False)
        checks.integer("beam_size", self.beam_size, 1, 32)
        checks.text("hotwords", self.hotwords)


@dataclass(frozen=True, kw_only=True)
class GptOptions:
    max_tokens: int = 256
    """0 writes nothing and only puts the prompt in the KV cache, ready for a job that continues it."""
    temperature: float = 0.7
    """0 always takes the likeliest token."""
    repeat_penalty: float = 1.0
    seed: int | None = None
    grammar: str | None = None
    """GBNF that the reply must match, starting at the rule `root`."""
    session: str = ""
    """Jobs with the same session share a KV cache."""
    history_tokens: int | None = None
    """Fit `history` and `text` into this many tokens: drop the oldest exchanges, and cut the middle out of
    a longer `text`. The cache of what followed dropped text is reused.
    With None, a prompt that does not fit the context is an error."""

    def __post_init__(self) -> None:
        checks.integer("max_tokens", self.max_tokens, 0)
        checks.number("temperature", self.temperature, 0, 10)
        checks.number("repeat_penalty", self.repeat_penalty, 0.1, 10)
        checks.text("session", self.session)
        if self.seed is not None:
            checks.integer("seed", self.seed, 0, 2**32 - 2)
        if self.grammar is not None:
            checks.text("grammar", self.grammar, empty=False)
        if self.history_tokens is not None:
            checks.integer("history_tokens", self.history_tokens, 32)


@dataclass(frozen=True, kw_only=True)
class TtsOptions:
    speed: float = 1.0
    speaker: int | None = None
    """Which of a voice's speakers, if it has several."""
    variation: float = 1.0
    """How much the delivery differs from one time to the next. 0 always gives the same sound."""
    pieces: bool = True
    """Whether each sentence is reported as PENDING, before DONE gives the whole."""

    def __post_init__(self) -> None:
        checks.number("speed", self.speed, 0.25, 4)
        checks.number("variation", self.variation, 0, 2)
        if self.speaker is not None:
            checks.integer("speaker", self.speaker, 0)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions:
    """There is nothing to set."""
