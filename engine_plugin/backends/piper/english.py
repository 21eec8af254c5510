"""English text to the phonemes that Piper's voices were trained on, which are IPA as eSpeak writes it."""

# ruff: noqa: RUF001
import itertools
import re

from engine_plugin.backends.piper.lexicon import VOWELS, Lexicon, Sounds
from engine_plugin.backends.piper.reading import read_aloud

# fmt: off
_BRITISH = {
    "AA": "ɑː", "AE": "a", "AH": "ʌ", "AH0": "ə", "AO": "ɔː", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ", "ER": "ɜː", "ER0": "ə",
    "EY": "eɪ", "IH": "ɪ", "IY": "iː", "IY0": "i", "OW": "əʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "uː", "CH": "tʃ", "DH": "ð",
    "G": "ɡ", "HH": "h", "JH": "dʒ", "NG": "ŋ", "R": "ɹ", "SH": "ʃ", "TH": "θ", "Y": "j", "ZH": "ʒ",
}
_AMERICAN = _BRITISH | {"AE": "æ", "ER0": "ɚ", "OW": "oʊ"}
_BRITISH_BEFORE_R = {"EH": "eə", "IH": "iə", "IY": "iə", "UH": "ʊə", "AY": "aɪə", "AW": "aʊə", "OW": "ɔː"}
_UNSTRESSED = frozenset((
    "a", "am", "an", "and", "are", "as", "at", "be", "but", "by", "can", "could", "for", "from", "had", "has", "have",
    "he", "he's", "her", "his", "i", "i'd", "i'll", "i'm", "i've", "if", "in", "is", "it", "it's", "its", "my", "of",
    "or", "she", "she's", "should", "than", "that", "that's", "the", "their", "there", "there's", "they", "they're",
    "this", "to", "was", "we", "we'll", "we're", "were", "will", "with", "would", "you", "you'll", "you're", "your",
))
_HALF_STRESSED = frozenset((
    "about", "any", "been", "him", "how", "into", "me", "not", "on", "our", "so", "them", "up", "us", "what", "when",
    "where", "which", "who",
))
# fmt: on
_BRITISH_SHORT_O = re.compile(r"what.*|of|from|because|(any|some)?one|.+body")
_WEAK_AT_THE_END = frozenset(("you", "it", "for", "to", "with", "of", "at", "from"))
_LONG_BEFORE_R = re.compile("ere$|are|air|ear|eer|eir")
_STRESS = {"1": "ˈ", "2": "ˌ"}
_MARKS = ",.;:!?"
_TOKEN = re.compile(rf"\b(?:[A-Z]\.){{2,}}|\b[AP]-M\b|[A-Za-z]+(?:'[A-Za-z]+)*|[{_MARKS}]+")


class EnglishPhonemiser:
    def __init__(self, *, american: bool) -> None:
        self._lexicon, self._american = Lexicon(), american

    def __call__(self, text: str) -> str:
        tokens = ["", *_TOKEN.findall(read_aloud(text)), "."]
        parts = []
        for before, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if token[0] in _MARKS:
                parts.append("?" if "?" in token else token[0])
            else:
                parts.append(" " + self._word(token, before.strip(_MARKS).lower(), following.strip(_MARKS).lower()))
        return "".join(parts).lstrip(_MARKS + " ")

    def _word(self, word: str, before: str, following: str) -> str:
        lower, vowel_next = word.lower(), following[:1] in tuple("aeiou")
        if not word.replace("'", "").isalpha() or (word == "A" and (before or not following)):
            sounds, lower = self._lexicon.spelt(re.sub(r"\W", "", word)), ""
        elif following and lower == "an":
            sounds = ["AH0", "N"]
        elif following and lower in ("the", "to"):
            sounds = ["DH" if lower == "the" else "T", ("IH0" if lower == "the" else "UH0") if vowel_next else "AH0"]
        else:
            sounds = self._lexicon.sounds(word, before, following)
        written = self._ipa(_lightened(sounds), lower, vowel_next)
        written += "ʲ" * (vowel_next and written.endswith(("i", "iː", "ðɪ")))
        if lower in _UNSTRESSED and (following or (before and lower in _WEAK_AT_THE_END)):
            return written.replace("ˈ", "")
        return written.replace("ˈ", "ˌ") if lower in _HALF_STRESSED and (following or before) else written

    def _ipa(self, sounds: Sounds, spelling: str, vowel_next: bool) -> str:
        table, parts = _AMERICAN if self._american else _BRITISH, []
        padded, letters = ["", *sounds, "AH" if vowel_next else "", ""], iter(_vowel_letters(sounds, spelling))
        for before, sound, following, after in zip(padded, sounds, padded[2:], padded[3:], strict=False):
            name, opens = sound.rstrip("012"), following.startswith(VOWELS)
            ipa, spelt = table.get(sound) or table.get(name, name.lower()), next(letters) if name in VOWELS else ""
            silent_r = following == "R" and not after.startswith(VOWELS)
            if sound in ("AH0", "ER0") and not before and spelling.startswith("a"):
                ipa = "ɐ" + "ɹ" * (name == "ER")
            elif sound == "AH0" and (
                spelt in ("i", "y") or (spelt == "e" and following not in ("L", "N", "M", "R", ""))
            ):
                ipa = "ə" if spelling == "the" else "ɪ"
            elif sound == "IY0" and following and not opens:
                ipa = "ɪ"
            elif name == "ER" and opens:
                ipa += "ɹ"
            elif self._american:
                if name == "T" and before.startswith((*VOWELS, "R")) and following.endswith("0") and after != "N":
                    ipa = "ɾ"
            elif sound in ("AH1", "AH2") and _BRITISH_SHORT_O.fullmatch(spelling):
                ipa = "ɒ"
            elif name == "R" and not opens:
                ipa = ""
            elif following == "R" and name in _BRITISH_BEFORE_R and (silent_r or _LONG_BEFORE_R.search(spelling)):
                ipa = _BRITISH_BEFORE_R[name]
            elif name in ("AA", "AO") and not silent_r and _is_short_o(spelt or spelling, spelling, name):
                ipa = "ɒ"
            parts.append(_STRESS.get(sound[-1], "") + ipa)
        return "".join(parts)


def _vowel_letters(sounds: Sounds, spelling: str) -> list[str]:
    """How each vowel is spelt, if that is plain to see."""
    count, groups = sum(sound.startswith(VOWELS) for sound in sounds), re.findall("[aeiouy]+w?", spelling)
    return groups[:count] if len(groups) == count or groups[count:] == ["e"] else [""] * count


def _lightened(sounds: Sounds) -> Sounds:
    """The voices have learnt no second stress in the syllable next to the main one."""
    places = [index for index, sound in enumerate(sounds) if sound.startswith(VOWELS)]
    pairs = [*itertools.pairwise(places), *itertools.pairwise(places[::-1])]
    weak = {one for one, other in pairs if sounds[one].endswith("2") and sounds[other].endswith("1")}
    return [sound.rstrip("2") if index in weak else sound for index, sound in enumerate(sounds)]


def _is_short_o(spelt: str, spelling: str, vowel: str) -> bool:
    """The dictionary is American, so only the spelling tells "cot" from "calm" and "cloth" from "caught"."""
    if vowel == "AA":
        return "o" in spelt or bool(re.search("wh?a|qua", spelling))
    return "o" in spelt and bool(re.search("o(?:ff|ft|ss|st|th|ng|g|n|rr)", spelling))
