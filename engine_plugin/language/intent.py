"""Whether a line asks for one action, and with which arguments."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.language import arguments
from engine_plugin.language.arguments import Choices, Mention
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.similarity import Similarity

# Cosines, chosen on benchmarks/dialogue/tuning*.toml with minilm.
_REQUESTED = 0.42
"""A request this close to an example or the description fires."""
_SAME_MOOD = 0.62
"""So does a question, remark or refusal this close to an example of its own kind."""
_OTHER_DEED = 0.8
"""And a request this close, even if its verb is of another kind."""
_NAMED, _NAMED_ELSEWHERE, _WORDED = 0.25, 0.1, 0.1
"""Added for naming a value in the request, or in another clause, and for using a word of the action's own."""
_INCOMPLETE = 0.55
"""A request that lacks an argument must be this close before the character asks for it."""
_SYNONYM, _SYNONYM_LEAD, _HINT, _FLAG_SYNONYM = 0.72, 0.15, 0.5, 0.55
"""A word this close to one value stands for it. "Axe" is nearly as close to "sword", so at a hint it only asks."""

_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_MASK = "item"


@dataclass(frozen=True)
class Match:
    score: float
    arguments: dict[str, Any]
    missing: Parameter | None


class Intent:
    def __init__(
        self, name: str, description: str, examples: Sequence[str], parameters: Sequence[Parameter], book: Phrasebook
    ) -> None:
        self.parameters, self._book = parameters, book
        self._free = next((one for one in parameters if one.kind is str), None)
        about = book.normal(name.replace("_", " ")), book.normal(description)
        said = [book.normal(_PLACEHOLDER.sub(" ", example)) for example in examples]
        values = {book.stem(word) for one in parameters for value in one.choices for word in book.normal(value).split()}
        self._words = {word for text in (*about, *said) for word in text.split()} - {"player", "player's"}
        self._frame = {book.stem(word) for word in self._words} - values
        self.verbs = {text.partition(" ")[0] for text in about} - book.plain
        self._choices = {one.name: Choices(one, book, self._frame) for one in parameters if one.choices}
        self._before = {
            book.stem(lead[-1])
            for example in examples
            for found in _PLACEHOLDER.finditer(example)
            if (lead := book.normal(example[: found.start()]).split())
        }
        self._tail = any(re.search(r"\}\s+\w", example) for example in examples)
        self._examples: dict[Mood, list[str]] = {Mood.REQUEST: [text for text in about if text]}
        for example in examples:
            line = Line(_PLACEHOLDER.sub(self._fill, example), book, self.verbs)
            for clause in line.said(Mood.REQUEST) or line.clauses[-1:]:
                masked = self._masked(clause.text)
                self._examples.setdefault(clause.mood, []).append(masked)
                if clause.mood is Mood.REMARK and clause.verb not in book.plain:  # A verb that the book lacks.
                    self.verbs.add(clause.verb)
                if clause.mood in (Mood.REMARK, Mood.QUESTION):
                    self._examples[Mood.REQUEST].append(masked)
        self._deeds = {verb for kind in book.verb_kinds if kind & self._words for verb in kind}
        requests = " | ".join(self._examples[Mood.REQUEST])
        self._offloads = any(book.has("offloading", text) for text in self._examples[Mood.REQUEST])
        self._owned = self._is_owned(requests)

    @property
    def texts(self) -> list[str]:
        """What `match` compares lines with."""
        groups = (*self._examples.values(), *(one.choices for one in self.parameters))
        return [text for group in groups for text in group] + [_flag(one) for one in self.parameters]

    def queries(self, line: Line) -> list[str]:
        clauses = self._candidates(line)
        wanted = [form for clause in clauses for form in self._forms(line, clause)]
        if clauses and any(one.choices or one.default is False for one in self.parameters):
            wanted += self._loose_words(line)
        return wanted

    def match(self, line: Line, similarity: Similarity, context: str) -> Match | None:
        """`context` is what was said last, which "I'll take it" refers to."""
        found = [self._match(line, clause, similarity, context) for clause in self._candidates(line)]
        return max(filter(None, found), key=lambda match: (not match.missing, match.score), default=None)

    def complete(self, earlier: Match, line: Line) -> Match | None:
        """Take a line as the answer to the question that `earlier` led to. None if it is not one."""
        wanted, clauses = earlier.missing, line.said(Mood.REQUEST, Mood.REMARK)
        if not wanted or not clauses:
            return None
        said = self._tokens(clauses)
        if wanted.choices:
            value = _only(self._choices[wanted.name].find(said))
        elif wanted.kind is str:
            value = arguments.free_text(self._book, line.raw, self._frame, self._before, self._tail) or MISSING
        else:
            value = next(iter(arguments.numbers(said, wanted.kind or int)), MISSING)
        return None if value is MISSING else self._filled(earlier.score, {**earlier.arguments, wanted.name: value})

    def _candidates(self, line: Line) -> list[Clause]:
        return [
            clause
            for clause in line.clauses
            if clause.mood in self._examples or (clause.mood is Mood.REMARK and self._is_order(line, clause))
        ]

    def _is_order(self, line: Line, clause: Clause) -> bool:
        """Such as "Two stamps": a value with at most a number, opening a line that does nothing else."""
        rest = {word for word in self._masked(clause.text).split() if not word.isdigit()} - self._book.determiners
        others = line.clauses[1:]
        alone = all(
            one.mood is Mood.REQUEST or (one.mood is Mood.REMARK and not self._book.has("subject", one.text))
            for one in others
        )
        return rest == {_MASK} and clause is line.clauses[0] and alone

    def _match(self, line: Line, clause: Clause, similarity: Similarity, context: str) -> Match | None:
        book = self._book
        mood = Mood.REQUEST if self._is_order(line, clause) else clause.mood
        closeness = similarity.best(self._forms(line, clause), self._examples[mood])
        if self._contradicts(clause) or closeness < self._least(clause, mood):
            return None
        given, bonus = self._arguments(line, clause, similarity, context)
        if bonus and not self._offloads and book.has("offloading", clause.text):
            return None
        if bonus:
            closeness = max(closeness, _REQUESTED - _NAMED)
        wording = [word for word in book.content(clause.text) if word not in book.light_verbs]
        worded = any(book.stem(word) in self._frame or word in self._deeds for word in wording)
        # Any words will do for a str, so finding some shows nothing.
        match = self._filled(closeness + bonus + _WORDED * (worded - bool(self._free)), given)
        if match.missing:
            return match if closeness >= _INCOMPLETE or self._hinted(line, match.missing, similarity) else None
        return match if match.score >= _REQUESTED + _WORDED * bool(line.said(Mood.QUESTION) and not bonus) else None

    def _least(self, clause: Clause, mood: Mood) -> float:
        """How close a clause must be, whatever values it names."""
        book, verb = self._book, clause.verb
        if mood is not Mood.REQUEST:
            return _SAME_MOOD
        if verb in self._deeds or verb in self._words or verb in self.verbs:
            return 0.0
        if verb not in book.light_verbs and any(verb in kind for kind in book.verb_kinds):
            return _OTHER_DEED
        if self._is_owned(self._masked(clause.text)) and not self._owned:  # "Enchant my sword" buys none.
            return _SAME_MOOD
        return _REQUESTED if verb in book.verbs - book.light_verbs else 0.0

    def _is_owned(self, masked: str) -> bool:
        return any(
            masked[found.end() :].startswith(f" {_MASK}") for found in self._book.pattern("own").finditer(masked)
        )

    def _contradicts(self, clause: Clause) -> bool:
        """Such as "close the gate", to an action that opens it."""
        if any(one.kind is bool and one.default is not False for one in self.parameters):
            return False
        said = set(clause.text.split())
        return any(
            theirs in said and theirs not in self._words and ours in self._words and ours not in said
            and (theirs == clause.verb or self._book.has("particle", clause.text))
            for pair in self._book.opposites
            for ours, theirs in (pair, pair[::-1])
        )  # fmt: skip

    def _arguments(
        self, line: Line, clause: Clause, similarity: Similarity, context: str
    ) -> tuple[dict[str, Any], float]:
        book, given, bonus = self._book, {}, 0.0
        near = self._tokens([clause])
        others = self._tokens(one for one in line.said(Mood.REQUEST, Mood.REMARK, Mood.QUESTION) if one is not clause)
        for one in self.parameters:
            if choices := self._choices.get(one.name):
                places = [(near, _NAMED), (others, _NAMED_ELSEWHERE)]
                if book.has("pronoun", clause.text):
                    places.append((book.with_digits(book.normal(context)).split(), _NAMED))
                for said, worth in places:
                    if found := choices.find(said):
                        given[one.name], bonus = _only(found), max(bonus, worth)
                        near = _without(near, found) if said is near else near
                        break
                else:
                    given[one.name] = self._synonym(line, one, similarity)
                    bonus = max(bonus, _NAMED_ELSEWHERE * (given[one.name] is not MISSING))
        counts = 0
        for one in self.parameters:
            if one.kind is bool:
                loose = self._loose_words(line) if one.default is False else []
                alike = {word for word in loose if similarity.best([word], [_flag(one)]) >= _FLAG_SYNONYM}
                scope = [*near, *self._tokens(other for other in line.clauses if other is not clause)]
                given[one.name] = arguments.switch(book, one, scope if one.default is False else near, alike)
            elif one.kind is str:
                given[one.name] = self._free_text(line) or MISSING
            elif one.kind:
                spoken = arguments.numbers(near, one.kind) or arguments.numbers(others, one.kind)
                single = one.default is MISSING and bonus and book.has("single", clause.text)
                given[one.name] = spoken[counts] if counts < len(spoken) else one.kind(1) if single else MISSING
                counts += 1
        return {name: value for name, value in given.items() if value is not MISSING}, bonus

    def _synonym(self, line: Line, parameter: Parameter, similarity: Similarity) -> Any:
        loose = self._loose_words(line)
        ranked = sorted(((similarity.best(loose, [said]), said) for said in parameter.choices), reverse=True)
        score, value = ranked[0][0], parameter.choices[ranked[0][1]]
        second = next((other for other, said in ranked if parameter.choices[said] != value), 0.0)
        return value if score >= _SYNONYM and score - second >= _SYNONYM_LEAD else MISSING

    def _hinted(self, line: Line, parameter: Parameter, similarity: Similarity) -> bool:
        return similarity.best(self._loose_words(line), parameter.choices) >= _HINT if parameter.choices else False

    def _filled(self, score: float, given: dict[str, Any]) -> Match:
        defaults = {one.name: one.default for one in self.parameters if one.default is not MISSING}
        missing = next((one for one in self.parameters if one.name not in given and one.name not in defaults), None)
        return Match(score, defaults | given, missing)

    def _forms(self, line: Line, clause: Clause) -> list[str]:
        """The clause alone and with its setting, with the values taken out so that only the deed is compared."""
        whole = " ".join(one.text for one in line.said(Mood.REQUEST, Mood.REMARK, clause.mood))
        forms = [self._masked(clause.text), self._masked(whole)]
        if clause.mood is Mood.REQUEST and clause.rest:
            forms.append(self._masked(clause.rest))
        if value := self._book.normal(self._free_text(line)):
            forms += [form.replace(value, _MASK) for form in forms]
        return forms

    def _free_text(self, line: Line) -> str:
        return arguments.free_text(self._book, line.raw, self._frame, self._before, self._tail) if self._free else ""

    def _loose_words(self, line: Line) -> list[str]:
        book = self._book
        said = [word for clause in line.said(Mood.REQUEST, Mood.REMARK) for word in book.content(clause.text)]
        return [word for word in said if word not in book.light_verbs and book.stem(word) not in self._frame][:12]

    def _masked(self, text: str) -> str:
        said = self._book.with_digits(text).split()
        for choices in self._choices.values():
            for mention in reversed(choices.find(said)):
                said[mention.start : mention.end] = [_MASK]
        return " ".join(said)

    def _tokens(self, clauses: Iterable[Clause]) -> list[str]:
        return [word for clause in clauses for word in self._book.with_digits(clause.text).split()]

    def _fill(self, placeholder: re.Match[str]) -> str:
        counted = any(one.name == placeholder[1] and one.kind in (int, float) for one in self.parameters)
        return "2" if counted else _MASK


def _flag(parameter: Parameter) -> str:
    return parameter.name.replace("_", " ")


def _only(mentions: Sequence[Mention]) -> Any:
    """With two different values named, the character asks which."""
    return mentions[0].value if mentions and all(one.value == mentions[0].value for one in mentions) else MISSING


def _without(said: list[str], mentions: Sequence[Mention]) -> list[str]:
    return [word for at, word in enumerate(said) if not any(one.start <= at < one.end for one in mentions)]
