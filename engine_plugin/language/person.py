"""Changes who an English sentence speaks of as "I" and "you". Pure."""

import re
from collections.abc import Mapping

_CLAUSE_START = r"(^|[.!?;:,] |\b(?:and|but|or|so|because|when|while|if|since|that|until|then|now|once|where) )"
_ADVERB = r"(?:always|never|often|sometimes|also|only|still|already|now|\w+ly) "
_BEFORE_A_SUBJECT = re.compile(rf"{_CLAUSE_START}$")
_AFTER_A_SUBJECT = re.compile(rf" ({_ADVERB})?(?!and\b)([a-z]+)")
_IRREGULAR = {"is": ("am", "are"), "was": ("was", "were"), "has": ("have", "have"), "does": ("do", "do")}
_OBJECT_OF = r"(?:to|for|with|from|at|of|by|about|on|behind|than|owes?|taught|gave|told|pays?|calls?|left|helps?|\w+ed)"
# Parts of a name that are not used alone to mean its bearer.
_TITLES = re.compile(
    r"the|old|young|big|little|red|black|mad|mr|mrs|ms|miss|sir|lady|lord|king|queen|prince|princess|captain|doc(tor)?|"
    r"dr|father|mother|brother|sister|master|madame?|monsieur|sergeant|officer|professor|uncle|aunt|village|town|guard",
    re.IGNORECASE,
)
_SOMEONE_ELSE = re.compile(
    r"\b(?:(?!I\b)[A-Z]|who\b|(?:(?:wo)?man|wife|husband|son|daughter|brother|sister|father|mother|aunt|uncle|king|queen|"
    r"boy|girl|friend|player)\b)"
)
_AFTER_A_VERB = r"(?:an?|the|it|them|him|no|none|every\w*|all|some|his|her)"
_AMOUNT = r"(?:\d+|one|two|three|four|five|six|seven|eight|nine|ten|twelve|\w+teen|(?:twen|thir|for|fif|six)ty)"
# "It earns you ten days", where no verb can follow.
_BETWEEN_VERB_AND_OBJECT = re.compile(rf"(?<=\ws )(?<![Ww]as )I(?=[.!]| (?:{_AFTER_A_VERB}|{_AMOUNT})\b)")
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
    parts = parts[1:] if len(parts) > 2 and _TITLES.fullmatch(parts[0].rstrip(".")) else parts
    ends = [parts[0]] if any(part.islower() for part in parts) else [parts[0], parts[-1]]  # Grog the Mighty is Grog.
    short = [re.escape(part) for part in ends if part[0].isupper() and not _TITLES.fullmatch(part.rstrip("."))]
    whole = rf"(?:[Tt]he )?(?:{'|'.join([re.escape(name.removeprefix('The ')), *short])})(?! the \w| [A-Z])"
    named, fact = fact, _replace(fact, rf"(?:{re.escape(name)}|{whole})", ("I", "me", "my"), 0)
    if fact.startswith("I ") and not named.startswith("I "):
        fact = _carry_on(fact)
    return _capital(_replace(fact, "[Tt]he player", ("you", "you", "your"), 1))


def to_listener(said: str) -> str:
    """What the player said, as it would be said back to them."""
    return _swap(said, _SWAPS | _YOU)


def warm_up() -> None:
    """Compiles the patterns, which would take milliseconds of a turn's frame."""
    to_listener(to_speaker("Ann knows you and Old Ann.", "Ann"))


def _carry_on(fact: str) -> str:
    """ "I keep his dog and feeds it": later words still mean the speaker, until someone else is named."""
    other = _SOMEONE_ELSE.search(fact, 2)
    own, rest = (fact[: other.start()], fact[other.start() :]) if other else (fact, "")
    own = re.sub(rf"\b(and|but) ({_ADVERB})?([a-z]+[^s\W]s) (?={_AFTER_A_VERB}\b)", _conjoined, own)
    own = _replace(own, "s?he", ("I", "I", "my"), 0)
    own = re.sub(r"\b(?:him|her)self\b", "myself", own)
    return re.sub(rf"\bhis\b|\bher(?= (?!(?:{_AFTER_A_VERB}|{_OBJECT_OF}|and|when|if|in)\b)\w)", "my", own) + rest


def _conjoined(found: re.Match[str]) -> str:
    return f"{found[1]} {found[2] or ''}{_agreeing(found[3], 0)} "


def _agreeing(verb: str, person: int) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb][person]
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=[xo])es$|(?<!s)s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))


def _replace(text: str, who: str, forms: tuple[str, str, str], person: int) -> str:
    """Only a short pattern holds the name, as each character's is compiled during its first answer."""
    subject, object_, possessive = forms
    done, at = "", 0
    for found in re.finditer(rf"(?<!\w){who}(['’]s)?(?!\w)", text):  # noqa: RUF001
        if found.start() < at:
            continue
        before = text[: found.start()]
        done, at, last = done + before[at:], found.end(), "".join(before.split()[-1:])
        if not found[1] and _BEFORE_A_SUBJECT.search(before) and (verb := _AFTER_A_SUBJECT.match(text, at)):
            done, at = f"{done}{subject} {verb[1] or ''}{_agreeing(verb[2], person)}", verb.end()
        elif last.isalpha() and last.istitle() and not re.fullmatch(_OBJECT_OF, last.lower()):
            done += found[0]  # Anna Miller is not Tom Miller.
        else:
            done += possessive if found[1] else object_
    return done + text[at:]


def _swap(text: str, swaps: Mapping[str, str]) -> str:
    pattern = "|".join(sorted(swaps, key=len, reverse=True))
    swapped = re.sub(rf"\b(?:{pattern})(?![\w'])", lambda found: swaps[found[0].lower()], text, flags=re.I | re.A)
    swapped = _BETWEEN_VERB_AND_OBJECT.sub("me", swapped)
    return re.sub(rf"\b({_OBJECT_OF}) I\b(?!'| am| was)", r"\1 me", swapped)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
