"""The values that an argument may be given, by where in the talk they come from. Pure."""

import re
from collections.abc import Sequence

from engine_plugin.backends.llama.judge import parts, transcript
from engine_plugin.core import mentions
from engine_plugin.core.languages import language
from engine_plugin.core.situation import Argument, Offer, Parameter, Situation

_SHORT_WORD = 6
_SHARE = re.compile(r"\d+%")


class Candidates:
    def __init__(self, situation: Situation, part: str | None = None) -> None:
        """With `part`, only that much of the line counts."""
        self._language, self._offers = language(situation.language), situation.offers
        self._line = transcript.clipped(situation.line if part is None else part)
        self._past = [transcript.clipped(text) for past in situation.history for text in (past.heard, past.reply)]
        labels = (
            label for offer in situation.offers for one in offer.parameters if one.required for label in one.labels
        )
        self._things = {
            word for label in labels for word in mentions.words(mentions.spoken(label))[-1:] if word[-1] != "s"
        }
        """The last word of each value, where that is in the singular."""

    def said(self, parameter: Parameter) -> Sequence[Argument]:
        """Those that the line itself gives, in its order."""
        if parameter.kind == "bool":
            open_to_both = parameter.default is not False or mentions.switched(parameter, self._line)
            return [True, False] if open_to_both else []
        return self._in(self._line, parameter)

    def implied(self, parameter: Parameter) -> Sequence[Argument]:
        """Those that the line could be pointing at: with a word of their name, or as something said before."""
        found: list[Argument] = list(mentions.hinted(parameter, self._line))
        if len(parameter.labels) <= transcript.LISTED_VALUES and self._speaks_of(parameter):
            found += parameter.labels
        if parameter.required and parameter.kind != "bool":
            found += [value for text in self._past for value in self._in(text, parameter)]
        return found

    def meant(self, parameter: Parameter) -> Sequence[Argument]:
        """The choices that the line has a word of, or else those that were last spoken of. "It" is sure only of one."""
        last = (self._in(text, parameter) for text in reversed(self._past) if parameter.kind == "choice")
        return mentions.hinted(parameter, self._line) or next(filter(None, last), [])

    def choices(self, offer: Offer) -> list[Argument]:
        """All that the line names."""
        return [value for one in offer.parameters if one.kind == "choice" for value in self.said(one)]

    def is_misspelt(self, parameter: Parameter, label: str) -> bool:
        """A short word that is nearly the label may well be another word, as "house" is for "horse"."""
        text = f"{self._line} {self._language.with_digits(self._line)}"
        return len(label) <= _SHORT_WORD and label not in mentions.named(parameter, text, slips=False)

    def is_shared(self, parameter: Parameter) -> bool:
        """Whether what the line names could be for another parameter, as a place could be `origin` or `destination`."""
        others = (one for offer in self._offers if parameter in offer.parameters for one in offer.parameters)
        return any(one != parameter and not set(one.labels).isdisjoint(self.said(parameter)) for one in others)

    def _speaks_of(self, parameter: Parameter) -> bool:
        """As "skimmed milk" does of `milk`, in a word that is not among its values."""
        return not parameter.required and not self.said(parameter) and mentions.switched(parameter, self._line)

    def _counted(self, text: str) -> str:
        """Without the numbers that describe one thing, as in "that 40 gold sword" and "2% milk"."""
        kept = []
        for piece in parts.pieces(_SHARE.sub("", self._language.with_digits(text)), self._language):
            said = mentions.words(piece)
            is_one = any(
                word in self._things
                and not said[index - 1].isdigit()
                and self._language.articles & {*said[:index][-4:]}
                for index, word in enumerate(said)
            )
            kept += [] if is_one else [piece]
        return ", ".join(kept)

    def _in(self, text: str, parameter: Parameter) -> Sequence[Argument]:
        if parameter.kind == "str":
            return mentions.spans(text)
        if parameter.kind == "choice":
            spellings = text, self._language.with_digits(text)
            return list(dict.fromkeys(label for one in spellings for label in mentions.named(parameter, one)))
        counted = self._counted(text) if parameter.counts else text
        return mentions.fitting(parameter, mentions.numbers(counted, self._language))
