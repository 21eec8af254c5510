"""A loaded voice in Piper's format: an ONNX network that turns phonemes into sound, and its settings."""

import functools
import json
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from engine_plugin.backends import onnx as sessions
from engine_plugin.core.audio import Samples
from engine_plugin.core.errors import InputError, ModelError, unreadable
from engine_plugin.core.options import TtsOptions

Timed = list[tuple[str, float]]
"""Phonemes, and the seconds that each lasts."""

_LOUDNESS = 0.09  # The root mean square that every voice is brought to.
_SCALES = {"noise_scale": 0.667, "length_scale": 1.0, "noise_w": 0.8}


class VoiceModel:
    def __init__(self, path: Path, threads: int) -> None:
        file = path.with_name(path.name + ".json")
        try:
            network, settings = path.read_bytes(), json.loads(file.read_bytes())
            self.rate, self._speakers = int(settings["audio"]["sample_rate"]), int(settings["num_speakers"])
            self._scales = np.array([settings.get("inference", {}).get(*one) for one in _SCALES.items()], np.float32)
            self._ids: dict[str, list[int]] = dict(settings["phoneme_id_map"])
            self._pad, self._default_speaker = self._ids["_"], settings.get("default_speaker_id", 0)
            self._phonemise = _phonemiser(settings)
        except OSError as error:
            raise ModelError(unreadable("voice file", error.filename, error)) from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{file} is not a Piper voice's settings ({error!r}). Download it again.") from None
        self._session, self._gain = sessions.session(_with_durations(network, path), threads, path), 1.0
        # One gain for the voice, as levelling each clause by itself makes the loudness jump.
        letters = [symbol for symbol in self._ids if symbol.isalpha()]  # A voice that reads letters may know no digits.
        samples, _ = self.speak(self.phonemes("1, 2, 3, 4.") or letters[:24], TtsOptions(variation=0))
        self._gain = _LOUDNESS / max(1e-3, float(samples.std()))

    def phonemes(self, text: str) -> list[str]:
        known = [symbol for symbol in self._phonemise(text) if symbol in self._ids and symbol not in "^$_"]
        return known if any(map(str.isalnum, known)) else []

    def speak(self, phonemes: list[str], options: TtsOptions) -> tuple[Samples, Timed]:
        if (options.speaker or 0) >= self._speakers:
            raise InputError(f"This voice has no speaker {options.speaker}. Its last is {self._speakers - 1}.")
        symbols = ["^", *phonemes, "$"]
        ids = [number for symbol in symbols for number in (*self._pad, *self._ids[symbol])][len(self._pad) :]
        feeds = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": self._scales * np.array([options.variation, 1 / options.speed, options.variation], np.float32),
        }
        if self._speakers > 1:
            feeds["sid"] = np.array([self._default_speaker if options.speaker is None else options.speaker], np.int64)
        samples, lengths = (output.ravel() for output in self._session.run(None, feeds))
        # A pad lies between every two symbols, and is the glide from one to the next, so each gets half.
        edges = np.concatenate([[0], np.cumsum(lengths)]) * (len(samples) / max(1, lengths.sum()) / self.rate)
        cuts = np.interp(np.linspace(-0.5, len(ids) + 0.5, len(symbols) + 1), np.arange(len(edges)), edges)
        return np.clip(samples * self._gain, -1, 1), list(zip(symbols, np.diff(cuts).tolist(), strict=True))


def _phonemiser(settings: dict[str, Any]) -> Callable[[str], Iterable[str]]:
    kind, language = settings.get("phoneme_type", "espeak"), settings.get("espeak", {}).get("voice", "").lower()
    if kind == "text":
        fold = str if any(map(str.isupper, settings["phoneme_id_map"])) else str.lower
        return lambda text: unicodedata.normalize("NFD", fold(text))
    if kind == "espeak" and language.partition("-")[0] == "en":
        extra, make = "voice", functools.partial(_english, language)
    else:
        extra, make = "espeak", functools.partial(_espeak, settings)
    try:
        return make()
    except ImportError as missing:
        raise ModelError(
            f'This voice needs the {extra} extra ({missing}). Run pip install ".[{extra}]" in engine-plugin\'s folder.'
        ) from None


def _english(language: str) -> Callable[[str], Iterable[str]]:
    from engine_plugin.backends.piper.english import EnglishPhonemiser

    return EnglishPhonemiser(american=language.startswith("en-us"))


def _espeak(settings: dict[str, Any]) -> Callable[[str], Iterable[str]]:
    from engine_plugin.backends.piper.espeak import EspeakPhonemiser

    return EspeakPhonemiser(settings)


def _with_durations(network: bytes, path: Path) -> bytes:
    """Published voices keep their phonemes' lengths inside. The one rounding step yields them."""
    try:
        model = onnx.load_from_string(network)
        (lengths,) = (node.output[0] for node in model.graph.node if node.op_type == "Ceil")
    except Exception as error:  # Protobuf's, or our own on a network of another kind.
        raise ModelError(f"{path} is damaged or is not a Piper voice ({error}). Download it again.") from None
    del model.graph.output[1:]
    model.graph.output.add(name=lengths)
    return bytes(model.SerializeToString())
