"""Phonemes for languages other than English. This is the only module that imports Piper, which is GPL-3."""

import os
import re
from pathlib import Path
from typing import Any

from piper import PiperConfig, PiperVoice
from piper.phonemize_espeak import ESPEAK_DATA_DIR


class EspeakPhonemiser:
    def __init__(self, settings: dict[str, Any]) -> None:
        os.chdir(ESPEAK_DATA_DIR.parent)  # On Windows eSpeak can open only paths that are ASCII.
        self._piper = PiperVoice(None, PiperConfig.from_dict(settings), Path(ESPEAK_DATA_DIR.name))

    def __call__(self, text: str) -> list[str]:
        """Piper would read [[this]] as phonemes, and eSpeak would name an emoji and stop at a NUL."""
        sentences = self._piper.phonemize(re.sub("[][\0*\u2600-\u27bf\ufe0f\u200d\U0001f000-\U0001faff]", " ", text))
        return [symbol for sentence in sentences for symbol in (" ", *sentence)][1:]
