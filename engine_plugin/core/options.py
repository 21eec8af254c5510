"""Options for one job, and settings for loading a model. All are checked when they are made."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from engine_plugin.core import checks
from engine_plugin.core.checks import AnyText, OptionalText, Switch, integer, number
from engine_plugin.core.errors import InputError

KvType = Literal["f16", "q8_0", "q4_0"]
_PathLike = str | os.PathLike[str]


def _path(name: str, value: object) -> Path:
    return Path(checks.name_or_path(name, value)).absolute()


def _stops(name: str, value: object) -> tuple[str, ...]:
    if "" in (stops := checks.texts(name, value)):
        raise InputError("stop holds an empty string, which would end every reply at once. Leave it out.")
    return tuple(stops)


def _tool_choice(name: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"{name} must be 'auto', 'none', 'required' or a tool's name, not {checks.shown(value)}.")
    return value


def _adapters(name: str, value: object) -> dict[Path, float]:
    given = value.items() if isinstance(value, Mapping) else [(value, 1.0)]
    return {_path(name, path): number("A lora's scale", scale, -10, 10) for path, scale in given}


@dataclass(frozen=True, kw_only=True)
class AsrOptions:
    """Options for one job of speech recognition. A bad value raises InputError at once."""

    language: OptionalText = "en"
    """The language that is spoken, as a Whisper code. None detects it, which is slower."""
    translate: Switch = False
    """Write English, whatever `language` is spoken."""
    beam_size: Annotated[int, integer, 1, 32] = 1
    """How many transcripts to compare while decoding. More is slower, and a little more accurate."""
    temperature: Annotated[float, number, 0, 2] = 0.0
    """Above 0, words are drawn at random instead of searched for."""
    best_of: Annotated[int, integer, 1, 32] = 1
    """With a temperature: how many transcripts to draw. The likeliest is kept."""
    prompt: AnyText = ""
    """Text to take as said just before, of which the last 223 tokens count. It sets the spelling and style."""
    hotwords: AnyText = ""
    """Names and terms to expect, separated by commas."""
    word_times: Switch = False
    """Also give the output `words`, with the times at which each starts and ends."""
    speech_threshold: Annotated[float, number, 0.01, 1] = 0.5
    """How sure the voice detector must be that speech has begun. Raise it in a noisy room."""
    no_speech_threshold: Annotated[float, number, 0, 1] = 0.6
    """A phrase is dropped if Whisper's chance of no speech is above this, and its score below `log_prob_threshold`."""
    log_prob_threshold: Annotated[float, number, -100, 0] = -1.0
    """The score, as a mean log probability, below which a transcript counts as doubtful."""
    compression_threshold: Annotated[float, number, 0] = 2.4
    """Text that compresses by more than this is taken for a loop, and tried again on the full window."""
    full_window: Switch = False
    """Always pad the sound to 30 s, as Whisper was trained, instead of first trying a shorter and quicker window."""
    partials: Switch = True
    """Whether a stream reports PARTIAL text in the middle of a phrase, as well as at pauses."""

    def __post_init__(self) -> None:
        checks.fields(self)
        if self.temperature and self.beam_size > 1:
            raise InputError("A beam search has no temperature. Set beam_size or temperature, not both.")
        if self.best_of > 1 and not self.temperature:
            raise InputError("At temperature 0, all best_of transcripts are the same. Set a temperature, such as 0.4.")


@dataclass(frozen=True, kw_only=True)
class GptOptions:
    """Options for one reply of a language model, which writes in tokens of about three quarters of a word."""

    max_tokens: Annotated[int, integer, 0] = 256
    """The longest reply. 0 writes nothing and only reads the prompt into the cache, for a job that continues it."""
    temperature: Annotated[float, number, 0, 10] = 0.7
    """How much the wording is left to chance. 0 always takes the likeliest token."""
    top_k: Annotated[int, integer, 0, 2**31 - 1] = 40
    """Choose only among this many of the likeliest tokens. 0 keeps them all."""
    top_p: Annotated[float, number, 0, 1] = 0.95
    """Choose only among the likeliest tokens whose chances add up to this. 1 keeps them all."""
    min_p: Annotated[float, number, 0, 1] = 0.05
    """Leave out tokens with less than this share of the likeliest one's chance. 0 keeps them all."""
    repeat_penalty: Annotated[float, number, 0.1, 10] = 1.0
    """Above 1, tokens that the reply has already used become less likely."""
    frequency_penalty: Annotated[float, number, -10, 10] = 0.0
    """Above 0, a token becomes less likely each time that it is used."""
    presence_penalty: Annotated[float, number, -10, 10] = 0.0
    """Above 0, a token becomes less likely once it has been used at all."""
    penalty_tokens: Annotated[int, integer, 0, 2**20] = 64
    """How far back in the reply the three penalties look."""
    seed: Annotated[int | None, integer, 0, 2**32 - 2] = None
    """Fixes the random choices, so that a reply can be repeated."""
    stop: Annotated[Sequence[str], _stops] = ()
    """The reply ends before the first of these. Held as a tuple; a lone str counts as one."""
    grammar: OptionalText = None
    """A grammar in llama.cpp's GBNF that the reply must match, starting at the rule `root`."""
    json_schema: Annotated[Mapping[str, Any] | None, checks.json_object] = field(default=None, hash=False)
    """A JSON Schema that the reply must match. The model does not see it, so ask for the same in the prompt."""
    tool_choice: Annotated[str, _tool_choice] = "auto"
    """With `tools`: "auto" leaves it to the model, "none" allows no call, "required" demands at least one, and a
    tool's name demands one call to that tool."""
    tokens_per_s: Annotated[float | None, number, 0.1] = None
    """The most tokens to write in a second. Other jobs run in between."""
    session: AnyText = ""
    """Jobs with the same session share a cache, so the model reads only what is new in each prompt."""
    load_session: Annotated[_PathLike | None, _path] = None
    """A file to fill the session's cache from, before the job."""
    save_session: Annotated[_PathLike | None, _path] = None
    """A file to write the session's cache to, after the job."""
    history_tokens: Annotated[int | None, integer, 32] = None
    """Fit `history` and `text` into this many tokens: drop the oldest exchanges, and cut the middle out of
    a longer `text`. With None, a prompt that is too long for the model is an error."""

    def __post_init__(self) -> None:
        checks.fields(self)
        if self.json_schema is not None and self.grammar is not None:
            raise InputError("A reply can follow a grammar or a json_schema, not both. Leave one out.")


@dataclass(frozen=True, kw_only=True)
class GptSettings:
    """How a language model is loaded. What is None is taken from the model's card, or has its default."""

    context_tokens: Annotated[int | None, integer, 128, 2**20] = None
    """The room for a prompt and its reply: 4,096 by default, and never more than the model was trained for."""
    kv_type: Annotated[KvType | None, checks.choice, get_args(KvType)] = None
    """How the cache of what the model has read is stored. "q8_0" takes 53% of the default "f16", and "q4_0" 28%."""
    lora: Annotated[_PathLike | Mapping[Any, float] | None, _adapters] = field(default=None, hash=False)
    """The path of a fine-tuning adapter in GGUF, or `{path: strength}` for several. Held as a dict."""
    template: OptionalText = None
    """A Jinja chat template to use in place of the model's."""
    fallback_template: OptionalText = None
    """A chat template to use only if the model has none."""

    def __post_init__(self) -> None:
        checks.fields(self)


@dataclass(frozen=True, kw_only=True)
class TtsOptions:
    """Options for one job of speech synthesis. A bad value raises InputError at once."""

    speed: Annotated[float, number, 0.25, 4] = 1.0
    """From 0.25 to 4, where 1 is the voice's own pace."""
    speaker: Annotated[int | None, integer, 0] = None
    """Which of a voice's speakers, if it has several."""
    variation: Annotated[float, number, 0, 2] = 1.0
    """How much the delivery differs from one time to the next. 0 always gives the same sound."""
    pieces: Switch = True
    """Whether each sentence is reported as PENDING, before DONE gives the whole."""

    def __post_init__(self) -> None:
        checks.fields(self)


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
