"""The signature of each kind of instance. The game knows these without loading a backend."""

from dataclasses import dataclass

import numpy as np

from engine_plugin.core.audio import Audio
from engine_plugin.core.clip import HeardWord, Viseme, Word
from engine_plugin.core.options import AsrOptions, EmbedOptions, GptOptions, TtsOptions
from engine_plugin.core.slots import HISTORY, Slot
from engine_plugin.core.tools import Tool, ToolCall


@dataclass(frozen=True)
class Feature:
    name: str
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    options: type
    backend: str
    """The module that a worker imports. It has a `load` function: see `backends.base`."""
    streamed: str | None = None
    """The input that `stream` takes in chunks."""


ASR = Feature(
    "asr",
    inputs=(Slot("audio", Audio),),
    outputs=(
        Slot("text", str),
        Slot("paused", bool, optional=True),
        Slot("speech_end_s", float, optional=True),
        Slot("language", str, optional=True),
        Slot("words", list[HeardWord], optional=True),
    ),
    options=AsrOptions,
    backend="engine_plugin.backends.whisper.backend",
    streamed="audio",
)
GPT = Feature(
    "gpt",
    inputs=(
        Slot("text", str),
        Slot("system", str, optional=True),
        Slot("examples", list, optional=True),
        HISTORY,
        Slot("assistant", str, optional=True),
        Slot("tools", list[Tool], optional=True),
    ),
    outputs=(
        Slot("text", str),
        Slot("tokens", int, optional=True),
        Slot("prompt_tokens", int, optional=True),
        Slot("cached_tokens", int, optional=True),
        Slot("dropped", int, optional=True),
        Slot("finish_reason", str, optional=True),
        Slot("tool_calls", list[ToolCall], optional=True),
    ),
    options=GptOptions,
    backend="engine_plugin.backends.llama.backend",
)
TTS = Feature(
    "tts",
    inputs=(Slot("text", str),),
    outputs=(Slot("audio", Audio), Slot("words", list[Word]), Slot("visemes", list[Viseme]), Slot("mouth", np.ndarray)),
    options=TtsOptions,
    backend="engine_plugin.backends.piper.backend",
)
EMBED = Feature(
    "embed",
    inputs=(Slot("texts", list[str]), Slot("queries", list[str], optional=True)),
    outputs=(
        Slot("vectors", np.ndarray, optional=True),
        Slot("scores", np.ndarray, optional=True),
        Slot("tokens", int, optional=True),
    ),
    options=EmbedOptions,
    backend="engine_plugin.backends.embed",
)
FEATURES = {feature.name: feature for feature in (ASR, GPT, TTS, EMBED)}
