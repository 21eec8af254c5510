"""Fills an action's parameters from a line. A value is only ever one of those allowed, or copied from the line."""

import enum
import re
from collections.abc import Sequence
from typing import Any

from engine_plugin.language import spotting
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.spotting import Mention
from engine_plugin.language.wording import MASK, Wording

_SYNONYM, _SYNONYM_LEAD, _FLAG_SYNONYM = 0.55, 0.12, 0.55
"""Cosines, for words that the thesaurus does not rule out. Another thing of the kind is near several values at once."""
_UNCHECKED_SYNONYM = 0.72
"""For a language with no thesaurus. "Axe" is at 0.61 from "sword", and "blade" at 0.73."""
_COUNTED_WITHIN = 3  # Words, as in "two big red apples".
_LONGEST_ANSWER = 6  # Words.


class Naming(enum.IntEnum):
    """How firmly a line ties one of the action's values to the request."""

    NONE = 0
    GUESSED = 1
    """By the likeness of a word."""
    LOOSE = 2
    """In another clause, or at one remove, as in "a discount on the sword"."""
    SYNONYM = 3
    DIRECT = 4


def fill(
    wording: Wording, line: Line, clause: Clause, text: str, similarity: Similarity, context: str
) -> tuple[dict[str, Any], Naming]:
    """`text` is the value of a str. `context` is what was said last, which "I'll take it" refers to."""
    given, naming = {}, Naming.NONE
    others = [one for one in line.said(Mood.REQUEST, Mood.REMARK, Mood.QUESTION, Mood.MUSING) if one is not clause]
    for one in wording.parameters:
        if one.choices:
            given[one.name], firmness = _choice(wording, one, line, clause, others, similarity, context)
            naming = max(naming, firmness)
    counts = 0
    for one in wording.parameters:
        if one.kind is bool:
            given[one.name] = _switch(wording, one, line, clause, similarity)
        elif one.kind is str:
            given[one.name] = text or MISSING
        elif one.kind:
            spoken = _numbers(wording, one, [clause]) or _numbers(wording, one, others, strict=True)
            single = one.default is MISSING and naming and wording.book.has("single", clause.text)
            given[one.name] = spoken[counts] if counts < len(spoken) else one.kind(1) if single else MISSING
            counts += 1
    return {name: value for name, value in given.items() if value is not MISSING}, naming


def answer(wording: Wording, wanted: Parameter, line: Line) -> dict[str, Any]:
    """What a line gives in answer to a question about `wanted`. Nothing, unless that is all the line does."""
    book, clauses = wording.book, line.said(Mood.REQUEST, Mood.REMARK)
    if not clauses or len(clauses) < len(line.clauses):
        return {}
    if wanted.kind is str and wording.slot:
        plain = len(clauses) == 1 and clauses[0].mood is Mood.REMARK and not book.has("parting", line.normal)
        short = len(clauses[0].text.split()) <= _LONGEST_ANSWER and book.content(clauses[0].text)
        return (
            {wanted.name: _bare_text(wording, line, clauses[0]) or wording.slot.find(line).text}
            if plain and short
            else {}
        )
    counted = next((one for one in wording.parameters if one.kind in (int, float)), None) if wanted.choices else wanted
    given = {counted.name: found[0]} if counted and (found := _numbers(wording, counted, clauses)) else {}
    if wanted.choices:
        value = _only(_mentions(wording, wanted, clauses))
        masked = wording.masked(" ".join(clause.text for clause in clauses))
        return {} if value is MISSING or wording.foreign(masked) else {**given, wanted.name: value}
    return given


def nearest_value(
    wording: Wording, parameter: Parameter, line: Line, similarity: Similarity
) -> tuple[Any, float, float]:
    """The value that some word of the line is most like, their cosine, and its lead over the next value."""
    thesaurus, senses = wording.book.thesaurus, wording.choices[parameter.name].senses
    loose = [word for word in wording.loose_words(line) if not thesaurus.rivals(wording.meaning(word), senses)]
    ranked = sorted(((similarity.best(loose, [said]), said) for said in parameter.choices), reverse=True)
    score, value = ranked[0][0], parameter.choices[ranked[0][1]]
    return value, score, score - next((other for other, said in ranked if parameter.choices[said] != value), 0.0)


def _bare_text(wording: Wording, line: Line, clause: Clause) -> str:
    """The clause as it was spelt, if it is nothing but the value."""
    book, said = wording.book, clause.text.split()
    if book.has("subject", clause.text) or len(wording.foreign(clause.text)) < len(book.content(clause.text)):
        return ""
    found = re.search(r"\W+".join(map(re.escape, said)), line.raw, re.IGNORECASE)
    return book.pattern("polite").sub("", found[0]).strip() if found else ""


def _choice(
    wording: Wording,
    parameter: Parameter,
    line: Line,
    clause: Clause,
    others: Sequence[Clause],
    similarity: Similarity,
    context: str,
) -> tuple[Any, Naming]:
    book = wording.book
    here, elsewhere = _mentions(wording, parameter, [clause]), _mentions(wording, parameter, others)
    if here and (here[0].exact or not (elsewhere and elsewhere[0].exact)):
        firmness = Naming.DIRECT if here[0].exact else Naming.SYNONYM
        return _only(here), Naming.LOOSE if _at_one_remove(wording, clause) else firmness
    if elsewhere:
        return _only(elsewhere), Naming.LOOSE
    takes_it = book.pattern("taking").fullmatch(clause.rest) or (
        clause.rest != clause.text and book.pattern("pronoun").fullmatch(clause.rest)
    )
    own_verb = (clause.verb in wording.verbs - book.light_verbs or wording.deed(clause) & wording.deeds) and (
        book.pattern("pronoun").fullmatch(clause.rest.rpartition(" ")[2])
    )
    if (takes_it or own_verb) and (
        found := wording.choices[parameter.name].find(book.with_digits(book.normal(context)))
    ):
        return _only(found), Naming.DIRECT
    value, score, lead = nearest_value(wording, parameter, line, similarity)
    least = _SYNONYM if book.thesaurus.things else _UNCHECKED_SYNONYM
    return (value, Naming.GUESSED) if score >= least and lead >= _SYNONYM_LEAD else (MISSING, Naming.NONE)


def _mentions(wording: Wording, parameter: Parameter, clauses: Sequence[Clause]) -> list[Mention]:
    text = " ".join(wording.book.with_digits(clause.text) for clause in clauses)
    return wording.choices[parameter.name].find(text) if text else []


def _at_one_remove(wording: Wording, clause: Clause) -> bool:
    """Whether another noun and a preposition come between the verb and the value."""
    before = wording.masked(clause.rest).partition(MASK)[0].split()[1:]
    nouns = wording.foreign(" ".join(before))
    return bool(nouns) and bool(wording.book.joiners.intersection(before[before.index(nouns[0]) :]))


def _switch(wording: Wording, parameter: Parameter, line: Line, clause: Clause, similarity: Similarity) -> bool:
    switch = wording.switches[parameter.name]
    if parameter.default is not False:
        others = [one for one in line.said(Mood.REQUEST) if one is not clause]
        return switch.toggle([wording.masked(one.rest or one.text) for one in (clause, *others)])
    alike = {word for word in wording.loose_words(line) if similarity.best([word], [switch.name]) >= _FLAG_SYNONYM}
    return switch.flag([wording.masked(one.text) for one in line.clauses], alike)


def _numbers(wording: Wording, parameter: Parameter, clauses: Sequence[Clause], *, strict: bool = False) -> list[Any]:
    """Those that count the action's own things come first. "40 gold for a sword" is no order for forty."""
    book, own, others = wording.book, [], []
    required = parameter.default is MISSING and not wording.choices
    for clause in clauses:
        said = wording.masked(clause.text).split()
        for at, word in enumerate(said):
            if not word[0].isdigit():
                continue
            after = said[at + 1 : at + 1 + _COUNTED_WITHIN]
            counted = after[: next((n for n, later in enumerate(after) if later in book.plain), None)]
            if (
                len(wording.foreign(" ".join(counted))) < len(counted)
                or wording.meaning(" ".join(counted)) & wording.senses
            ):
                own.append(word)
            elif required or not counted or (book.measures and not strict and book.measures.isdisjoint(counted)):
                others.append(word)
    kind = parameter.kind or int
    return sorted(spotting.numbers(own, kind) + spotting.numbers(others, kind), key=lambda number: number == 1)


def _only(mentions: Sequence[Mention]) -> Any:
    """With two different values named, the character asks which."""
    return mentions[0].value if mentions and all(one.value == mentions[0].value for one in mentions) else MISSING
