"""Decides what a line calls for, and what the model is told along with it.

A small model cannot pick one fact out of thirty, tell that it does not know, or choose an action. It can put
the one fact that it is handed into its own words. So those decisions are made here, and it only speaks.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine_plugin.core.clauses import Clauses
from engine_plugin.language.evidence import Question, names
from engine_plugin.language.intent import Intent, Match
from engine_plugin.language.line import Line, Mood
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.similarity import Asking, Similarity, compare

# Log odds, from `evidence`.
_SURE, _POSSIBLE, _AS_LIKELY = -0.3, -2.6, 1.0
# Cosines, chosen on benchmarks/dialogue/tuning*.toml with minilm.
_LIKE_A_STOCK_LINE, _ON_THE_SUBJECT, _RELATED, _RECALLED = 0.6, 0.45, 0.2, 0.3
_MOST_CHOICES = 6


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
    """What any line may be compared with, to be embedded ahead of time."""
    lines = situation.book.lines
    wordings = [text for intent in situation.intents.values() for text in intent.texts]
    return [*_known(situation), *lines.get("identity", ()), *lines.get("small_talk", ()), *wordings]


def plan(text: str, situation: Situation) -> Asking[Plan]:
    book, intents = situation.book, situation.intents
    line = Line(text, book, {verb for intent in intents.values() for verb in intent.verbs}, situation.name)
    if situation.pending and situation.pending[0] in intents:
        name, earlier = situation.pending
        if match := intents[name].complete(earlier, line):
            return _act(name, match, book)
    asked = _with_subject(line, situation)
    question = Question(asked, situation.name)
    queries = [
        line.raw,
        asked.raw,
        question.text,
        *(one for intent in intents.values() for one in intent.queries(line)),
    ]
    memories = _memories(line, situation)
    similarity = yield from compare(queries, [*stock_texts(situation), *memories])
    context = " ".join(situation.exchanges[-1]) if situation.exchanges else ""
    matches = [(name, match) for name, intent in intents.items() if (match := intent.match(line, similarity, context))]
    if matches:
        return _act(*max(matches, key=lambda pair: pair[1].score), book)
    return _answer(text, asked, question, situation, similarity, memories)


def after_action(text: str, result: str, refused: bool, book: Phrasebook) -> Plan:
    told = book.prompt["refused" if refused else "done"].format(line=text, result=book.to_listener(result))
    return Plan(told.replace(" )", ")"), book.lines.get("refusal", "") if refused else "")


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


def _answer(
    text: str, line: Line, question: Question, situation: Situation, similarity: Similarity, memories: Mapping[str, str]
) -> Plan:
    book, known, forms = situation.book, _known(situation), [line.raw, question.text]
    nearest = similarity.best(forms, known)
    own_facts = similarity.best(forms, situation.facts)

    def like(kind: str) -> bool:
        return similarity.best([question.text], book.lines.get(kind, ())) >= max(_LIKE_A_STOCK_LINE, own_facts)

    def noting(*facts: str) -> str:
        return str(book.prompt["facts"].format(line=text, facts=" ".join(facts)))

    asks = bool(line.said(Mood.QUESTION))
    if _questions_identity(line, situation.name) or (asks and like("identity") and question.personal):
        return _introduction(situation)
    if memories and similarity.best(forms, memories) >= max(_RECALLED, nearest - 0.05):
        memory = max(memories, key=lambda memory: similarity.best(forms, [memory]))
        opening = book.lines.get(memories[memory], "")
        said = book.to_listener(memory, quoted=True) if memories[memory] == "you_told_me" else memory
        return Plan(book.prompt["memory"].format(line=text, memory=f"{opening} {said}".strip()), opening)
    odds = question.weigh(known, *(similarity.each(form, known) for form in forms)) or [(_POSSIBLE - 1, "")]
    best, fact = odds[0]
    if not asks or not book.complete:
        fact = max(known, key=lambda fact: similarity.best(forms, [fact]), default="")
        return Plan(noting(fact) if nearest >= _ON_THE_SUBJECT else text)
    if like("small_talk") or not book.content(question.text):
        return Plan(text)
    likely = [fact for score, fact in odds[:2] if score >= best - _AS_LIKELY]
    if best >= _SURE:
        return Plan(noting(*reversed(likely)))
    possible = best >= _POSSIBLE and similarity.best(forms, [fact]) >= _RELATED
    if situation.improvises or (question.personal and not question.exact):
        return Plan(noting(fact) if possible else text)
    if possible:
        return Plan(
            opening=book.lines["unsure"].format(facts=" ".join(book.to_speaker(one, situation.name) for one in likely))
        )
    openings = book.lines["unknown"]
    return Plan(text, openings[len(situation.exchanges) % len(openings)], brief=True)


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


def _memories(line: Line, situation: Situation) -> dict[str, str]:
    """What the line could be asking to have recalled, each with the key of the words that lead into it."""
    book = situation.book
    if not line.said(Mood.QUESTION):
        return {}
    if book.has("recall_own", line.normal):
        return {reply: "i_told_you" for _, reply in situation.exchanges if reply}
    if book.has("recall", line.normal):
        return {heard: "you_told_me" for heard, _ in reversed(situation.exchanges) if heard and heard[-1] != "?"}
    return {}


def _known(situation: Situation) -> list[str]:
    return [*situation.facts, *_persona(situation)]


def _persona(situation: Situation) -> list[str]:
    """Its sentences, as facts. The first is often only a description: "A gruff blacksmith"."""
    sentences = [one.strip() for one in Clauses().sentences(situation.persona, last=True)]
    if sentences and re.match(r"(An?|The) ", sentences[0]) and situation.book.code == "en":
        sentences[0] = f"{situation.name} is {sentences[0][0].lower()}{sentences[0][1:]}"
    return sentences
