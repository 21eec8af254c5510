"""Whether a line asks for one action: what rules it out, and the cues that are weighed if nothing does."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engine_plugin.language import arguments
from engine_plugin.language.arguments import Naming
from engine_plugin.language.line import Clause, Line, Mood
from engine_plugin.language.parameters import MISSING, Parameter
from engine_plugin.language.scorer import Cues, scorer
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.spans import Span
from engine_plugin.language.wording import MASK, Wording

_REQUEST_ODDS = -1.0
"""A complete request fires below even odds, as the tuning sets are crowded with requests that no action covers."""
_USUAL_RIVAL = {"near": 0.3, "near unmasked": 0.3, "names a value": 0.0}
_VERBATIM, _VERBATIM_ODDS = 0.93, 4.0
"""A clause this close to an example of its own mood fires whatever the fit says, so a writer can always add one."""
_ECHO = 0.35
"""A question, a statement or a refusal is only weighed if it is this close to an example of its own mood."""
_LEAST_SPAN_ODDS = -1.5
_MOST_CLAUSES, _MOST_WORDS = 3, 8
# Without a full phrasebook the fitted cues mean little, and cosines decide.
_REQUESTED, _SAME_MOOD, _NAMED, _ODDS_PER_COSINE = 0.52, 0.62, 0.35, 10


@dataclass(frozen=True)
class Match:
    arguments: dict[str, Any]
    missing: Parameter | None


class Candidate(NamedTuple):
    name: str
    match: Match
    cues: dict[str, float]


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
        self.owned = any(_is_owned(wording, text) for text in requests)
        values = [said for one in wording.parameters for said in one.choices]
        groups = (*wording.examples.values(), wording.unmasked, wording.topics, wording.verbs, values)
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


class Request:
    """One line, read as if it asked for one action."""

    def __init__(self, name: str, intent: Intent, line: Line) -> None:
        self._name, self._intent, self._line = name, intent, line
        self._wording, self._book = intent.wording, line.book
        clauses = [one for one in line.clauses if self._could_ask(one) and not self._contradicts(one)]
        self._clauses = sorted(clauses, key=lambda one: one.mood is not Mood.REQUEST)[:_MOST_CLAUSES]

    def queries(self) -> list[str]:
        if not self._clauses:
            return []
        wanted = [self._masked(self._whole), *self._wording.loose_words(self._line)]
        for clause in self._clauses:
            wanted += [clause.text, self._masked(clause.text), *self._strange(clause), *self._verb(clause)]
        return wanted

    def candidates(self, similarity: Similarity, context: str) -> list[Candidate]:
        found = []
        for clause in self._clauses:
            if not (clause.mood is Mood.REQUEST or self._hints(clause) or self._echoes(clause, similarity)):
                continue
            given, naming = arguments.fill(self._wording, self._line, clause, self._text, similarity, context)
            match = self._intent.filled(given)
            cues = (
                _form(self._line, clause) | self._likeness(clause, similarity) | self._wording_cues(clause, similarity)
            )
            found.append(
                Candidate(self._name, match, cues | self._argument_cues(clause, match, given, naming, similarity))
            )
        return found

    @functools.cached_property
    def _span(self) -> Span:
        return self._wording.slot.find(self._line) if self._wording.slot else Span("", 0.0)

    @functools.cached_property
    def _text(self) -> str:
        telling = self._book.content(self._book.normal(self._span.text))
        return self._span.text if telling and self._span.odds >= _LEAST_SPAN_ODDS else ""

    @functools.cached_property
    def _whole(self) -> str:
        return " ".join(one.text for one in self._line.clauses if one.mood is not Mood.REFUSAL or one in self._clauses)

    def _echoes(self, clause: Clause, similarity: Similarity) -> bool:
        examples = self._wording.examples[clause.mood]
        return similarity.best([self._masked(clause.text)], examples) >= _ECHO

    def _masked(self, text: str) -> str:
        value = self._book.normal(self._text)
        return self._wording.masked(f" {text} ".replace(f" {value} ", f" {MASK} ").strip() if value else text)

    def _verb(self, clause: Clause) -> list[str]:
        telling = clause.mood is Mood.REQUEST and clause.verb.isalpha() and clause.verb not in self._book.plain
        return [clause.verb] if telling else []

    def _strange(self, clause: Clause) -> list[str]:
        """The clause's words that neither the action's wording nor a value accounts for."""
        return self._wording.foreign(self._masked(clause.text))[:_MOST_WORDS]

    def _likeness(self, clause: Clause, similarity: Similarity) -> dict[str, float]:
        wording, masked = self._wording, [self._masked(clause.text)]
        each = [similarity.best(masked, [text]) for text in wording.examples[Mood.REQUEST]]
        alike = similarity.best(masked, wording.examples.get(clause.mood, ()))
        return {
            "near": max(each),
            "near on average": sum(each) / len(each),
            "near with its setting": similarity.best([self._masked(self._whole)], wording.examples[Mood.REQUEST]),
            "near unmasked": similarity.best([clause.text], wording.unmasked),
            "near in its mood": alike,
            "near, though no request": alike * (clause.mood is not Mood.REQUEST),
            "near idle talk": similarity.best([clause.text], self._book.lines.get("idle", ())),
        }

    def _wording_cues(self, clause: Clause, similarity: Similarity) -> dict[str, float]:
        book, wording, intent, masked = self._book, self._wording, self._intent, self._masked(clause.text)
        verb, deed, strange = self._verb(clause), wording.deed(clause), self._strange(clause)
        own_verb = bool(verb) and (clause.verb in wording.verbs or book.stem(clause.verb) in wording.frame)
        light = clause.verb in book.light_verbs
        alike = [word for word in strange if book.thesaurus.senses(word) & wording.senses]
        nouns = [word for word in strange if word not in verb and word not in alike]
        likeness = [similarity.best([word], wording.topics) for word in nouns]
        own = [
            word for word in book.content(masked) if word not in book.light_verbs and book.stem(word) in wording.frame
        ]
        things = wording.senses.union(*(one.senses for one in wording.choices.values()))
        setting = self._masked(self._whole).replace(masked, "")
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
            "other verb on its value": bool(deed)
            and not (own_verb or light or deed & wording.deeds)
            and MASK in masked,
            "odd particle": any(word not in wording.words for word in book.pattern("undoing").findall(clause.rest)),
            "other verb on its noun": bool(verb and own) and not (own_verb or light or deed & wording.deeds),
            "its noun as a verb": bool(verb) and own_verb and clause.verb not in wording.verbs,
            "looks at it": bool(book.pattern("looking").match(clause.rest)) and not (own_verb or deed & wording.deeds),
            "the player's own": _is_owned(wording, masked) and not intent.owned,
            "wants what it gives": intent.gives and book.has("wanting", clause.text),
            "offers what it takes": intent.only_receives and book.has("offering", clause.text),
            "offers its thing": intent.only_receives
            and book.has("offering", clause.text)
            and bool(own or MASK in masked),
            "has remarks": Mood.REMARK in wording.examples and clause.mood is Mood.REMARK,
            "takes": intent.only_receives,
            "gives": intent.gives,
        }

    def _argument_cues(
        self, clause: Clause, match: Match, given: dict[str, Any], naming: Naming, similarity: Similarity
    ) -> dict[str, float]:
        wording, missing = self._wording, match.missing
        unnamed = missing and missing.choices
        hint = arguments.nearest_value(wording, missing, self._line, similarity)[1] if missing and unnamed else 0.0
        text = self._book.normal(self._text)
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
            "text odds": max(-5.0, min(self._span.odds, 8.0)),
            "text has the verb": bool(text) and clause.verb in text.split(),
            "text elsewhere": text not in clause.text,
            "text is a thing": bool(wording.meaning(text) & self._book.thesaurus.things) and self._text.islower(),
            "text is a name": self._text[:1].isupper() and not self._line.raw.startswith(self._text),
        }

    def _could_ask(self, clause: Clause) -> bool:
        book, wording = self._book, self._wording
        if book.has("identity", clause.text) and not self._intent.introduces:
            return False
        if book.pattern("no_deed").match(clause.rest) and clause.verb not in wording.verbs:
            return False
        return clause.mood in wording.examples or self._hints(clause)

    def _hints(self, clause: Clause) -> bool:
        """A remark that is no whole sentence ("Two stamps"), speaks of a need or an offer, or states a text."""
        book, text = self._book, clause.text
        if clause.mood is not Mood.REMARK or not book.content(text):
            return False
        if not (book.has("subject", text) or book.has("reporting", text.partition(" ")[2])):
            return not book.pattern("praise").match(text)
        states = self._wording.slot and any(book.stem(word) in self._wording.frame for word in book.content(text))
        return bool(states) or book.has("needing", text) or book.has("offering", text)

    def _contradicts(self, clause: Clause) -> bool:
        """Such as "close the gate" to an action that opens it, or "I need a lantern" to one that takes one."""
        book, wording, intent = self._book, self._wording, self._intent
        if intent.only_receives and book.has("wanting", clause.text):
            return True
        if intent.gives and not intent.offloads and book.has("offloading", clause.text) and wording.choices:
            return True
        if any(one.kind is bool and one.default is not False for one in wording.parameters):
            return False
        said, deed = set(clause.text.split()), wording.deed(clause)
        if deed & intent.undoing and not deed & wording.deeds and clause.verb not in book.light_verbs:
            return True
        return any(
            word in said and ours not in said and (word == clause.verb or book.has("particle", clause.text))
            for ours, word in intent.opposites
        )


def compete(candidates: Sequence[Candidate]) -> list[Cues]:
    """Their cues, with how each stands against the other actions."""
    found: list[Cues] = []
    for one in candidates:
        rivals = [other.cues for other in candidates if other.name != one.name]
        leads = {
            f"lead: {cue}": one.cues[cue] - max([rival[cue] for rival in rivals], default=usual)
            for cue, usual in _USUAL_RIVAL.items()
        }
        found.append(one.cues | leads)
    return found


def choose(candidates: Sequence[Candidate], *, fitted: bool) -> tuple[str, Match] | None:
    if not candidates:
        return None
    weighed = scorer("actions").odds(compete(candidates)) if fitted else [_unfitted(one.cues) for one in candidates]
    for at, one in enumerate(candidates):
        if one.cues["near in its mood"] >= _VERBATIM and not one.cues["strange words"]:
            weighed[at] = max(weighed[at], _VERBATIM_ODDS * one.cues["near in its mood"])
    likely = [(odds, one) for odds, one in zip(weighed, candidates, strict=True) if odds >= _least_odds(one, fitted)]
    best = max(likely, key=lambda pair: pair[0], default=None)
    if not best:
        return None
    same = (pair for pair in likely if pair[1].name == best[1].name)
    _, chosen = max(same, key=lambda pair: (not pair[1].match.missing, pair[0]))
    return chosen.name, chosen.match


def _least_odds(candidate: Candidate, fitted: bool) -> float:
    cues = candidate.cues
    return _REQUEST_ODDS if fitted and cues["request"] and not (cues["missing"] or cues["other verb"]) else 0.0


def _unfitted(cues: Mapping[str, float]) -> float:
    if cues["request"]:
        return _ODDS_PER_COSINE * (cues["near"] + _NAMED * cues["names a value"] - _REQUESTED)
    return _ODDS_PER_COSINE * (cues["near in its mood"] - _SAME_MOOD)


def _is_owned(wording: Wording, masked: str) -> bool:
    """ "Enchant my sword" buys none."""
    return any(masked[found.end() :].startswith(f" {MASK}") for found in wording.book.pattern("own").finditer(masked))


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
