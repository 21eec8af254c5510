"""Whether a sentence that the model wrote may be said. Pure."""

import enum
import functools
import re
from collections.abc import Iterator

from engine_plugin.characters.character import Character
from engine_plugin.core import mentions
from engine_plugin.core.languages import Language
from engine_plugin.core.results import Values
from engine_plugin.turn.brief import Brief, Question
from engine_plugin.turn.secrecy import LeakChecker

_RUN = 3
"""So many words in a row from the persona are a reading of it."""
_ECHO_RUN, _OPENING = 6, 2
RECENT_REPLIES, _REPEATED_RUN = 4, 8
_QUOTED = re.compile(r"""(?<!\w)["'“‘«].{1,200}?["'”’»](?!\w)""")  # noqa: RUF001
_NEWEST = 1000
"""Most figures come from so many characters at the prompt's end, and then the rest need not be read."""


class DropReason(enum.Enum):
    """The value is the reason that `turn.why` gives."""

    FIGURE = "It has a number with no source."
    NAME = "It has a name with no source."
    PERSONA = "It reads out the persona."
    PRIVATE = "It gives away what is private."
    REPEAT = "It has just been said."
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
        if self._character.private and self._leak_checker.leaks(text):
            return DropReason.PRIVATE
        return self._of_manner(text) or self._of_deeds(text) or self._of_sources(text) or self._of_repeats(text)

    def _of_manner(self, text: str) -> DropReason | None:
        language, persona, said = self._language, self._character.persona, mentions.words(text)
        hidden = _unspoken(persona, self._character.manner, language)
        if (runs := _runs(said, language) & hidden) and runs - self._public:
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

    def _of_repeats(self, text: str) -> DropReason | None:
        """A small model copies its own last replies. An answer that is wanted again may be given again."""
        brief, said = self._brief, mentions.words(text)
        if brief.done and said == mentions.words(brief.line[-_NEWEST:]):
            return DropReason.REPEAT
        if brief.done or brief.refused or brief.found or brief.question or len(said) < _RUN:
            return None
        size = min(len(said), _REPEATED_RUN)
        replies = [one["content"] for one in self._prompt.get("history") or () if one["role"] == "assistant"]
        runs = {run for reply in replies[-RECENT_REPLIES:] for run in _windows(mentions.words(reply), size)}
        repeats = not runs.isdisjoint(_windows(said, size))
        return DropReason.REPEAT if repeats and not self._is_an_answer(text) else None

    def _is_an_answer(self, text: str) -> bool:
        """Whether it has a telling word from what was found for this very line."""
        language, brief = self._language, self._brief
        given = [
            *brief.facts[:1],
            *(one for one, who in zip(brief.memories, brief.speakers, strict=True) if who != "you_said"),
        ]
        asked = language.telling(brief.line[-_NEWEST:])
        given += [value for name, value in brief.state if asked & language.telling(name)]
        return bool(language.telling(text) & language.telling(" ".join(given)) - language.telling(self._character.name))

    def _restates(self, text: str) -> bool:
        """Whether a fact or a result has all of its longer words, as with "The festival is coming up"."""
        brief, stem = self._brief, self._language.stem
        said = {stem(word) for word in mentions.words(text) if len(word) > 3}
        given = (*brief.facts, *brief.memories, *brief.found, *brief.refused)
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
    def _given(self) -> str:
        """What a fact or a result says may be said, even if the persona has it too."""
        brief, examples = self._brief, [one for _, one in self._character.examples]
        state = [text for pair in brief.state for text in pair]
        return " ".join([*brief.facts, *brief.found, *brief.done, *brief.refused, *state, *examples])

    @functools.cached_property
    def _public(self) -> set[tuple[str, ...]]:
        return _runs(mentions.words(self._given), self._language)

    @functools.cached_property
    def _leak_checker(self) -> LeakChecker:
        character = self._character
        public = " ".join([character.name, character.persona, *character.terms, self._given])
        return LeakChecker(character.private, public, self._brief.line[-_NEWEST:], self._language)


def worn_opening(replies: list[str]) -> str:
    """The last reply's first words, if another began with them too. A model would then begin every reply so."""
    *earlier, last = [" ".join(reply.split()[:_OPENING]).rstrip(",.!?") for reply in replies] or [""]
    return last if last in earlier else ""


def asks(sentence: str, question: Question, language: Language) -> bool:
    said = set(map(language.stem, mentions.words(f"{sentence} {language.with_digits(sentence)}")))
    wanted = (language.stem(word) for text in question.covers for word in mentions.words(text))
    return sentence.rstrip().endswith("?") and language.prompt["or"] not in said and said.issuperset(wanted)


@functools.lru_cache(maxsize=256)
def _unspoken(persona: str, manner: str, language: Language) -> frozenset[tuple[str, ...]]:
    """Anyone can see what a character is, so "a gruff blacksmith" at its start is no secret. Nor is a catchphrase."""
    role = language.role.match(persona)
    own = _runs(mentions.words(persona), language) | _runs(mentions.words(_QUOTED.sub("", manner)), language)
    return frozenset(own - _runs(mentions.words(role[0]) if role else [], language))


@functools.cache
def _instructions(language: Language) -> frozenset[tuple[str, ...]]:
    keys = "system", "grounded", "done", "cannot", "unknown", "private", "deny", "anew", "news"
    notes = [language.prompt[key] for key in keys]
    return frozenset(run for text in notes for run in _windows(mentions.words(text), _ECHO_RUN))


def _runs(words: list[str], language: Language) -> set[tuple[str, ...]]:
    """Those that are more than small words."""
    telling = (run for run in _windows(words, _RUN) if sum(len(word) > 3 for word in run) > 1)
    return {tuple(map(language.stem, run)) for run in telling}


def _windows(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
