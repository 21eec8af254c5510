"""Whether a sentence gives away a character's `private` text. It goes by wording, so it is no guarantee. Pure."""

import functools
from typing import NamedTuple

from engine_plugin.core import mentions
from engine_plugin.core.clauses import SentenceSplitter
from engine_plugin.core.languages import Language

_MOST_OF = 0.6


class _Private(NamedTuple):
    sentences: list[set[str]]
    """The telling words of each."""
    names: set[str]
    figures: set[float]


class LeakChecker:
    def __init__(self, private: str, public: str, line: str, language: Language) -> None:
        """`public` is what the character is free to tell. What the player's `line` says may be denied."""
        self._private, self._language = _read(private, language), language
        self._public, self._line = public, line

    def leaks(self, sentence: str) -> bool:
        private, language = self._private, self._language
        said, asked = language.telling(sentence), language.telling(self._line)
        if (names := said & private.names - asked) and names - self._free:
            return True
        figures = language.figures(sentence) & private.figures
        if figures and figures - language.all_figures(f"{self._public} {self._line}"):
            return True
        if language.admission.match(sentence) and any((own & asked) - self._free for own in private.sentences):
            return True
        denies = bool(language.negation.search(sentence)) or sentence.endswith("?")
        deeds = {language.stem(found["verb"].lower()) for found in language.own_deed.finditer(sentence)}
        for own in private.sentences:
            told = own & said
            hidden = told and told - self._free - (asked if denies else set())
            if hidden and (len(told) >= max(2, _MOST_OF * len(own)) or hidden & deeds):
                return True
        return False

    @functools.cached_property
    def _free(self) -> set[str]:
        return self._language.telling(self._public)


@functools.lru_cache(maxsize=256)
def _read(private: str, language: Language) -> _Private:
    sentences = [language.telling(one) for one in SentenceSplitter().sentences(private, last=True)]
    names = language.telling(" ".join(mentions.names(private, language)))
    return _Private(sentences, names, language.figures(private))
