"""Decides what a line calls for, and what the model is told along with it.

A small model cannot pick one fact out of thirty, tell that it does not know, or choose an action. It can put
the one fact that it is handed into its own words. So those decisions are made here, and it only speaks.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine_plugin.core.clauses import Clauses
from engine_plugin.language.evidence import Question, names
from engine_plugin.language.intent import Intent, Match
from engine_plugin.language.line import Line, Mood
from engine_plugin.language.memories import Memories
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.similarity import Asking, Similarity, compare

# Log odds, from `evidence`.
_SURE, _POSSIBLE, _AS_LIKELY = -0.3, -3.0, 1.2
# Cosines, chosen on benchmarks/dialogue/tuning*.toml with minilm.
_LIKE_A_STOCK_LINE, _ON_THE_SUBJECT, _CLOSE, _RELATED, _AS_NEAR = 0.6, 0.45, 0.3, 0.2, 0.08
_SAME_SUBJECT = 0.6
_TOLD_SHARE = 0.6
_CONTEXT_CHARACTERS = 300
_CONVERSED_FACTS = 300  # Each is read word by word, on the game's thread.
_MOST_CHOICES = 6
_LEADING_WORDS = 3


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


def stock_texts(situation: Situation) -> list[str]:
    """What any line may be compared with, besides facts and memories."""
    lines = situation.book.lines
    wordings = [text for intent in situation.intents.values() for text in intent.texts]
    return [*lines.get("identity", ()), *lines.get("small_talk", ()), *wordings]


def known(situation: Situation) -> list[str]:
    return [*situation.facts, *_persona(situation)]


def plan(text: str, situation: Situation) -> Asking[Plan]:
    book, intents = situation.book, situation.intents
    line = Line(text, book, {verb for intent in intents.values() for verb in intent.wording.verbs}, situation.name)
    name, earlier = situation.pending or ("", None)
    if earlier and name in intents and (match := intents[name].complete(earlier, line)):
        return _act(name, match, book)
    question = Question(_with_subject(line, situation), situation.name)
    requests = [query for intent in intents.values() for query in intent.queries(line)]
    facts, memories = known(situation), Memories(line, situation.exchanges)
    queries = [question.line.raw, question.text, *requests]
    similarity = yield from compare(queries, stock_texts(situation), [*facts, *memories.texts])
    context = " ".join(said[-_CONTEXT_CHARACTERS:] for pair in situation.exchanges[-1:] for said in pair)
    matches = [(name, match) for name, intent in intents.items() if (match := intent.match(line, similarity, context))]
    if matches:
        return _act(*max(matches, key=lambda pair: pair[1].score), book)
    return _Reply(text, question, situation, facts, similarity).plan(memories)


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

    def __init__(
        self, text: str, question: Question, situation: Situation, facts: list[str], similarity: Similarity
    ) -> None:
        self._text, self._question, self._situation, self._similarity = text, question, situation, similarity
        self._book, self._line, self._known = situation.book, question.line, facts
        scores = [similarity.bulk(form) for form in (self._line.raw, question.text)]
        self._scores = [row[: len(facts)] for row in scores]
        self._to_memories = np.maximum(*scores)[len(facts) :]
        self._cosines = np.maximum(*self._scores)
        self._nearest = float(self._cosines.max(initial=0))

    def plan(self, memories: Memories) -> Plan:
        book, line, question = self._book, self._line, self._question
        asks = bool(line.said(Mood.QUESTION))
        about_itself = asks and question.personal and not book.has("owning", question.text) and self._like("identity")
        if about_itself or _questions_identity(line, self._situation.name):
            return _introduction(self._situation)
        if said := memories.pick(self._to_memories, self._nearest - _AS_NEAR):
            return self._recall(memories.kind, said)
        if asks and self._like("small_talk"):
            return Plan(self._text)
        if asks and book.complete and book.content(line.normal):
            return self._answer()
        return self._chat()

    def _answer(self) -> Plan:
        book, question, situation = self._book, self._question, self._situation
        odds = question.weigh(self._known, *self._scores)
        best = odds[0][0] if odds else -math.inf
        # With no "who" or "where" it is often small talk, such as "Cold, isn't it?"
        pointed = book.has("pointed", question.text) or question.names
        if best >= _SURE and self._nearest >= (_RELATED if pointed else _CLOSE):
            likely = [fact for score, fact in odds[:2] if score >= max(_SURE - _AS_LIKELY, best - _AS_LIKELY)]
            spoken = [book.to_speaker(fact, situation.name) for fact in likely]
            return Plan(self._noting(*spoken), " ".join([*spoken[:-1], _lead(spoken[-1])]))
        if situation.improvises or not pointed or (question.personal and not question.exact):
            return self._chat(_CLOSE if best >= _POSSIBLE else _ON_THE_SUBJECT)
        if self._nearest >= (_RELATED if best >= _POSSIBLE else _SAME_SUBJECT):
            near = [fact for _, fact in odds if self._cosines[self._known.index(fact)] >= self._nearest - _AS_NEAR]
            spoken = [book.to_speaker(fact, situation.name) for fact in near[:2] or [odds[0][1]]]
            return Plan(opening=book.lines["unsure"].format(facts=" ".join(spoken)))
        openings = book.lines["unknown"]
        return Plan(self._text, openings[len(situation.exchanges) % len(openings)], brief=True)

    def _chat(self, least: float = _ON_THE_SUBJECT) -> Plan:
        return Plan(self._noting(self._known[self._cosines.argmax()]) if self._nearest >= least else self._text)

    def _recall(self, kind: str, said: str) -> Plan:
        opening = self._book.lines.get(kind, "")
        told = self._book.prompt["memory"].format(line=self._text, memory=f"{opening} {said}".strip())
        return Plan(told, f"{opening} {_lead(said)}" if opening else "")

    def _like(self, kind: str) -> bool:
        likeness = self._similarity.best([self._question.text], self._book.lines.get(kind, ()))
        return likeness >= max(_LIKE_A_STOCK_LINE, float(self._cosines[: len(self._situation.facts)].max(initial=0)))

    def _noting(self, *facts: str) -> str:
        return str(self._book.prompt["facts"].format(line=self._text, facts=" ".join(facts)))


def _questions_identity(line: Line, name: str) -> bool:
    book = line.book
    if any(book.has("identity", clause.text) for clause in line.clauses):
        return True
    others = names(book, line.raw) - set(book.normal(name).split())
    return any(
        set(line.normal[found.end() :].split()[:2]) & others
        and line.normal[found.end() :].split()[0] not in book.joiners
        for found in book.pattern("renaming").finditer(line.normal)
    )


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
    sentences = [one.strip() for one in Clauses().sentences(situation.persona, last=True)]
    if sentences and re.match(r"(An?|The) ", sentences[0]) and situation.book.code == "en":
        sentences[0] = f"{situation.name} is {sentences[0][0].lower()}{sentences[0][1:]}"
    return sentences
