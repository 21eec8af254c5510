"""Finds the values that a text could be giving: a choice, a number or a run of words. Pure.

None of this says what the player means. It only narrows what a model may choose from, and shows what has a source.
"""

import difflib
import functools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from engine_plugin.core.languages import Language
from engine_plugin.core.situation import Argument, Offer, Parameter

_WORD = re.compile(r"\d+(?:[.,]\d+)*%|\d+(?:[.,]\d+)+|[^\W_]+(?:['’][^\W_]+)*")  # noqa: RUF001
_NUMBER = re.compile(r"(?:(?<![\w.])-)?(?:\d+(?:,\d{3})*(?:[.,]\d+)?|(?<![\w.])\.\d+)")
_NAME = re.compile(r"(?:(?<=[\w,;:] )|(?<=[\w:] [\"'“]))(?!I\b)[A-Z][^\W\d_]*(?: (?!I\b)[A-Z][^\W\d_]*)*")
_MOST_DIGITS = 18
_ALIKE = 0.8
_LONGEST_SPAN = 12
_EDGES = "\"'“”‘’.,;:!?()[]…-"  # noqa: RUF001


def words(text: str) -> list[str]:
    """In lower case, without punctuation."""
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("’", "'"))  # noqa: RUF001


def spoken(label: str) -> str:
    """ "IRON_SWORD" and "IronSword" as they would be said."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).strip()
    return text.lower() if text.isupper() else text


def named(parameter: Parameter, text: str, *, slips: bool = True) -> list[str]:
    """The labels that `text` names in full, in its order. "Chai latte" does not name "latte".

    A plural counts. With `slips` so does a slight misspelling, which takes longer to look for.
    """
    heard, lowered = words(text), text.casefold()
    ways = [*zip(parameter.labels, parameter.labels, strict=True), *parameter.aliases]
    if slips:
        initials = {word[0] for word in heard}
        ways = [way for way in ways if way[0][:1].casefold() in initials or not way[0][:1].isalnum()]
    else:
        ways = [way for way in ways if way[0][-3:].casefold() in lowered and way[0][:2].casefold() in lowered]
    found = [(place, label) for said, label in ways for place in _places(_words_of(said), heard)]
    whole = sorted((min(place), label) for place, label in found if not any(place < other for other, _ in found))
    return list(dict.fromkeys(label for _, label in whole))


def hinted(parameter: Parameter, text: str) -> list[str]:
    """The labels that `text` has only a word of: "the steel one" for "steel sword"."""
    whole = named(parameter, text)
    taken = [word for label in whole for word in _words_of(label)]
    heard = [word for word in words(text) if len(word) > 3 and not any(alike(own, word) for own in taken)]
    others = (label for label in parameter.labels if label not in whole)
    return [label for label in others if any(alike(own, word) for own in _words_of(label) for word in heard)]


def switched(parameter: Parameter, text: str) -> bool:
    """Whether `text` has a word of a bool's name, or a longer form of one: "decaffeinated" for `decaf`."""
    own = _words_of(parameter.name)
    telling = [word for word in own if len(word) > 3]
    return any(
        alike(one, word) or (one in telling and word.startswith(one)) for one in telling or own for word in words(text)
    )


def plain_arguments(offer: Offer, text: str, language: Language) -> dict[str, Argument] | None:
    """The arguments that `text` gives, taken at face value. None if it has two values for one parameter."""
    arguments: dict[str, Argument] = {}
    figures = numbers(text, language)
    for parameter in offer.parameters:
        found: Sequence[Argument] = []
        if parameter.kind == "choice":
            found = named(parameter, text, slips=False)
        elif parameter.kind == "bool":
            found = [True] if switched(parameter, text) else []
        elif parameter.kind != "str":
            found, figures = fitting(parameter, figures), []
        if len(found) > 1:
            return None
        if found:
            arguments[parameter.name] = found[0]
    return arguments


def fitting(parameter: Parameter, figures: Iterable[float]) -> list[float]:
    """A parameter whose default is above 0, such as a count, is never given less than 0."""
    least = 0 if isinstance(parameter.default, int | float) and parameter.default > 0 else -math.inf
    return [one for one in figures if one >= least and (parameter.kind == "float" or isinstance(one, int))]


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


def names(text: str, language: Language) -> list[str]:
    """Runs of capitalised words, but for one that begins a sentence."""
    return [name for name in _NAME.findall(text) if len(name) > 1] if language.capitals_are_names else []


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
    return tuple(words(spoken(label)))


def _places(wanted: tuple[str, ...], heard: list[str]) -> list[frozenset[int]]:
    """Where `wanted` stands in `heard`, also if it was written as one word."""
    size, joined = len(wanted), "".join(wanted)
    apart = [
        frozenset(range(start, start + size))
        for start in range(len(heard) - size + 1 if size else 0)
        if all(map(alike, wanted, heard[start:]))
    ]
    return apart or [frozenset([index]) for index, word in enumerate(heard) if word == joined]
