"""Changes who an English sentence speaks of as "I" and "you". Pure."""

import re
from collections.abc import Mapping

_CLAUSE_START = r"(^|[.!?;:,] |\b(?:and|but|or|so|because|when|while|if|since|that|until|then|now|once|where) )"
_ADVERB = r"(?:always|never|often|sometimes|also|only|still|already|now|\w+ly) "
_IRREGULAR = {"is": ("am", "are"), "was": ("was", "were"), "has": ("have", "have"), "does": ("do", "do")}
_OBJECT_OF = r"(?:to|for|with|from|at|of|by|about|on|behind|than|owes?|taught|gave|told|pays?|calls?|left|helps?|\w+ed)"
# Parts of a name that are not used alone to mean its bearer.
_TITLES = re.compile(
    r"the|old|young|big|little|red|black|mad|mr|mrs|ms|miss|sir|lady|lord|king|queen|prince|princess|captain|doc(tor)?|"
    r"dr|father|mother|brother|sister|master|madame?|monsieur|sergeant|officer|professor|uncle|aunt|village|town|guard",
    re.IGNORECASE,
)
_SWAPS = {
    "i am": "you are", "i'm": "you're", "i was": "you were", "i've": "you've", "i'll": "you'll", "i'd": "you'd",
    "i": "you", "me": "you", "my": "your", "mine": "yours", "myself": "yourself",
}  # fmt: skip
_YOU = {
    "you are": "I am", "you're": "I'm", "you were": "I was", "you've": "I've", "you'll": "I'll", "you": "I",
    "your": "my", "yours": "mine", "yourself": "myself",
}  # fmt: skip


def to_speaker(fact: str, name: str, *, only_name: bool = False) -> str:
    """A fact as the character would say it to the player. Writers call the character by name, or else "you"."""
    fact = fact if only_name else _swap(fact, _YOU)
    parts = name.split()
    ends = [parts[0]] if any(part.islower() for part in parts) else [parts[0], parts[-1]]  # Grog the Mighty is Grog.
    short = [re.escape(part) for part in ends if part[0].isupper() and not _TITLES.fullmatch(part.rstrip("."))]
    whole = rf"(?:[Tt]he )?(?:{'|'.join([re.escape(name.removeprefix('The ')), *short])})(?! the \w| [A-Z])"
    fact = _replace(fact, rf"(?:{re.escape(name)}|{whole})", ("I", "me", "my"), 0)
    return _capital(_replace(fact, "[Tt]he player", ("you", "you", "your"), 1))


def to_listener(said: str) -> str:
    """What the player said, as it would be said back to them."""
    return _swap(said, _SWAPS | _YOU)


def _replace(text: str, who: str, forms: tuple[str, str, str], person: int) -> str:
    subject, object_, possessive = forms

    def agree(found: re.Match[str]) -> str:
        lead, adverb, verb = found[1], found[2] or "", found[3]
        if verb in _IRREGULAR:
            verb = _IRREGULAR[verb][person]
        else:
            verb = re.sub(r"(?<=ss|sh|ch)es$|(?<=[xo])es$|(?<!s)s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))
        return f"{lead}{subject} {adverb}{verb}"

    def elsewhere(found: re.Match[str]) -> str:
        before = text[: found.start()].split()[-1:]
        if before and before[0].isalpha() and before[0].istitle() and not re.fullmatch(_OBJECT_OF, before[0].lower()):
            return found[0]  # Anna Miller is not Tom Miller.
        return possessive if found[1] else object_

    text = re.sub(rf"{_CLAUSE_START}{who} ({_ADVERB})?(?!and\b)([a-z]+)", agree, text)
    return re.sub(rf"\b{who}(['’]s)?\b", elsewhere, text)  # noqa: RUF001


def _swap(text: str, swaps: Mapping[str, str]) -> str:
    pattern = "|".join(sorted(swaps, key=len, reverse=True))
    swapped = re.sub(rf"\b(?:{pattern})(?![\w'])", lambda found: swaps[found[0].lower()], text, flags=re.I | re.A)
    return re.sub(rf"\b({_OBJECT_OF}) I\b(?!'| am| was)", r"\1 me", swapped)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
