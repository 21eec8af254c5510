"""The words and patterns of one language, from phrasebooks/CODE.toml."""

import functools
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from engine_plugin.core import checks
from engine_plugin.language import person, scorer
from engine_plugin.language.thesaurus import Thesaurus

WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+(?:['’]\w+)*")  # noqa: RUF001
_NEVER = "(?!)"
# fmt: off
LANGUAGES = {
    "ar": "Arabic", "bg": "Bulgarian", "ca": "Catalan", "cs": "Czech", "cy": "Welsh", "da": "Danish", "de": "German",
    "el": "Greek", "en": "English", "es": "Spanish", "et": "Estonian", "fa": "Persian", "fi": "Finnish", "fr": "French",
    "he": "Hebrew", "hi": "Hindi", "hr": "Croatian", "hu": "Hungarian", "id": "Indonesian", "is": "Icelandic",
    "it": "Italian", "ja": "Japanese", "ko": "Korean", "lt": "Lithuanian", "lv": "Latvian", "ms": "Malay",
    "nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "sk": "Slovak", "sl": "Slovenian", "sr": "Serbian", "sv": "Swedish", "sw": "Swahili", "ta": "Tamil", "th": "Thai",
    "tl": "Tagalog", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese", "zh": "Chinese",
}
# fmt: on


class Phrasebook:
    """Whatever a language's file leaves out matches nothing, except that prompts fall back on English."""

    def __init__(self, code: str) -> None:
        import Stemmer  # With text_to_num it takes longer to import than Engine() may.
        import text_to_num

        data, english = _read("phrasebooks", code), _read("phrasebooks", "en")
        self.code = code
        self.complete = bool(data.get("answers"))
        """Whether it can tell what a fact does not answer, and a command from a remark."""
        self._patterns = {
            name: re.compile(rf"\b(?:{data.get('patterns', {}).get(name, _NEVER)})(?!\w)")
            for name in english["patterns"]
        }
        self.answers = [
            (re.compile(rf"\b(?:{asks})\b"), re.compile(rf"\b(?:{holds.format(number=r'[0-9]+', name='NAME')})"))
            for asks, holds in data.get("answers", {}).items()
        ]
        words, verbs = data.get("words", {}), data.get("verbs", {})
        self.plain, self.joiners, self.introducers, self.determiners = (
            frozenset(words.get(name, "").split()) for name in ("plain", "joiners", "introducers", "determiners")
        )
        self.objects, self.measures = (frozenset(words.get(name, "").split()) for name in ("objects", "measures"))
        self.thesaurus = Thesaurus(_read("thesauri", code))
        stem = Stemmer.Stemmer(data["stemmer"], 0).stemWord if data else str
        self.stem = functools.lru_cache(maxsize=8192)(stem)
        self.light_verbs = frozenset(verbs.get("light", "").split())
        self.verbs = self.light_verbs.union(verbs.get("other", "").split())
        self.opposites = [tuple(pair.split()) for pair in verbs.get("opposites", ())]
        self.lines: dict[str, Any] = data.get("lines", {})
        self.prompt: dict[str, Any] = english["prompt"] | {"examples": []} | data.get("prompt", {})
        if not data:
            self.prompt["system"] += f" Always answer in {LANGUAGES[code]}."
        self._numbers: dict[str, str] = data.get("numbers", {})
        self._digits = functools.partial(text_to_num.alpha2digit, lang=code, threshold=0) if data else str
        self.with_digits = functools.lru_cache(maxsize=256)(self._with_digits)
        self.normal = functools.lru_cache(maxsize=1024)(self._normal)
        self._contractions = [
            (re.compile(rf"\b{short}\b"), full) for short, full in data.get("contractions", {}).items()
        ]
        for name in scorer.NAMES:  # Now, so that no file is read during a turn.
            scorer.scorer(name)
        person.warm_up()

    def pattern(self, name: str) -> re.Pattern[str]:
        return self._patterns[name]

    def has(self, name: str, text: str) -> bool:
        return bool(self._patterns[name].search(text))

    def _normal(self, text: str) -> str:
        """Lower case, with contractions spelt out, and no punctuation."""
        text = unicodedata.normalize("NFC", text).lower().replace("’", "'").strip()  # noqa: RUF001
        for short, full in self._contractions:
            text = short.sub(full, text)
        return " ".join(words(text))

    def split(self, normal: str) -> list[str]:
        starts = [0]
        for found in self._patterns["boundary"].finditer(normal):
            if not self.has("unfinished", normal[starts[-1] : found.start()].rstrip()):
                starts.append(found.start())
        return [normal[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]

    def _with_digits(self, normal: str) -> str:
        for spelt, digits in self._numbers.items():
            normal = normal.replace(spelt, digits)
        return str(self._digits(normal))

    def to_speaker(self, fact: str, name: str, *, only_name: bool = False) -> str:
        return person.to_speaker(fact, name, only_name=only_name) if self.code == "en" else fact

    def to_listener(self, said: str) -> str:
        while filler := self._patterns["filler"].match(said.lower()):
            said = said[filler.end() :].lstrip(" ,.!")
        return person.to_listener(said) if self.code == "en" else said

    def content(self, normal: str) -> list[str]:
        """The words that carry meaning."""
        return [word for word in normal.split() if word not in self.plain]


def words(text: str) -> list[str]:
    return WORD.findall(text)


@functools.cache
def phrasebook(code: str) -> Phrasebook:
    return Phrasebook(checks.choice("language", code, LANGUAGES))


@functools.cache
def _read(folder: str, code: str) -> dict[str, Any]:
    file = Path(__file__).parent / folder / f"{code}.toml"
    return tomllib.loads(file.read_text("utf-8")) if file.exists() else {}
