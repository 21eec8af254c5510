"""Options for one job, and settings for loading a model. All are checked when they are made."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError

KvType = Literal["f16", "q8_0", "q4_0"]
_PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class AsrOptions:
    language: str | None = "en"
    """A Whisper language code. None detects the language, which is slower."""
    translate: bool = False
    """Write English, whatever `language` is spoken."""
    beam_size: int = 1
    """1 is a greedy search."""
    temperature: float = 0.0
    """Above 0, tokens are drawn at random instead of searched for."""
    best_of: int = 1
    """With a temperature: how many transcripts to draw. The likeliest is kept."""
    prompt: str = ""
    """Text to take as said just before. It sets the spelling and style."""
    hotwords: str = ""
    """Names and terms to expect."""
    word_times: bool = False
    speech_threshold: float = 0.5
    """How sure the voice detector must be that speech has begun."""
    no_speech_threshold: float = 0.6
    """A phrase is dropped if Whisper's chance of no speech is above this, and its score below `log_prob_threshold`."""
    log_prob_threshold: float = -1.0
    compression_threshold: float = 2.4
    """Text that compresses by more than this is taken for a loop, and tried again on the full window."""
    full_window: bool = False
    """Always run the encoder on 30 s, as Whisper was trained, instead of trying a short window first."""
    partials: bool = True
    """Whether a stream reports PARTIAL text in the middle of a phrase, as well as at pauses."""

    def __post_init__(self) -> None:
        if self.language is not None:
            checks.text("language", self.language, empty=False)
        _switches(self, "translate", "word_times", "full_window", "partials")
        checks.integer("beam_size", self.beam_size, 1, 32)
        checks.number("temperature", self.temperature, 0, 2)
        checks.integer("best_of", self.best_of, 1, 32)
        _store(self, prompt=checks.text("prompt", self.prompt), hotwords=checks.text("hotwords", self.hotwords))
        checks.number("speech_threshold", self.speech_threshold, 0.01, 1)
        checks.number("no_speech_threshold", self.no_speech_threshold, 0, 1)
        checks.number("log_prob_threshold", self.log_prob_threshold, -100, 0)
        checks.number("compression_threshold", self.compression_threshold, 0)
        if self.temperature and self.beam_size > 1:
            raise InputError("A beam search has no temperature. Set beam_size or temperature, not both.")
        if self.best_of > 1 and not self.temperature:
            raise InputError("At temperature 0, all best_of transcripts are the same. Set a temperature, such as 0.4.")


@dataclass(frozen=True, kw_only=True)
class GptOptions:
    max_tokens: int = 256
    """0 writes nothing and only puts the prompt in the KV cache, ready for a job that continues it."""
    temperature: float = 0.7
    """0 always takes the likeliest token."""
    top_k: int = 40
    """0 keeps every token."""
    top_p: float = 0.95
    min_p: float = 0.05
    repeat_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    penalty_tokens: int = 64
    """How far back in the reply the three penalties look."""
    seed: int | None = None
    stop: Sequence[str] = ()
    """The reply ends before the first of these. Held as a tuple; a lone str counts as one."""
    grammar: str | None = None
    """GBNF that the reply must match, starting at the rule `root`."""
    json_schema: Mapping[str, Any] | None = dataclasses.field(default=None, hash=False)
    """A JSON Schema that the reply must match. Held as a copy."""
    tool_choice: str = "auto"
    """With `tools`: "auto" leaves it to the model, "none" allows no call, "required" demands at least one, and a
    tool's name demands one call to that tool."""
    tokens_per_s: float | None = None
    """The most tokens to write in a second. Other jobs run in between."""
    session: str = ""
    """Jobs with the same session share a KV cache."""
    load_session: _PathLike | None = None
    """A file to fill the session's KV cache from, before the job."""
    save_session: _PathLike | None = None
    """A file to write the session's KV cache to, after the job."""
    history_tokens: int | None = None
    """Fit `history` and `text` into this many tokens: drop the oldest exchanges, and cut the middle out of
    a longer `text`. The cache of what followed dropped text is reused.
    With None, a prompt that does not fit the context is an error."""

    def __post_init__(self) -> None:
        checks.integer("max_tokens", self.max_tokens, 0)
        checks.number("temperature", self.temperature, 0, 10)
        checks.integer("top_k", self.top_k, 0, 2**31 - 1)
        checks.number("top_p", self.top_p, 0, 1)
        checks.number("min_p", self.min_p, 0, 1)
        checks.number("repeat_penalty", self.repeat_penalty, 0.1, 10)
        checks.number("frequency_penalty", self.frequency_penalty, -10, 10)
        checks.number("presence_penalty", self.presence_penalty, -10, 10)
        checks.integer("penalty_tokens", self.penalty_tokens, 0, 2**20)
        checks.text("session", self.session)
        _store(self, stop=tuple(checks.texts("stop", self.stop)))
        if "" in self.stop:
            raise InputError("stop holds an empty string, which would end every reply at once. Leave it out.")
        if self.seed is not None:
            checks.integer("seed", self.seed, 0, 2**32 - 2)
        if self.grammar is not None:
            _store(self, grammar=checks.text("grammar", self.grammar, empty=False))
        if self.json_schema is not None:
            _store(self, json_schema=checks.json_object("json_schema", self.json_schema))
            if self.grammar is not None:
                raise InputError("A reply can follow a grammar or a json_schema, not both. Leave one out.")
        if not isinstance(self.tool_choice, str) or not self.tool_choice:
            given = checks.shown(self.tool_choice)
            raise InputError(f"tool_choice must be 'auto', 'none', 'required' or a tool's name, not {given}.")
        if self.tokens_per_s is not None:
            checks.number("tokens_per_s", self.tokens_per_s, 0.1)
        for name in ("load_session", "save_session"):
            if (path := getattr(self, name)) is not None:
                _store(self, **{name: _absolute(name, path)})
        if self.history_tokens is not None:
            checks.integer("history_tokens", self.history_tokens, 32)


@dataclass(frozen=True, kw_only=True)
class GptSettings:
    """How a language model is loaded. What is None is taken from the model's card, or has its default."""

    context_tokens: int | None = None
    """4,096 by default, and never more than the model was trained for."""
    kv_type: KvType | None = None
    """How the KV cache is stored, "f16" by default."""
    lora: _PathLike | Mapping[Any, float] | None = dataclasses.field(default=None, hash=False)
    """A GGUF adapter, or several with the strength of each. Held as a dict."""
    template: str | None = None
    """A Jinja chat template to use in place of the model's."""
    fallback_template: str | None = None
    """One to use only if the model has none."""

    def __post_init__(self) -> None:
        if self.context_tokens is not None:
            checks.integer("context_tokens", self.context_tokens, 128, 2**20)
        if self.kv_type is not None:
            checks.choice("kv_type", self.kv_type, get_args(KvType))
        if self.lora is not None:
            given = self.lora.items() if isinstance(self.lora, Mapping) else [(self.lora, 1.0)]
            scales = {_absolute("lora", path): checks.number("A lora's scale", scale, -10, 10) for path, scale in given}
            _store(self, lora=scales)
        for name in ("template", "fallback_template"):
            if (template := getattr(self, name)) is not None:
                checks.text(name, template, empty=False)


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
        _switches(self, "pieces")
        if self.speaker is not None:
            checks.integer("speaker", self.speaker, 0)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions:
    """There is nothing to set."""


def lora_adapters(settings: GptSettings) -> dict[Path, float]:
    return dict(settings.lora) if isinstance(settings.lora, Mapping) else {}


def given_settings(settings: GptSettings) -> dict[str, Any]:
    return {name: value for name, value in vars(settings).items() if value is not None}


def check_settings(feature: str, settings: object) -> GptSettings | None:
    if settings is None or (feature == "gpt" and isinstance(settings, GptSettings)):
        return settings
    if feature != "gpt":
        raise InputError(f"A {feature} model takes no settings. Give options to each job instead.")
    raise InputError(f"settings must be GptSettings(...), not {type(settings).__name__}.")


def _store(options: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(options, name, value)


def _switches(options: object, *names: str) -> None:
    for name in names:
        checks.switch(name, getattr(options, name))


def _absolute(name: str, path: object) -> Path:
    return Path(checks.name_or_path(name, path)).absolute()
