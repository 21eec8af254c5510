"""An action as the planner knows it, and a call of it that may still lack an argument."""

from dataclasses import dataclass
from typing import Any

from engine_plugin.language import arguments
from engine_plugin.language.line import Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.wording import Wording


@dataclass(frozen=True)
class Match:
    arguments: dict[str, Any]
    missing: Parameter | None


class Intent:
    def __init__(self, wording: Wording) -> None:
        self.wording, book = wording, wording.book
        requests = wording.examples[Mood.REQUEST]
        self.offloads, offers, wants = (
            any(book.has(kind, text) for text in requests) for kind in ("offloading", "offering", "wanting")
        )
        self.only_receives, self.gives = offers and not wants, wants
        pairs = [one for pair in book.opposites for one in (pair, pair[::-1])]
        self.opposites = [(ours, word) for ours, word in pairs if ours in wording.words and word not in wording.words]
        self.undoing = wording.meaning(" . ".join(word for ours, word in self.opposites if ours in wording.verbs))
        self.introduces = any(book.has("identity", text) for text in requests)
        self.owned = any(wording.is_owned(text) for text in requests)
        values = [said for one in wording.parameters for said in one.choices]
        groups = (*wording.examples.values(), wording.unmasked, wording.topics, wording.verbs, wording.phrases, values)
        self.texts = [text for group in groups for text in group] + [one.name for one in wording.switches.values()]
        """What lines are compared with."""

    def complete(self, earlier: Match, line: Line) -> Match | None:
        """Take a line as the answer to the question that `earlier` led to. None if it is not one."""
        given = arguments.answer(self.wording, earlier.missing, line) if earlier.missing else {}
        return self.filled(earlier.arguments | given) if given else None

    def filled(self, given: dict[str, Any]) -> Match:
        parameters = self.wording.parameters
        filled = {one.name: one.default for one in parameters if one.default is not MISSING} | given
        return Match(filled, next((one for one in parameters if one.name not in filled), None))
