"""English text to the phonemes that Piper's voices were trained on, which are IPA as eSpeak writes it."""

# ruff: noqa: RUF001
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
        elif following and lower in ("the", "to"):
            sounds = ["DH" if lower == "the" else "T", ("IH0" if lower == "the" else "UH0") if vowel_next else "AH0"]
        else:
            sounds = self._lexicon.sounds(word, before)
        written = self._ipa(sounds, lower, vowel_next)
        if following and lower in _UNSTRESSED:
            return written.replace("ˈ", "")
        return written.replace("ˈ", "ˌ") if following and lower in _HALF_STRESSED else written

    def _ipa(self, sounds: Sounds, spelling: str, vowel_next: bool) -> str:
        table, parts = _AMERICAN if self._american else _BRITISH, []
        padded = ["", *sounds, "AH" if vowel_next else "", ""]
        for before, sound, following, after in zip(padded, sounds, padded[2:], padded[3:], strict=False):
            name, opens = sound.rstrip("012"), following.startswith(VOWELS)
            ipa = table.get(sound) or table.get(name, name.lower())
            if sound == "AH0" and not before and spelling.startswith("a") and spelling not in ("and", "an"):
                ipa = "ɐ"
            elif sound == "AH0" and after in ("", "AH") and re.search(r"(e[ds]|i[tn]|est)$", spelling):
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
            elif following == "R" and name in _BRITISH_BEFORE_R and not after.startswith(VOWELS):
                ipa = _BRITISH_BEFORE_R[name]
            elif name in ("AA", "AO") and _short_o(spelling, name, following == "R" and not after.startswith(VOWELS)):
                ipa = "ɒ"
            parts.append(_STRESS.get(sound[-1], "") + ipa)
        return "".join(parts)


def _short_o(spelling: str, vowel: str, before_silent_r: bool) -> bool:
    """The dictionary is American, so only the spelling tells "cot" from "calm" and "cloth" from "caught"."""
    spelt_so = r"o|wh?a|qua" if vowel == "AA" else r"o(?:ff|ft|ss|st|th|ng|g|n|rr)"
    return not before_silent_r and bool(re.search(spelt_so, spelling))
