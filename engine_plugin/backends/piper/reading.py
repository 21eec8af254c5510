"""Written English as a person reads it aloud: figures, money, times and titles become words. Pure."""

# ruff: noqa: RUF001
import re
import unicodedata
from collections.abc import Callable

import inflect
from anyascii import anyascii

_NUMBERS = inflect.engine()
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_LONGEST_NUMBER = 15  # Digits. A longer one is a code, and is read digit by digit.
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
}
# fmt: off
_TITLES = {
    "Mr": "mister", "Mrs": "missus", "Ms": "miz", "Dr": "doctor", "St": "saint", "Mt": "mount", "Prof": "professor",
    "Capt": "captain", "Sgt": "sergeant", "Lt": "lieutenant", "Col": "colonel", "Gen": "general", "Rev": "reverend",
}
_SHORTENED = {
    "St": "street", "Dr": "drive", "Ave": "avenue", "Rd": "road", "Jr": "junior", "Sr": "senior", "vs": "versus",
    "etc": "et cetera", "approx": "approximately", "e.g": "for example", "i.e": "that is",
}
_UNITS = {
    "km": "kilometer", "cm": "centimeter", "mm": "millimeter", "kg": "kilogram", "lb": "pound", "lbs": "pound",
    "oz": "ounce", "ml": "milliliter", "ft": "foot", "hr": "hour", "hrs": "hour", "min": "minute", "°": "degree",
}
_SIGNS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "@": "at", "×": "times", "°": "degrees"}
# fmt: on
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_COUNTED = "Act|Book|Chapter|Episode|Level|Mark|Part|Phase|Rank|Scene|Tier|Type|Volume|War"
_UNSPOKEN = ("So", "Sk", "Cf", "Cc", "Co", "Cs", "Cn", "Me")  # Emoji and what joins them, among others.


def _said(number: object) -> str:
    digits = str(number).replace(",", "")
    whole, _, fraction = digits.partition(".")
    if len(whole) > _LONGEST_NUMBER or (len(whole) > 1 and whole[0] == "0"):
        words = " ".join(map(_said, whole))
    else:
        words = str(_NUMBERS.number_to_words(whole or "0", andword="")).replace(",", "")
    return f"{words} point {' '.join(map(_said, fraction))}" if fraction else words


def _ordinal(number: object) -> str:
    return _NUMBERS.ordinal(_said(number))


def _pair(first: str, second: str, round_as: str) -> str:
    """As years and times are read."""
    rest = round_as if second == "00" else f"oh {_said(second[1])}" if second[0] == "0" else _said(second)
    return f"{_said(int(first))} {rest}"


def _year(digits: str) -> str:
    return _said(digits) if digits[1:3] == "00" else _pair(digits[:2], digits[2:], "hundred")


def _money(found: re.Match[str]) -> str:
    one, many, small_one, small_many = _CURRENCIES[found["sign"]]
    whole, _, cents = found["amount"].partition(".")
    if found["scale"] or len(cents) > 2:
        return f"{_said(found['amount'])}{found['scale'] or ''} {many}"
    small = int(cents.ljust(2, "0"))
    parts = [f"{_said(whole)} {one if whole == '1' else many}"] * (whole != "0" or not small)
    return " and ".join(parts + [f"{_said(small)} {small_one if small == 1 else small_many}"] * bool(small))


def _time(found: re.Match[str]) -> str:
    return _pair(found[1], found[2], "" if found[3] else "o'clock" if 0 < int(found[1]) <= 12 else "hundred")


def _roman(found: re.Match[str]) -> str:
    values = [{"I": 1, "V": 5, "X": 10}[letter] for letter in found[2]]
    number = sum(-one if one < following else one for one, following in zip(values, [*values[1:], 0], strict=True))
    if re.fullmatch(_COUNTED, found[1]):
        return f"{found[1]} {_said(number)}"
    return f"{found[1]} the {_ordinal(number)}" if len(values) > 1 or number == 5 else found[0]


def _fraction(found: re.Match[str]) -> str:
    part = {"2": "half", "4": "quarter"}.get(found[2]) or _ordinal(found[2])
    return f"{_said(found[1])} {part if found[1] == '1' else _NUMBERS.plural(part)}"


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (rf"\b({'|'.join(_TITLES)})\b\.?(?= +[A-Z])", lambda found: _TITLES[found[1]]),
    (rf"\b({'|'.join(map(re.escape, _SHORTENED))})\b(?:\.(?= *[a-z,]))?", lambda found: _SHORTENED[found[1]]),
    (r"(?:\b[Nn]o\. ?|#)(?=\d)", "number "),
    (r"\b([A-Z][a-z]+) (?=[IVX])(X{0,3}(?:IX|IV|V?I{0,3}))(?<=[IVX])\b(?![-'])", _roman),
    (r"(?i)(?<=\d) ?([ap])\.?m\b(?:\.(?= *[a-z,]))?", lambda found: f" {found[1].upper()}-M"),
    (r"\b\d{3}-(?:\d{3}-)?\d{4}\b", lambda found: ", ".join(map(" ".join, found[0].split("-")))),
    (rf"([$£€¥])({_NUMBER}) ?[-–] ?\1?(?=\d)", r"\2 to \1"),
    (r"(?<=\d)(?:-| ?– ?)(?=\d)", " to "),
    (r"(?<![\w)])[-−](?=[$£€¥]?\d)", "minus "),
    (rf"({_NUMBER}) ?([$£€¥])(?!\d)", r"\2\1"),
    (rf"(?P<sign>[$£€¥]) ?(?P<amount>{_NUMBER})(?P<scale> (?:thousand|[mb]illion)\b)?", _money),
    (r"\b([01]?\d|2[0-4]):([0-5]\d)\b(?=( [AP]-M| o'clock)?)", _time),
    (r"\b([1-9])[/⁄]([2-9]|10)\b(?!/)", _fraction),
    (r"\b(\d{1,15})(?:st|nd|rd|th)\b", lambda found: _ordinal(found[1])),
    (rf"\b({_MONTHS}) ([12]?\d|3[01])\b", lambda found: f"{found[1]} {_ordinal(found[2])}"),
    (r"\b(1[1-9]\d0|20\d0)'?s\b", lambda found: _NUMBERS.plural(_year(found[1]))),
    # "1500 gold" may be read as a year is, but "1234 arrows" may not, so it takes a word before to make a year.
    (r"(?i)\b(in|since|year|of|until|from|,) (1[1-9]\d\d|20\d\d)\b(?! \w+s\b)", lambda f: f"{f[1]} {_year(f[2])}"),
    (
        rf"({_NUMBER}) ?({'|'.join(_UNITS)})(?![a-z])",
        lambda found: f"{found[1]} {_NUMBERS.plural(_UNITS[found[2]], 1 if found[1] == '1' else 2)} ",
    ),
    (rf"{_NUMBER}|(?<![\w.])\.\d+", lambda found: f" {_said(found[0])} "),
    (f"[{''.join(_SIGNS)}]", lambda found: f" {_SIGNS[found[0]]} "),
    (r"\.{2,}(?=\s*\w)|\s-+\s|--+|[–—()]", ", "),
]
_COMPILED = [(re.compile(pattern, re.ASCII), change) for pattern, change in _RULES]


def read_aloud(text: str) -> str:
    """In ASCII, with no digits."""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " and ", text))
    text = "".join(one if one in _SIGNS or unicodedata.category(one) not in _UNSPOKEN else " " for one in text)
    for pattern, change in _COMPILED:
        text = pattern.sub(change, text)
    return re.sub(r" (?=[,.;:!?])", "", " ".join(re.sub(r"\d", " ", anyascii(text)).split()))
