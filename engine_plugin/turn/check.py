"""Whether a sentence that the model wrote may be said. Pure."""

import enum
import functools
from collections.abc import Iterator

from engine_plugin.characters.character import Character
from engine_plugin.core import mentions
from engine_plugin.core.languages import Language
from engine_plugin.core.results import Values
from engine_plugin.turn.brief import Brief, Question

_RUN = 3
"""So many words in a row from the persona are a reading of it."""
_ECHO_RUN = 6
_NEWEST = 1000
"""Most figures come from so many characters at the prompt's end, and then the rest need not be read."""


class DropReason(enum.Enum):
    """The value is the reason that `turn.why` gives."""

    FIGURE = "It has a number with no source."
    NAME = "It has a name with no source."
    PERSONA = "It reads out the persona."
    INSTRUCTIONS = "It reads out the instructions."
    MACHINE = "It steps out of character."
    CLAIM = "It claims or promises what did not run."
    DENIAL = "It denies what did run."
    CONSENT = "It agrees, though nothing ran."
    SILENT = "It has no words to say."
    UNFINISHED = "The token limit cut it short."
    NO_QUESTION = "It does not ask what had to be asked."


class ReplyChecker:
    def __init__(self, character: Character, language: Language, brief: Brief, prompt: Values) -> None:
        self._character, self._language, self._brief, self._prompt = character, language, brief, prompt

    def fault(self, sentence: str) -> DropReason | None:
        text = sentence.strip().replace("’", "'")  # noqa: RUF001
        return self._of_manner(text) or self._of_deeds(text) or self._of_sources(text)

    def _of_manner(self, text: str) -> DropReason | None:
        language, persona, said = self._language, self._character.persona, mentions.words(text)
        if (runs := _runs(said, language) & _private(persona, language)) and runs - self._public:
            return DropReason.PERSONA
        if not _instructions(language).isdisjoint(_windows(said, _ECHO_RUN)):
            return DropReason.INSTRUCTIONS
        if language.machine.search(text) and not language.machine.search(" ".join([persona, *self._brief.facts])):
            return DropReason.MACHINE
        return None

    def _of_deeds(self, text: str) -> DropReason | None:
        language, brief = self._language, self._brief
        if text.endswith("?"):  # Only its last clause asks.
            text = text.rpartition(", ")[0]
        promise, claim = language.promise.search(text), language.claim.search(text)
        if (promise or claim) and self._restates(text):
            return None
        if brief.done and not brief.cannot:
            ran = {language.stem(word) for word in mentions.words(" ".join([brief.line[-_NEWEST:], *brief.done]))}
            if promise and language.stem(promise["verb"].lower()) not in ran:
                return DropReason.CLAIM
            return DropReason.DENIAL if not brief.refused and language.denial.search(text) else None
        if promise or (claim and not (brief.found and claim[0].lower().startswith("here"))):
            return DropReason.CLAIM
        consent = language.consent.match(text) if brief.from_player else None
        return DropReason.CONSENT if consent and not self._answers(text[consent.end() :]) else None

    def _of_sources(self, text: str) -> DropReason | None:
        if self._character.improvises:
            return None
        if (figures := self._language.figures(text)) and not (figures <= self._new_figures or figures <= self._figures):
            return DropReason.FIGURE
        names = (word for name in mentions.names(text, self._language) for word in mentions.words(name))
        return DropReason.NAME if any(word.removesuffix("s") not in self._sources for word in names) else None

    def _restates(self, text: str) -> bool:
        """Whether a fact or a result has all of its longer words, as with "The festival is coming up"."""
        brief, stem = self._brief, self._language.stem
        said = {stem(word) for word in mentions.words(text) if len(word) > 3}
        given = (*brief.facts, *brief.found, *brief.refused)
        return bool(said) and any(said <= set(map(stem, mentions.words(one))) for one in given)

    def _answers(self, rest: str) -> bool:
        """Whether what follows "Sure" is more than a word of address, and the player has not just been refused."""
        return len(rest.split()) > 3 and not (self._brief.refused or self._brief.cannot)

    @functools.cached_property
    def _sources(self) -> str:
        prompt = self._prompt
        past = [one["content"] for one in (*(prompt.get("examples") or ()), *(prompt.get("history") or ()))]
        return "\n".join([prompt.get("system") or "", *past, prompt["text"], *self._character.terms]).casefold()

    @functools.cached_property
    def _new_figures(self) -> set[float]:
        return self._language.all_figures(self._prompt["text"][-_NEWEST:])

    @functools.cached_property
    def _figures(self) -> set[float]:
        """The instructions say "one or two sentences", which is no source."""
        stock = self._language.prompt["system"].rpartition("\n")[2].format(name=self._character.name).casefold()
        return self._language.all_figures(self._sources.replace(stock, ""))

    @functools.cached_property
    def _public(self) -> set[tuple[str, ...]]:
        """What a fact or a result says may be said, even if the persona has it too."""
        brief = self._brief
        given = [*brief.facts, *brief.found, *brief.done, *brief.refused, *(one for _, one in self._character.examples)]
        return _runs(mentions.words(" ".join(given)), self._language)


def asks(sentence: str, question: Question, language: Language) -> bool:
    said = set(map(language.stem, mentions.words(f"{sentence} {language.with_digits(sentence)}")))
    wanted = (language.stem(word) for text in question.covers for word in mentions.words(text))
    return sentence.rstrip().endswith("?") and language.prompt["or"] not in said and said.issuperset(wanted)


@functools.lru_cache(maxsize=256)
def _private(persona: str, language: Language) -> frozenset[tuple[str, ...]]:
    """Anyone can see what a character is, so "a gruff blacksmith" at its start is no secret."""
    role = language.role.match(persona)
    words = mentions.words(persona)
    return frozenset(_runs(words, language) - _runs(mentions.words(role[0]) if role else [], language))


@functools.cache
def _instructions(language: Language) -> frozenset[tuple[str, ...]]:
    notes = [
        text for key, text in language.prompt.items() if key in ("system", "grounded", "done", "cannot", "unknown")
    ]
    return frozenset(run for text in notes for run in _windows(mentions.words(text), _ECHO_RUN))


def _runs(words: list[str], language: Language) -> set[tuple[str, ...]]:
    """Those that are more than small words."""
    telling = (run for run in _windows(words, _RUN) if sum(len(word) > 3 for word in run) > 1)
    return {tuple(map(language.stem, run)) for run in telling}


def _windows(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
