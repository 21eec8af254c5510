"""What differs between languages: the prompts, and how numbers and claims are worded. From the files beside this one.

No file says what a player's line means. That is for the language model.
"""

import functools
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine_plugin.core import checks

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
_NEVER = "(?!)"
_DIGITS = re.compile(r"\d++(?:,\d{3}(?!\d))*+(?:\.\d++)?")
_LETTERS = re.compile(r"[^\W\d_]+")
_ORDINAL = re.compile(r"\b[12](?:st|nd)\b")


class Language:
    """A language with no file of its own gets the English prompts, and the instruction to answer in it."""

    def __init__(self, code: str) -> None:
        import Stemmer  # With text_to_num it takes longer to import than Engine() may.
        import text_to_num

        own, english = _read(code), _read("en")
        self.code = code
        self.prompt: dict[str, Any] = english["prompt"] | {"examples": []} | own.get("prompt", {})
        if not own:
            self.prompt["system"] += f" Always answer in {LANGUAGES[code]}."
        self.articles = frozenset(own.get("articles", "").split())
        """Words that show a thing to be just one."""
        self.capitals_are_names: bool = own.get("capitals_are_names", False)

        def pattern(name: str) -> re.Pattern[str]:
            return re.compile(own.get(name, _NEVER), re.IGNORECASE | re.VERBOSE)

        self.claim, self.promise, self.denial = pattern("claim"), pattern("promise"), pattern("denial")
        """How a reply says that something is done, will be done, and will not be."""
        self.consent, self.machine = pattern("consent"), pattern("machine")
        """How a reply begins by granting a request, and how a model speaks of itself."""
        self.admission, self.negation, self.own_deed = pattern("admission"), pattern("negation"), pattern("own_deed")
        """How a reply begins by owning up, how it denies, and how it says "I did so", with the group "verb"."""
        self.hum, self.nod = re.compile(english["hum"], re.VERBOSE), pattern("nod")
        """The sounds, and the words, of a player who only shows that they are listening."""
        self.clause_end = re.compile(rf"(?<=[^\W\d]),|(?<=\w)(?= (?:{own.get('joints', _NEVER)}) )")
        self.dangling = pattern("dangling")
        """How a line ends if its sentence cannot."""
        self._small_words = frozenset(own.get("small_words", "").split())
        self.role = pattern("role") if own else re.compile(r"[^.,;:!?]*")
        """The words at the start of a persona that say what the character is, which anyone can see."""
        self.stem: Callable[[str], str] = Stemmer.Stemmer(own["stemmer"]).stemWord if own else str
        self._digits = functools.partial(text_to_num.alpha2digit, lang=code, threshold=0) if own else str
        self._amounts: dict[str, float] = own.get("amounts", {})
        self._amount = re.compile(rf"(?:\b(\d{{1,9}}) )?\b({'|'.join(self._amounts) or _NEVER})\b")
        self._minus = re.compile(rf"\b(?:{own.get('minus', _NEVER)}) (?=\d)")
        self._percent = re.compile(rf"(?<=\d) ?(?:{own.get('percent', _NEVER)})\b")

    def telling(self, text: str) -> set[str]:
        """The stems of the words that carry its subject."""
        shortest = 3 if self._small_words else 4
        return {
            self.stem(one)
            for one in _LETTERS.findall(text.casefold())
            if len(one) >= shortest and one not in self._small_words
        }

    def with_digits(self, text: str) -> str:
        """In lower case, with "minus five" as "-5" and "two dozen" as "24"."""
        spelt = self._percent.sub("%", self._minus.sub("-", self._spelt(text)))
        return self._amount.sub(lambda found: f"{int(found[1] or 1) * self._amounts[found[2]]:g}", spelt)

    def _spelt(self, text: str) -> str:
        """Outside English, a full stop before three digits parts the thousands."""
        spelt = str(self._digits(text.lower()))
        return spelt if self.code == "en" else re.sub(r"(?<=\d)\.(?=\d{3}(?!\d))", "", spelt)

    def figures(self, text: str) -> set[float]:
        """The numbers that a text states. "One" and "second" are left out, as they are mostly other words."""
        spelt = {_value(digits) for digits in _DIGITS.findall(_ORDINAL.sub("", self._spelt(text)))}
        return spelt - {1} | {1 for digits in _DIGITS.findall(text) if digits == "1"}

    def all_figures(self, text: str) -> set[float]:
        """Every number that a text could be the source of."""
        return {_value(digits) for digits in _DIGITS.findall(self.with_digits(text))} | self.figures(text)


def _value(digits: str) -> float:
    return float(digits.replace(",", ""))


@functools.cache
def language(code: str) -> Language:
    return Language(checks.choice("language", code, LANGUAGES))


@functools.cache
def _read(code: str) -> dict[str, Any]:
    file = Path(__file__).with_name(f"{code}.toml")
    return tomllib.loads(file.read_text("utf-8")) if file.exists() else {}
