"""Changes who an English sentence speaks of as "I" and "you". Pure."""

import re
from collections.abc import Mapping

_OBJECT_OF = r"(?:to|for|with|from|at|of|by|about|on|behind|than|owes?|taught|gave|told|pays?|calls?|left|helps?|\w+ed)"
_IRREGULAR = {"is": ("am", "are"), "was": ("was", "were"), "has": ("have", "have"), "does": ("do", "do")}
_NOT_VERBS = {"always", "sometimes", "perhaps", "as", "his", "its", "this", "thus"}
_SWAPS = {
    "i am": "you are", "i'm": "you're", "i was": "you were", "i've": "you've", "i'll": "you'll", "i'd": "you'd",
    "i": "you", "me": "you", "my": "your", "mine": "yours", "myself": "yourself",
}  # fmt: skip
_YOU = {
    "you are": "I am", "you're": "I'm", "you were": "I was", "you've": "I've", "you'll": "I'll", "you": "I",
    "your": "my", "yours": "mine", "yourself": "myself",
}  # fmt: skip


def to_speaker(fact: str, name: str, *, only_name: bool = False) -> str:
    """A fact as the character would say it. Writers call the character by name, or else "you"."""
    fact = fact if only_name else _swap(fact, _YOU)
    parts = name.split()
    called = "|".join(map(re.escape, [name, *(part for part in parts if len(part) > 2)]))
    return _capital(_replace_subject(fact, rf"(?:{called})(?! (?:{called}))(?! [A-Z])", "I", "my", "me", 0))


def to_listener(text: str, *, quoted: bool) -> str:
    """What is said of "the player", or with `quoted` what the player said, as it would be said to them."""
    if quoted:
        return _swap(text, _SWAPS | _YOU)
    return _capital(_replace_subject(text, "[Tt]he player", "you", "your", "you", 1))


def _replace_subject(text: str, who: str, subject: str, possessive: str, object_: str, person: int) -> str:
    def agree(found: re.Match[str]) -> str:
        between, verb = found[1] or "", found[2]
        if verb in _IRREGULAR:
            verb = _IRREGULAR[verb][person]
        elif verb not in _NOT_VERBS:
            verb = re.sub(r"(?<=ss|sh|ch)es$|(?<=[xo])es$|(?<!s)s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))
        return f"{subject} {between}{verb}"

    text = re.sub(rf"\b{who}['’]s\b", possessive, text)  # noqa: RUF001
    text = re.sub(rf"\b({_OBJECT_OF}) {who}\b", rf"\1 {object_}", text)
    text = re.sub(rf"\b{who} ((?:always|never|often|also|only|still|already|now|\w+ly) )?([a-z]+)", agree, text)
    return re.sub(rf"\b{who}\b", object_, text)


def _swap(text: str, swaps: Mapping[str, str]) -> str:
    pattern = "|".join(sorted(swaps, key=len, reverse=True))
    swapped = re.sub(rf"\b(?:{pattern})(?![\w'])", lambda found: swaps[found[0].lower()], text, flags=re.I | re.A)
    return re.sub(rf"\b({_OBJECT_OF}) I\b(?!'| am| was)", r"\1 me", swapped)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
