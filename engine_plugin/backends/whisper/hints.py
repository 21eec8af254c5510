"""Which hotwords a transcript may have misspelt. Pure.

Whisper takes hotwords as a prompt, and any prompt is a risk: a dozen names raised the word error rate by half,
and made words out of noise. So a phrase is first decoded with none, then again with just those that it nearly says.
"""

import difflib
import re
from collections.abc import Callable, Collection

_NEARLY = 0.66
_SHORT_WORD = 4  # Letters. "From" is not a misspelt "Brom".
_SAME_SENTENCE = 0.6
_WORD = re.compile(r"\w+")
_ALIKE = str.maketrans("cqgzxdbv", "kkksstpf")


def nearly_said(text: str, hotwords: str) -> str:
    said = re.findall(r"\w+", text)
    runs = {"".join(said[start : start + length]).lower() for length in (2, 3) for start in range(len(said) - 1)}
    runs |= {word.lower() for word in said if len(word) > _SHORT_WORD or not word.islower()}
    terms = [term.strip(" .") for term in hotwords.split("," if "," in hotwords else None)]
    # A name in mid-sentence that is none of ours is often a guess at one, and may be spelt quite differently.
    guesses = [name for name in re.findall(r"(?<=[\w,] )[A-Z]\w+", text) if name.lower() not in hotwords.lower()]
    sounds = [_sound(name) for name in guesses]
    wanted = [
        term
        for term in terms
        if not re.search(rf"\b{re.escape(term)}\b", text, re.IGNORECASE)
        and (_near(re.sub(r"\W", "", term.lower()), runs) or _near(_sound(term), sounds))
    ]
    return ", ".join(wanted) + "." if wanted else ""


def respelt(plain: str, hinted: str, hotwords: str, is_common: Callable[[str], bool]) -> str:
    """`plain`, with the words that the second try spells as a hotword. A prompt leads others astray too."""
    if difflib.SequenceMatcher(None, plain.lower(), hinted.lower(), autojunk=False).ratio() < _SAME_SENTENCE:
        return plain
    old, new, terms = list(_WORD.finditer(plain)), _WORD.findall(hinted), set(_WORD.findall(hotwords))
    spellings = {term.lower(): term for term in terms}
    edits = difflib.SequenceMatcher(None, [one[0].lower() for one in old], [*map(str.lower, new)], autojunk=False)
    for kind, start, end, first, last in reversed(edits.get_opcodes()):
        words = [spellings.get(word.lower(), "") for word in new[first:last]]
        if kind == "replace" and all(words):
            is_name, heard = not words[0].islower(), old[start][0]
            if not (is_name and end - start == 1 and heard.islower() and is_common(heard)):
                plain = plain[: old[start].start()] + " ".join(words) + plain[old[end - 1].end() :]
    return plain


def _near(word: str, others: Collection[str]) -> bool:
    return bool(word and difflib.get_close_matches(word, others, 1, _NEARLY))


def _sound(word: str) -> str:
    """Its consonants, with those that sound alike made one."""
    consonants = re.sub(r"[\Waeiouyhw]", "", word.lower().replace("ph", "f")).translate(_ALIKE)
    return re.sub(r"(.)\1+", r"\1", consonants)
