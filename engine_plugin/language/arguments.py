"""Fills an action's parameters from a line. A value is only ever one of those allowed, or copied from the line."""

import enum
from collections.abc import Sequence
from typing import Any

from engine_plugin.language import spotting
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.spotting import Mention
from engine_plugin.language.wording import MASK, Wording

_SYNONYM, _SYNONYM_LEAD, _FLAG_SYNONYM = 0.72, 0.15, 0.55
"""Cosines. "Axe" is at 0.61 from "sword" and "blade" at 0.73, so few words are trusted to stand for a value."""
_COUNTED_WITHIN = 3  # Words, as in "two big red apples".
_LONGEST_ANSWER = 6  # Words.


class Naming(enum.IntEnum):
    """How firmly a line ties one of the action's values to the request."""

    NONE = 0
    LOOSE = 1
    """In another clause, by a synonym, or at one remove, as in "a discount on the sword"."""
    DIRECT = 2


def fill(
    wording: Wording, line: Line, clause: Clause, similarity: Similarity, context: str
) -> tuple[dict[str, Any], Naming]:
    """`context` is what was said last, which "I'll take it" refers to."""
    given, naming = {}, Naming.NONE
    others = [one for one in line.said(Mood.REQUEST, Mood.REMARK, Mood.QUESTION) if one is not clause]
    for one in wording.parameters:
        if one.choices:
            given[one.name], firmness = _choice(wording, one, line, clause, others, similarity, context)
            naming = max(naming, firmness)
    counts = 0
    for one in wording.parameters:
        if one.kind is bool:
            given[one.name] = _switch(wording, one, line, clause, similarity)
        elif one.kind is str:
            given[one.name] = wording.free_text(line) or MISSING
        elif one.kind:
            spoken = _numbers(wording, one, [clause]) or _numbers(wording, one, others)
            single = one.default is MISSING and naming and wording.book.has("single", clause.text)
            given[one.name] = spoken[counts] if counts < len(spoken) else one.kind(1) if single else MISSING
            counts += 1
    return {name: value for name, value in given.items() if value is not MISSING}, naming


def answer(wording: Wording, wanted: Parameter, line: Line) -> dict[str, Any]:
    """What a line gives in answer to a question about `wanted`. Nothing, unless that is all the line does."""
    book, clauses = wording.book, line.said(Mood.REQUEST, Mood.REMARK)
    if not clauses or len(clauses) < len(line.clauses):
        return {}
    if wanted.kind is str:
        plain = len(clauses) == 1 and clauses[0].mood is Mood.REMARK and not book.has("parting", line.normal)
        text = wording.free_text(line) if plain and len(clauses[0].text.split()) <= _LONGEST_ANSWER else ""
        return {wanted.name: text} if text else {}
    counted = next((one for one in wording.parameters if one.kind in (int, float)), None) if wanted.choices else wanted
    given = {counted.name: found[0]} if counted and (found := _numbers(wording, counted, clauses)) else {}
    if wanted.choices:
        masked = wording.masked(" ".join(clause.text for clause in clauses))
        value = _only(wording.choices[wanted.name].find(wording.tokens(clauses)))
        return {} if value is MISSING or wording.foreign(masked) else {**given, wanted.name: value}
    return given


def flag_name(parameter: Parameter) -> str:
    return parameter.name.replace("_", " ")


def _choice(
    wording: Wording,
    parameter: Parameter,
    line: Line,
    clause: Clause,
    others: Sequence[Clause],
    similarity: Similarity,
    context: str,
) -> tuple[Any, Naming]:
    book, choices = wording.book, wording.choices[parameter.name]
    if found := choices.find(wording.tokens([clause])):
        return _only(found), Naming.LOOSE if _at_one_remove(wording, clause) else Naming.DIRECT
    if found := choices.find(wording.tokens(others)):
        return _only(found), Naming.LOOSE
    takes_it = book.pattern("taking").fullmatch(clause.rest) or (
        clause.rest != clause.text and book.pattern("pronoun").fullmatch(clause.rest)
    )
    own_verb = clause.verb in wording.deeds | wording.verbs and book.pattern("pronoun").fullmatch(
        clause.rest.rpartition(" ")[2]
    )
    if (takes_it or own_verb) and (found := choices.find(book.with_digits(book.normal(context)).split())):
        return _only(found), Naming.DIRECT
    loose = wording.loose_words(line)
    ranked = sorted(((similarity.best(loose, [said]), said) for said in parameter.choices), reverse=True)
    score, value = ranked[0][0], parameter.choices[ranked[0][1]]
    second = next((other for other, said in ranked if parameter.choices[said] != value), 0.0)
    return (value, Naming.LOOSE) if score >= _SYNONYM and score - second >= _SYNONYM_LEAD else (MISSING, Naming.NONE)


def _at_one_remove(wording: Wording, clause: Clause) -> bool:
    """Whether another noun and a preposition come between the verb and the value."""
    before = wording.masked(clause.rest).partition(MASK)[0].split()[1:]
    nouns = wording.foreign(" ".join(before))
    return bool(nouns) and bool(wording.book.joiners.intersection(before[before.index(nouns[0]) :]))


def _switch(wording: Wording, parameter: Parameter, line: Line, clause: Clause, similarity: Similarity) -> bool:
    if parameter.default is not False:
        return spotting.switch(wording.book, parameter, wording.masked(clause.text).split(), ())
    name = [flag_name(parameter)]
    alike = {word for word in wording.loose_words(line) if similarity.best([word], name) >= _FLAG_SYNONYM}
    return spotting.switch(wording.book, parameter, wording.masked(line.normal).split(), alike)


def _numbers(wording: Wording, parameter: Parameter, clauses: Sequence[Clause]) -> list[Any]:
    """Not those that count something else: "40 gold for a sword" is no order for forty."""
    book, kept = wording.book, []
    own = wording.frame | {book.stem(word) for word in parameter.name.split("_")} | {book.stem(MASK)}
    strict = parameter.default is not MISSING or wording.choices
    for clause in clauses:
        said = wording.masked(clause.text).split()
        for at, word in enumerate(said):
            counted = []
            for later in said[at + 1 : at + 1 + _COUNTED_WITHIN]:
                if later in book.plain:
                    break
                counted.append(book.stem(later))
            if not (strict and counted) or own.intersection(counted):
                kept.append(word)
    return spotting.numbers(kept, parameter.kind or int)


def _only(mentions: Sequence[Mention]) -> Any:
    """With two different values named, the character asks which."""
    return mentions[0].value if mentions and all(one.value == mentions[0].value for one in mentions) else MISSING
