"""One pass of Whisper over one phrase.

Whisper's encoder is trained on 30 s windows, and for a spoken line nearly all of that is padding. A short
window is ten times faster, but its decoder has learnt to stop by looking at the padding, and without any
it repeats itself. So only the start of the window is encoded, and the rest is filled in from an encoding
of silence that is made once. A doubtful result is done again in full.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import ctranslate2
import numpy as np
import numpy.typing as npt
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens

from engine_plugin.backends.whisper import hints
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE, Samples
from engine_plugin.core.errors import GpuError, ModelError, unreadable
from engine_plugin.core.options import AsrOptions
from engine_plugin.gpu.placement import Card

WINDOW_S = 30

_SAMPLES_PER_POSITION = 320
_TOKENS_PER_S = 15  # More than anyone speaks in any language, so reaching it means a loop.
_MAX_LENGTH = 448
_DOUBTFUL_LOG_PROBABILITY = -0.5
# The two limits that Whisper's authors use.
_LOOP_COMPRESSION = 2.4
_NO_SPEECH_PROBABILITY, _NO_SPEECH_LOG_PROBABILITY = 0.6, -1.0

Encoding = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Guess:
    text: str
    doubtful: bool


class Recogniser:
    def __init__(self, path: Path, threads: int, silence: Encoding | None = None, card: Card | None = None) -> None:
        check_folder(path)
        device, index = (card.kind, card.index) if card else ("cpu", 0)
        try:
            # Cards older than 2017 have no fast 16-bit arithmetic, and some of the newest lack int8.
            offered = ctranslate2.get_supported_compute_types(device, index)
            precision = next(one for one in ("float16" if card else "int8", "int8", "float32") if one in offered)
            self._whisper = WhisperModel(str(path), device, index, precision, cpu_threads=threads)
            self.silence: Encoding = self._encode(np.zeros(0, np.float32), WINDOW_S) if silence is None else silence
        except Exception as error:  # The tokenizer library raises nothing more specific.
            if card:
                raise GpuError(f"CTranslate2 could not run {path} on {card.name} ({error}).") from None
            raise ModelError(
                f"The folder {path} is damaged or is not a CTranslate2 Whisper model ({error}). Download it again."
            ) from None

    def check(self, options: AsrOptions) -> None:
        if options.language is not None:
            checks.choice("language", options.language, self._whisper.supported_languages)

    def encode(self, samples: Samples, padding_s: float) -> Encoding:
        start = self._encode(samples, min(WINDOW_S, len(samples) / SPEECH_RATE + padding_s))
        return np.concatenate([start, self.silence[:, start.shape[1] :]], axis=1)

    def decode(self, encoding: Encoding, seconds: float, options: AsrOptions) -> Guess:
        plain = self._decode(encoding, seconds, options, "")
        if hotwords := options.hotwords and hints.nearly_said(plain.text, options.hotwords):
            hinted = self._decode(encoding, seconds, options, hotwords)
            return hinted if hints.respelt(plain.text, hinted.text) else plain
        return plain

    def _decode(self, encoding: Encoding, seconds: float, options: AsrOptions, hotwords: str) -> Guess:
        whisper, encoded = self._whisper, ctranslate2.StorageView.from_array(encoding)
        multilingual, language = whisper.model.is_multilingual, options.language
        if language is None and multilingual:
            language = whisper.model.detect_language(encoded)[0][0][0].strip("<|>")
        tokenizer = Tokenizer(whisper.hf_tokenizer, multilingual, "transcribe", language)
        prompt = whisper.get_prompt(tokenizer, [], without_timestamps=True, hotwords=hotwords)
        limit = min(_MAX_LENGTH // 2, int(seconds * _TOKENS_PER_S) + 10)
        (result,) = whisper.model.generate(
            encoded,
            [prompt],
            beam_size=options.beam_size,
            # CTranslate2 writes at most half of max_length, and counts the prompt toward all of it.
            max_length=min(_MAX_LENGTH, max(2 * limit, limit + len(prompt))),
            return_scores=True,
            return_no_speech_prob=True,
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
        )
        tokens = result.sequences_ids[0]
        score = result.scores[0] * len(tokens) / (len(tokens) + 1)  # Per token, with the end token counted.
        text = tokenizer.decode(tokens).replace("\ufffd", "").strip()
        looped = len(tokens) >= limit or len(text.encode()) > _LOOP_COMPRESSION * len(zlib.compress(text.encode()))
        # Without the end token here: what Whisper makes of noise is a single word, whose score it would halve.
        silent = result.no_speech_prob > _NO_SPEECH_PROBABILITY and result.scores[0] < _NO_SPEECH_LOG_PROBABILITY
        if silent or not any(map(str.isalnum, text)):
            return Guess("", doubtful=True)
        return Guess(text, looped or score < _DOUBTFUL_LOG_PROBABILITY)

    def _encode(self, samples: Samples, seconds: float) -> Encoding:
        size = int(seconds * SPEECH_RATE) // _SAMPLES_PER_POSITION * _SAMPLES_PER_POSITION
        features = self._whisper.feature_extractor(np.pad(samples, (0, size - len(samples))))
        batch = ctranslate2.StorageView.from_array(np.ascontiguousarray(features[None, :, :-1]))
        # On the host and in 32 bits, an encoding can be joined to silence and decoded on either device.
        return np.array(self._whisper.model.encode(batch, to_cpu=True).to(ctranslate2.DataType.float32))


def check_folder(path: Path) -> None:
    if path.is_file():
        raise ModelError(f"{path} is a file. A Whisper model is a CTranslate2 folder, which holds model.bin.")
    try:
        names = {file.name for file in path.iterdir()}
    except OSError as error:
        raise ModelError(unreadable("model folder", path, error)) from None
    # Without its tokenizer faster-whisper would go to the network for another model's.
    if missing := {"model.bin", "tokenizer.json"} - names:
        raise ModelError(
            f"The folder {path} is not a whole CTranslate2 Whisper model: it has no {' or '.join(sorted(missing))}."
        )
