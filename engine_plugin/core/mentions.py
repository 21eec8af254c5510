"""Finds the values that a text could be giving: a choice, a number or a run of words. Pure.

None of this says what the player means. It only narrows what a model may choose from, and shows what has a source.
"""

import difflib
import functools
import re
import unicodedata

from engine_plugin.core.languages import Language
from engine_plugin.core.situation import Parameter

_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+(?:['’]\w+)*")  # noqa: RUF001
_NUMBER = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:,\d{3})*(?:[.,]\d+)?|(?<![\w.])\.\d+)")
_MOST_DIGITS = 18
_ALIKE = 0.8
_LONGEST_SPAN = 12
_EDGES = "\"'“”‘’.,;:!?()[]…-"  # noqa: RUF001


def words(text: str) -> list[str]:
    """In lower case, without punctuation."""
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("’", "'"))  # noqa: RUF001


def named(parameter: Parameter, text: str) -> list[str]:
    """The labels that `text` names in full, also in the plural or slightly misspelt. "Chai latte" is not "latte"."""
    heard, found = words(text), []
    initials = {word[0] for word in heard}
    for said, label in (*zip(parameter.labels, parameter.labels, strict=True), *parameter.aliases):
        if said[:1].casefold() in initials or not said[:1].isalnum():
            found += [(label, place) for place in _places(_words_of(said), heard)]
    return list(dict.fromkeys(label for label, place in found if not any(place < other for _, other in found)))


def hinted(parameter: Parameter, text: str) -> list[str]:
    """The labels that `text` names, or that have a word of it: "the steel one" for "steel sword"."""
    heard = [word for word in words(text) if len(word) > 3]
    partly = (
        label for label in parameter.labels if any(alike(own, word) for own in _words_of(label) for word in heard)
    )
    return list(dict.fromkeys([*named(parameter, text), *partly]))


def alike(word: str, heard: str) -> bool:
    if word[0] != heard[0] or not word.isalpha():
        return word == heard
    if heard.startswith(word):
        return len(heard) - len(word) <= (2 if len(word) > 3 else heard.endswith("s"))
    close = len(word) > 4 and abs(len(word) - len(heard)) <= 2
    return close and difflib.SequenceMatcher(None, word, heard).ratio() >= _ALIKE


def numbers(text: str, language: Language) -> list[float]:
    """Those in digits or in words, in order and each once. Whole ones are ints."""
    found = []
    for digits in _NUMBER.findall(language.with_digits(text)):
        if len(digits) <= _MOST_DIGITS:
            value = float(re.sub(r",(?=\d{3}(?!\d))", "", digits).replace(",", "."))
            found.append(int(value) if value.is_integer() else value)
    return list(dict.fromkeys(found))


def spans(text: str) -> list[str]:
    """Every short run of words as it is spelt, and anything in quotes."""
    pieces = text.split()
    runs = (
        " ".join(pieces[start:end]).strip(_EDGES)
        for start in range(len(pieces))
        for end in range(start + 1, min(start + _LONGEST_SPAN, len(pieces)) + 1)
    )
    return [run for run in dict.fromkeys([*runs, *re.findall(r'["“]([^"”]+)["”]', text)]) if run]


@functools.lru_cache(maxsize=4096)
def _words_of(label: str) -> tuple[str, ...]:
    return tuple(words(label))


def _places(wanted: tuple[str, ...], heard: list[str]) -> list[frozenset[int]]:
    """Where `wanted` stands in `heard`, also if it was written as one word."""
    size, joined = len(wanted), "".join(wanted)
    apart = [
        frozenset(range(start, start + size))
        for start in range(len(heard) - size + 1 if size else 0)
        if all(map(alike, wanted, heard[start:]))
    ]
    return apart or [frozenset([index]) for index, word in enumerate(heard) if word == joined]
