"""Decides what a line calls for, and what the model is told along with it.

A small model cannot pick one fact out of thirty, tell that it does not know, or choose an action. It can put
the one fact that it is handed into its own words. So those decisions are made here, and it only speaks.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine_plugin.core.clauses import Clauses
from engine_plugin.language.choice import Candidate, candidates, choose
from engine_plugin.language.evidence import Question
from engine_plugin.language.intent import Intent, Match
from engine_plugin.language.line import Line, Mood
from engine_plugin.language.memories import Memories
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.request import Request
from engine_plugin.language.similarity import Asking, Scores, Similarity, compare
from engine_plugin.language.subject import Subject

# Chances, from `evidence`: that a fact is stated, that it is offered in doubt, and that a second goes with it.
_SURE, _POSSIBLE, _ALSO = 0.55, 0.06, 0.1
_ENQUIRY_ODDS = -0.5  # Taken for small talk, a question is left to the model, which may invent.
_BEYOND_DOUBT = 0.7  # Then it is stated even if the line looks like small talk.
# Cosines, chosen on benchmarks/dialogue/tuning/ with minilm.
_ON_THE_SUBJECT, _AS_NEAR = 0.45, 0.08
_TOLD_SHARE = 0.6
_CONTEXT_CHARACTERS = 300
_CONVERSED_FACTS = 300  # Each is read word by word, on the game's thread.
_MOST_CHOICES = 6
_LEADING_WORDS = 3
_STOCK_LINES = ("identity", "enquiries", "small_talk", "idle")
_HE_OR_SHE = re.compile(r"^(He|She)(?= )")


@dataclass(frozen=True)
class Situation:
    book: Phrasebook
    name: str
    persona: str
    facts: Sequence[str]
    exchanges: Sequence[tuple[str, str]]
    """What the player said and what the character answered, oldest first."""
    intents: Mapping[str, Intent]
    pending: tuple[str, Match] | None = None
    """An action whose missing argument the character has just asked for."""
    improvises: bool = False


@dataclass(frozen=True)
class Plan:
    text: str = ""
    """The player's turn as the model sees it. With none, the opening is the whole reply."""
    opening: str = ""
    """The reply's first words, which the model continues."""
    brief: bool = False
    """The reply ends with its first clause, before the model can add a guess."""
    action: tuple[str, Match] | None = None


@dataclass(frozen=True)
class Reading:
    """All that is weighed about a line."""

    question: Question
    facts: list[str]
    memories: Memories
    similarity: Similarity
    candidates: list[Candidate]
    persona_from: int
    """Where the persona's sentences begin among the facts."""

    @functools.cached_property
    def cosines(self) -> Scores:
        """To each fact, then to each memory."""
        return np.maximum(self.similarity.bulk(self.question.line.raw), self.similarity.bulk(self.question.text))

    @functools.cached_property
    def subject(self) -> Subject:
        parts = self.cosines[: self.persona_from], self.cosines[self.persona_from : len(self.facts)]
        fact, persona = (float(part.max(initial=0)) for part in parts)
        role = " ".join(self.facts[self.persona_from : self.persona_from + 1])
        return Subject(self.question, self.similarity, fact, persona, role)


def stock_texts(situation: Situation) -> list[str]:
    """What any line may be compared with, besides facts and memories."""
    lines = [text for kind in _STOCK_LINES for text in situation.book.lines.get(kind, ())]
    return [*lines, *(text for intent in situation.intents.values() for text in intent.texts)]


def known(situation: Situation) -> list[str]:
    return [*situation.facts, *_persona(situation)]


def plan(text: str, situation: Situation) -> Asking[Plan]:
    book, intents, line = situation.book, situation.intents, parse(text, situation)
    name, earlier = situation.pending or ("", None)
    if earlier and name in intents and (match := intents[name].complete(earlier, line)):
        return _act(name, match, book)
    reading = yield from read(line, situation)
    if action := choose(reading.candidates, fitted=book.complete):
        return _act(*action, book)
    return _Reply(text, reading, situation).plan()


def parse(text: str, situation: Situation) -> Line:
    verbs = {verb for intent in situation.intents.values() for verb in intent.wording.verbs}
    return Line(text, situation.book, verbs, situation.name)


def read(line: Line, situation: Situation) -> Asking[Reading]:
    question = Question(_with_subject(line, situation), situation.name)
    requests = [Request(name, intent, line) for name, intent in situation.intents.items()]
    facts, memories = known(situation), Memories(line, situation.exchanges)
    queries = [*question.queries(), *(query for request in requests for query in request.queries())]
    similarity = yield from compare(queries, stock_texts(situation), [*facts, *memories.texts])
    context = " ".join(said[-_CONTEXT_CHARACTERS:] for pair in situation.exchanges[-1:] for said in pair)
    nearest = float(similarity.bulk(question.text)[: len(situation.facts)].max(initial=0)) if question.asks else 0.0
    found = [one for request in requests for one in candidates(request, similarity, context, nearest)]
    return Reading(question, facts, memories, similarity, found, len(situation.facts))


def after_action(text: str, result: str, refused: bool, situation: Situation) -> Plan:
    book, kind = situation.book, "refused" if refused else "done"
    said = book.to_speaker(result, situation.name, only_name=True)
    told = book.prompt[kind].format(line=text, result=said).replace(" )", ")")
    if not said:
        return Plan(told, book.lines.get(f"{kind}_alone", ""), brief=True)
    return Plan(told, f"{book.lines.get(kind, '')} {_lead(said) if book.complete else ''}".strip())


def unsaid(facts: Sequence[str], said: str, book: Phrasebook) -> list[str]:
    """The facts that `said` has not already given, so that characters do not repeat one another."""
    used = set(said.lower().replace(".", " ").replace(",", " ").split())

    def told(fact: str) -> bool:
        own = set(fact.lower().rstrip(".").replace(",", " ").split()) - book.plain
        return len(own & used) > _TOLD_SHARE * len(own)

    return [fact for fact in facts[-_CONVERSED_FACTS:] if not told(fact)] if used else list(facts)


def _lead(sentence: str) -> str:
    """Its first words, to begin the reply with. Left to itself, a small model often says the opposite."""
    said = sentence.split()
    return " ".join(said[: max(_LEADING_WORDS, len(said) // 2)])


def _act(name: str, match: Match, book: Phrasebook) -> Plan:
    if not (missing := match.missing):
        return Plan(action=(name, match))
    first_names = [said for said, value in missing.choices.items() if said == _first_name(missing.choices, value)]
    if 0 < len(first_names) <= _MOST_CHOICES:
        choices = f" {book.prompt['or']} ".join(filter(None, [", ".join(first_names[:-1]), first_names[-1]]))
        return Plan(opening=book.prompt["choose"].format(choices=choices), action=(name, match))
    return Plan(opening=book.prompt["missing"].format(name=missing.name.replace("_", " ")), action=(name, match))


def _first_name(choices: Mapping[str, object], value: object) -> str:
    return next(said for said, other in choices.items() if other == value)


class _Reply:
    """For a line that asks for no action."""

    def __init__(self, text: str, reading: Reading, situation: Situation) -> None:
        self._text, self._reading, self._situation, self._book = text, reading, situation, situation.book
        self._cosines = reading.cosines[: len(reading.facts)]
        self._nearest = float(self._cosines.max(initial=0))

    def plan(self) -> Plan:
        reading, memories = self._reading, self._reading.memories
        if reading.subject.outright:
            return _introduction(self._situation)
        if said := memories.pick(reading.cosines[len(reading.facts) :], self._nearest - _AS_NEAR):
            return self._recall(memories.kind, said)
        asks = self._book.complete and reading.question.asks
        ranked = reading.question.chances(reading.facts, reading.similarity)[:2] if asks else []
        answered = any(chance >= _BEYOND_DOUBT and fact in self._situation.facts for chance, fact in ranked)
        if not answered and reading.subject.seems_identity():
            return _introduction(self._situation)
        return self._answer(ranked) if asks else self._chat()

    def _answer(self, ranked: Sequence[tuple[float, str]]) -> Plan:
        book, reading, situation = self._book, self._reading, self._situation
        enquires = reading.subject.enquiry_odds() > _ENQUIRY_ODDS
        likely = [pair for pair in ranked if pair[0] >= _ALSO]
        if sum(chance for chance, _ in likely) >= (_SURE if enquires else _BEYOND_DOUBT):
            # All of it opens the reply: handed half, a small model drops or changes the rest one time in ten.
            spoken = self._spoken(likely)
            return Plan(self._noting(spoken), spoken)
        possible = [pair for pair in ranked if pair[0] >= _POSSIBLE]
        if situation.improvises or not enquires or not (possible or reading.question.line.said(Mood.QUESTION)):
            return Plan(self._noting(likely[0][1])) if likely else self._chat()
        if possible:
            offered = [pair for pair in ranked if pair[0] >= _ALSO * ranked[0][0]]
            return Plan(opening=book.lines["unsure"].format(facts=self._spoken(offered)))
        openings = book.lines["unknown"]
        return Plan(self._text, openings[len(situation.exchanges) % len(openings)], brief=True)

    def _spoken(self, chosen: Sequence[tuple[float, str]]) -> str:
        return " ".join(_sentence(self._book.to_speaker(fact, self._situation.name)) for _, fact in chosen)

    def _chat(self) -> Plan:
        return Plan(
            self._noting(self._reading.facts[self._cosines.argmax()])
            if self._nearest >= _ON_THE_SUBJECT
            else self._text
        )

    def _recall(self, kind: str, said: str) -> Plan:
        opening = self._book.lines.get(kind, "")
        told = self._book.prompt["memory"].format(line=self._text, memory=f"{opening} {said}".strip())
        return Plan(told, f"{opening} {_lead(said)}" if opening else "")

    def _noting(self, facts: str) -> str:
        return str(self._book.prompt["facts"].format(line=self._text, facts=facts))


def _sentence(fact: str) -> str:
    """A list item in a lore file may have no full stop."""
    return f"{fact}." if fact[-1:].isalnum() else fact


def _introduction(situation: Situation) -> Plan:
    """The model is not shown the question: given the words "an AI", a small one agrees."""
    book, name = situation.book, situation.name
    about = " ".join(_persona(situation)[:1])
    text = (
        book.prompt["facts"].format(line=book.lines["identity"][0], facts=about) if about else book.lines["identity"][0]
    )
    return Plan(text, book.lines["introduction"].format(name=name))


def _with_subject(line: Line, situation: Situation) -> Line:
    """ "How much is it?" is asked of whatever the player named last."""
    book = line.book
    bare = line.normal
    for asks, _ in book.answers:
        bare = asks.sub(" ", bare)
    if not (situation.exchanges and line.said(Mood.QUESTION) and book.has("referring", line.normal)):
        return line
    if set(book.content(bare)) - book.light_verbs:
        return line
    before = book.normal(situation.exchanges[-1][0][-200:])
    subject = " ".join([word for word in book.content(before) if word not in book.verbs][-3:])
    return Line(book.pattern("referring").sub(subject, line.normal, 1) + "?", book) if subject else line


def _persona(situation: Situation) -> list[str]:
    """Its sentences, as facts. The first is often only a description: "A gruff blacksmith"."""
    sentences = list(_sentences(situation.persona))
    if sentences and re.match(r"(An?|The) ", sentences[0]) and situation.book.code == "en":
        sentences[0] = f"{situation.name} is {sentences[0][0].lower()}{sentences[0][1:]}"
    return [_HE_OR_SHE.sub(lambda _: situation.name, one) for one in sentences]


@functools.lru_cache(maxsize=256)
def _sentences(text: str) -> tuple[str, ...]:
    return tuple(one.strip() for one in Clauses().sentences(text, last=True))
