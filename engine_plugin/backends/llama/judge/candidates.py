"""The values that an argument may be given, and how far the talk supports each. Pure."""

from collections.abc import Mapping

from engine_plugin.backends.llama.judge import transcript
from engine_plugin.core import mentions
from engine_plugin.core.languages import language
from engine_plugin.core.situation import Offer, Parameter, Situation, Value


class Candidates:
    def __init__(self, situation: Situation) -> None:
        self._language = language(situation.language)
        self._line = transcript.clipped(situation.line)
        self._past = [transcript.clipped(text) for past in situation.history for text in (past.heard, past.reply)]

    def of(self, parameter: Parameter) -> list[Value | None]:
        unsaid = parameter.default
        if parameter.kind == "bool":
            return list(dict.fromkeys([unsaid, True, False]))
        if parameter.kind == "choice":
            return list(dict.fromkeys([unsaid, *parameter.labels]))
        texts = [self._line, *self._past]
        if parameter.kind == "str":
            return list(dict.fromkeys([unsaid, *(span for text in texts for span in mentions.spans(text))]))
        found = [n for text in (texts if parameter.required else texts[:1]) for n in mentions.numbers(text, self._language)]
        return list(dict.fromkeys([unsaid, *(n for n in found if parameter.kind == "float" or isinstance(n, int))]))

    def confidence(self, parameter: Parameter, value: Value | None, probability: float) -> float:
        return probability

    def changes(self, offer: Offer, arguments: Mapping[str, Value]) -> bool:
        return False
