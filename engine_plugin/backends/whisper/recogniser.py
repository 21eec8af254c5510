"""One pass of Whisper over one phrase.

Whisper's encoder is trained on 30 s windows, and for a spoken line nearly all of that is padding. A short
window is ten times faster, but its decoder has learnt to stop by looking at the padding, and without any
it repeats itself. So only the start of the window is encoded, and the rest is filled in from an encoding
of silence that is made once. A doubtful result is done again with more padding.
"""

import dataclasses
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import numpy.typing as npt
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens, merge_punctuations

from engine_plugin.audio.signal.phrases import FRAME_S, Phrase
from engine_plugin.backends.transcription import PhraseText
from engine_plugin.backends.whisper import hints
from engine_plugin.core import checks
from engine_plugin.core.audio import SPEECH_RATE, Samples
from engine_plugin.core.clip import HeardWord
from engine_plugin.core.errors import GpuError, InputError, ModelError, unreadable
from engine_plugin.core.options import AsrOptions
from engine_plugin.gpu.placement import GpuDevice

WINDOW_S = 30

_SAMPLES_PER_POSITION = 320
# Spread over the rest of the window. Each costs time for every token, and with 160 whisper-tiny loops.
_SILENT_POSITIONS = 640
_TOKENS_PER_S = 15  # More than anyone speaks in any language, so reaching it means a loop.
_MAX_LENGTH = 448
_DOUBTFUL_LOG_PROBABILITY = -0.5
_OPENING_MARKS, _CLOSING_MARKS = "\"'“¿¡([{-", "\"'.。,，!！?？:：”)]}、"  # noqa: RUF001

Encoding = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Hypothesis(PhraseText):
    doubtful: bool
    tokens: list[int]


class Recogniser:
    def __init__(
        self, path: Path, threads: int, silence: Encoding | None = None, card: GpuDevice | None = None
    ) -> None:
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
        if options.translate and not self._whisper.model.is_multilingual:
            raise InputError("This Whisper model knows only English, so it cannot translate. Use a multilingual one.")

    def encode(self, samples: Samples, padding_s: float) -> Encoding:
        start = self._encode(samples, min(WINDOW_S, len(samples) / SPEECH_RATE + padding_s))
        rest = self.silence.shape[1] - start.shape[1]
        kept = np.linspace(-1, -rest, min(rest, _SILENT_POSITIONS), dtype=int)[::-1]
        return np.concatenate([start, self.silence.take(kept, axis=1)], axis=1)

    def decode(self, encoding: Encoding, seconds: float, options: AsrOptions) -> Hypothesis:
        plain = self._decode(encoding, seconds, options, "")
        if hotwords := options.hotwords and hints.nearly_said(plain.text, options.hotwords):
            hinted = self._decode(encoding, seconds, options, hotwords)
            tokenizer = self._tokenizer(plain.language, options)
            text = hints.respelt(plain.text, hinted.text, hotwords, lambda word: len(tokenizer.encode(f" {word}")) == 1)
            if text != plain.text:
                return dataclasses.replace(hinted, text=text, tokens=tokenizer.encode(f" {text}"))
        return plain

    def _decode(self, encoding: Encoding, seconds: float, options: AsrOptions, hotwords: str) -> Hypothesis:
        whisper, encoded = self._whisper, ctranslate2.StorageView.from_array(encoding)
        language = options.language or "en"
        if options.language is None and whisper.model.is_multilingual:
            language = whisper.model.detect_language(encoded)[0][0][0].strip("<|>")
        tokenizer = self._tokenizer(language, options)
        before = "".join(f" {text.strip()}" for text in (options.prompt, hotwords) if text.strip())
        prompt = whisper.get_prompt(tokenizer, tokenizer.encode(before) if before else [], without_timestamps=True)
        limit = min(_MAX_LENGTH // 2, int(seconds * _TOKENS_PER_S) + 10)
        (result,) = whisper.model.generate(
            encoded,
            [prompt],
            beam_size=options.beam_size,
            num_hypotheses=options.best_of,
            sampling_topk=0 if options.temperature else 1,
            sampling_temperature=options.temperature or 1,
            # CTranslate2 writes at most half of max_length, and counts the prompt toward all of it.
            max_length=min(_MAX_LENGTH, max(2 * limit, limit + len(prompt))),
            return_scores=True,
            return_no_speech_prob=True,
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
        )
        best, tokens = max(zip(result.scores, result.sequences_ids, strict=True))
        score = best * len(tokens) / (len(tokens) + 1)  # Per token, with the end token counted.
        text = tokenizer.decode(tokens).replace("\ufffd", "").strip()
        compression = len(text.encode()) / len(zlib.compress(text.encode()))
        looped = len(tokens) >= limit or compression > options.compression_threshold
        # Without the end token here: what Whisper makes of noise is a single word, whose score it would halve.
        silent = result.no_speech_prob > options.no_speech_threshold and best < options.log_prob_threshold
        if silent or not any(map(str.isalnum, text)):
            return Hypothesis("", language, (), True, [])
        return Hypothesis(text, language, (), looped or score < _DOUBTFUL_LOG_PROBABILITY, tokens)

    def align(
        self, encoding: Encoding, phrase: Phrase, guess: Hypothesis, options: AsrOptions
    ) -> tuple[HeardWord, ...]:
        """When each word was said, from where the decoder looked while it wrote it."""
        encoded = ctranslate2.StorageView.from_array(encoding)
        frames, offset_s = int(phrase.seconds * self._whisper.frames_per_second), phrase.start * FRAME_S
        tokenizer = self._tokenizer(guess.language, options)
        tokens = [token for token in guess.tokens if token < tokenizer.eot]
        (words,) = self._whisper.find_alignment(tokenizer, [tokens], encoded, frames)
        merge_punctuations(words, _OPENING_MARKS, _CLOSING_MARKS)
        return tuple(
            HeardWord(
                word["word"],
                round(offset_s + float(word["start"]), 3),
                round(offset_s + float(word["end"]), 3),
                float(word["probability"]),
            )
            for word in words
            if word["word"]
        )

    def _tokenizer(self, language: str, options: AsrOptions) -> Any:
        task = "translate" if options.translate else "transcribe"
        return Tokenizer(self._whisper.hf_tokenizer, self._whisper.model.is_multilingual, task, language)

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
