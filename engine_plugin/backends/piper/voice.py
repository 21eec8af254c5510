"""A loaded Piper voice. This is the only module that imports Piper, which is GPL-3 and optional."""

import json
import re
from pathlib import Path

import numpy as np

from engine_plugin.backends import onnx as sessions
from engine_plugin.core.audio import Samples
from engine_plugin.core.errors import InputError, ModelError, unreadable
from engine_plugin.core.options import TtsOptions

try:
    import onnx
    from piper import PiperConfig, PiperVoice, SynthesisConfig
except ImportError as missing:
    raise ModelError(
        f'Voices need the voice extra ({missing}). Run pip install ".[voice]" in engine-plugin\'s folder.'
    ) from None

Timed = list[tuple[str, float]]
"""Phonemes, and the seconds that each lasts."""

_LOUDNESS = 0.09  # The root mean square that every voice is brought to.


class VoiceModel:
    def __init__(self, path: Path, threads: int) -> None:
        settings = path.with_name(path.name + ".json")
        try:
            network = path.read_bytes()
            config = PiperConfig.from_dict(json.loads(settings.read_bytes()))
        except OSError as error:
            raise ModelError(unreadable("voice file", error.filename, error)) from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{settings} is not a Piper voice's settings ({error!r}). Download it again.") from None
        self._piper = PiperVoice(sessions.session(_with_durations(network, path), threads, path), config)
        self._config, self.rate, self._gain = config, config.sample_rate, 1.0
        # One gain for the voice, as levelling each clause by itself makes the loudness jump.
        samples, _ = self.speak(self.phonemes("1, 2, 3, 4.")[0], TtsOptions(variation=0))
        self._gain = _LOUDNESS / max(1e-3, float(samples.std()))

    def phonemes(self, text: str) -> list[list[str]]:
        """By sentence. Piper would read [[this]] as phonemes, and espeak stops at a NUL."""
        sentences = self._piper.phonemize(re.sub(r"[\[\]\0*]", " ", text))
        known = [[symbol for symbol in sentence if symbol in self._config.phoneme_id_map] for sentence in sentences]
        return [sentence for sentence in known if any(map(str.isalnum, sentence))]

    def speak(self, phonemes: list[str], options: TtsOptions) -> tuple[Samples, Timed]:
        config = self._config
        if (options.speaker or 0) >= config.num_speakers:
            raise InputError(f"This voice has no speaker {options.speaker}. Its last is {config.num_speakers - 1}.")
        settings = SynthesisConfig(
            speaker_id=options.speaker,
            length_scale=config.length_scale / options.speed,
            noise_scale=config.noise_scale * options.variation,
            noise_w_scale=config.noise_w_scale * options.variation,
        )
        ids = self._piper.phonemes_to_ids(phonemes)
        samples, lengths = self._piper.phoneme_ids_to_audio(ids, settings, include_alignments=True)
        assert lengths is not None
        # A pad lies between every two symbols, and is the glide from one to the next, so each gets half.
        symbols = ["^", *phonemes, "$"]
        edges = np.concatenate([[0], np.cumsum(lengths)]) / self.rate
        cuts = np.interp(np.linspace(-0.5, len(ids) + 0.5, len(symbols) + 1), np.arange(len(edges)), edges)
        return np.clip(samples * self._gain, -1, 1), list(zip(symbols, np.diff(cuts).tolist(), strict=True))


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
