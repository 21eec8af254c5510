"""The cues that are weighed to tell whether a clause asks for an action."""

import functools
from typing import Any

from engine_plugin.language import arguments
from engine_plugin.language.arguments import Naming
from engine_plugin.language.intent import Match
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.request import Request
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.wording import MASK

_SYNONYM = 0.85
"""What a word of the same sense counts for, beside the cosines of the others."""


def read(request: Request, clause: Clause, similarity: Similarity, context: str) -> tuple[Match, dict[str, float]]:
    """The call that the clause would make, and the cues for and against it."""
    given, naming = arguments.fill(request.wording, request.line, clause, request.text, similarity, context)
    match = request.intent.filled(given)
    return match, {
        **_form(request.line, clause),
        **_likeness(request, clause, similarity),
        **_coverage(request, clause, similarity),
        **_wording_cues(request, clause, similarity),
        **_argument_cues(request, clause, match, given, naming, similarity),
    }


def _likeness(request: Request, clause: Clause, similarity: Similarity) -> dict[str, float]:
    wording, masked = request.wording, [request.masked(clause.text)]
    each = [similarity.best(masked, [text]) for text in wording.examples[Mood.REQUEST]]
    alike = similarity.best(masked, wording.examples.get(clause.mood, ()))
    return {
        "near": max(each),
        "near on average": sum(each) / len(each),
        "near with its setting": similarity.best([request.masked(request.whole)], wording.examples[Mood.REQUEST]),
        "near unmasked": similarity.best([clause.text], wording.unmasked),
        "near in its mood": alike,
        "near, though no request": alike * (clause.mood is not Mood.REQUEST),
        "near identity": similarity.best([clause.text], request.book.lines.get("identity", ())),
        "near idle talk": similarity.best([clause.text], request.book.lines.get("idle", ())),
    }


def _coverage(request: Request, clause: Clause, similarity: Similarity) -> dict[str, float]:
    """How much of an example the clause says, word by word: "milk the goat" leaves out the "feed"."""
    book, wording, strange = request.book, request.wording, request.strange(clause)
    stems, senses = {book.stem(word) for word in clause.text.split()}, wording.meaning(clause.text)

    def met(word: str) -> float:
        if book.stem(word) in stems:
            return 1.0
        return _SYNONYM if book.thesaurus.senses(word) & senses else similarity.best(strange, [word])

    each = [[met(word) for word in outline] for outline in wording.outlines]
    phrase = wording.phrase(clause)
    deed = similarity.best(phrase, wording.phrases)
    return {
        "example covered": max((sum(one) / len(one) for one in each), default=0.0),
        "example's least met word": max(map(min, each), default=0.0),
        "deed likeness": deed,
        "deed unlikeness": (1 - deed) * bool(phrase),
    }


def _wording_cues(request: Request, clause: Clause, similarity: Similarity) -> dict[str, float]:
    book, wording, intent, masked = request.book, request.wording, request.intent, request.masked(clause.text)
    verb, deed, strange = request.verb(clause), wording.deed(clause), request.strange(clause)
    own_verb = bool(verb) and (clause.verb in wording.verbs or book.stem(clause.verb) in wording.frame)
    light = clause.verb in book.light_verbs
    alike = [word for word in strange if book.thesaurus.senses(word) & wording.senses]
    nouns = [word for word in strange if word not in verb and word not in alike]
    likeness = [similarity.best([word], wording.topics) for word in nouns]
    own = [word for word in book.content(masked) if word not in book.light_verbs and book.stem(word) in wording.frame]
    things = wording.senses.union(*(one.senses for one in wording.choices.values()))
    setting = request.masked(request.whole).replace(masked, "")
    return {
        "own verb": own_verb and not light,
        "own light verb": own_verb and light,
        "light verb": light,
        "like verb": bool(verb and deed & wording.deeds),
        "other verb": bool(verb and deed) and not (own_verb or light or deed & wording.deeds),
        "kindred verb": bool(verb) and book.thesaurus.related(deed, wording.deeds),
        "kindred word": any(book.thesaurus.related(book.thesaurus.senses(word), things) for word in nouns),
        "unknown verb": bool(verb) and not (deed or own_verb or light),
        "no verb": not verb,
        "verb likeness": similarity.best(verb, wording.verbs),
        "verb on topic": similarity.best(verb, wording.topics) * (not light),
        "own noun": any(word not in verb for word in own),
        "own words": min(len(own), 3),
        "like noun": any(word not in verb for word in alike),
        "like phrase": bool(wording.meaning(masked) & wording.senses),
        "setting on topic": bool(wording.meaning(setting) & wording.senses)
        or any(book.stem(word) in wording.frame for word in book.content(setting)),
        "strange words": min(len(nouns), 4),
        "nothing strange": not nouns,
        "likest word": max(likeness, default=0.0),
        "strangest word": 1 - min(likeness, default=1.0),
        "other thing": any(book.thesaurus.rivals(book.thesaurus.senses(word), things) for word in nouns),
        "known thing": any(book.thesaurus.senses(word) & book.thesaurus.things for word in nouns),
        "other verb on its value": bool(deed) and not (own_verb or light or deed & wording.deeds) and MASK in masked,
        "odd particle": any(word not in wording.words for word in book.pattern("undoing").findall(clause.rest)),
        "other verb on its noun": bool(verb and own) and not (own_verb or light or deed & wording.deeds),
        "its noun as a verb": bool(verb) and own_verb and clause.verb not in wording.verbs,
        "looks at it": bool(book.pattern("looking").match(clause.rest)) and not (own_verb or deed & wording.deeds),
        "the player's own": wording.is_owned(masked) and not intent.owned,
        "wants what it gives": intent.gives and book.has("wanting", clause.text),
        "offers what it takes": intent.only_receives and book.has("offering", clause.text),
        "offers its thing": intent.only_receives and book.has("offering", clause.text) and bool(own or MASK in masked),
        "has remarks": Mood.REMARK in wording.examples and clause.mood is Mood.REMARK,
        "takes": intent.only_receives,
        "gives": intent.gives,
    }


def _argument_cues(
    request: Request, clause: Clause, match: Match, given: dict[str, Any], naming: Naming, similarity: Similarity
) -> dict[str, float]:
    wording, missing = request.wording, match.missing
    unnamed = missing and missing.choices
    hint = arguments.nearest_value(wording, missing, request.line, similarity)[1] if missing and unnamed else 0.0
    text = request.book.normal(request.text)
    return {
        f"naming {naming.name.lower()}": bool(wording.choices),
        "names a value": naming >= Naming.LOOSE,
        "no parameters": not wording.parameters,
        "missing": bool(missing),
        "hint of a value": hint,
        "counted": any(one.kind in (int, float) and one.name in given for one in wording.parameters),
        "flagged": any(one.default is False and given[one.name] for one in wording.parameters if one.kind is bool),
        "toggles": any(one.kind is bool and one.default is not False for one in wording.parameters),
        "takes text": bool(wording.slot),
        "text odds": max(-5.0, min(request.span.odds, 8.0)),
        "text has the verb": bool(text) and clause.verb in text.split(),
        "text elsewhere": text not in clause.text,
        "text is a thing": bool(wording.meaning(text) & request.book.thesaurus.things) and request.text.islower(),
        "text is a name": request.text[:1].isupper() and not request.line.raw.startswith(request.text),
    }


@functools.lru_cache(maxsize=8)
def _form(line: Line, clause: Clause) -> dict[str, float]:
    """The cues that are the same for every action."""
    book, said = line.book, line.book.with_digits(clause.text).split()
    opened, request = clause.rest != clause.text, clause.mood is Mood.REQUEST
    grammar = [word if word in book.plain or word in book.light_verbs else "_" for word in said]
    others = [one for one in line.clauses if one is not clause]
    return {
        "bias": 1,
        clause.mood.name.lower(): 1,
        "request": request,
        "asked nicely": request and opened,
        "polite": book.has("polite", line.normal),
        "fragment": not request and not book.has("subject", clause.text),
        "begins with a number": said[0][0].isdigit(),
        "needing": book.has("needing", clause.text),
        "wanting": book.has("wanting", clause.text),
        "offering": book.has("offering", clause.text),
        "reporting": not request and book.has("reporting", clause.text),
        "describes": book.has("copula", clause.text),
        "about another": not request and bool(book.pattern("third_party").match(clause.text)),
        "the player will": bool(book.pattern("statement").match(clause.text)) and clause.verb not in book.light_verbs,
        "length": min(len(said), 12),
        "beside a request": any(one.mood is Mood.REQUEST for one in others),
        "beside a question": any(one.mood is Mood.QUESTION for one in others),
        "beside a refusal": any(one.mood in (Mood.REFUSAL, Mood.MUSING) for one in others),
        "beside a remark": any(one.mood is Mood.REMARK for one in others),
        f"begins {' '.join(grammar[:2])}": 1,
        **{f"says {word}": 1 for word in grammar if word != "_"},
    }
