"""Which fact answers a question, if any does.

The nearest fact is usually the right one when there is a right one, but nearness cannot say whether there is:
"How old is the abbot?" is close to any fact about the abbot. Nor can a small language model. So plain cues are
weighed into the chance that a fact holds the answer.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine_plugin.language.line import Line, Mood
from engine_plugin.language.phrasebook import Phrasebook, words
from engine_plugin.language.scorer import Cues, scorer
from engine_plugin.language.similarity import Similarity
from engine_plugin.language.thesaurus import Senses, union

_CANDIDATES, _MOST_WORDS = 6, 6
_USUAL_COSINE, _USUAL_FACTS = 0.15, 30  # What stands in for the other facts of a character who has few.
_CROWDED_COSINE = 0.3  # Many facts on one subject do not make each less likely to answer.
_WORD_SHARE = 0.5


class _Fact(NamedTuple):
    said: list[str]
    stems: set[str]
    senses: Senses
    names: set[str]
    addressed: bool
    numbered: bool


class Question:
    def __init__(self, line: Line, listener: str) -> None:
        self.line = line
        self._book = book = line.book
        self._own = set(book.normal(listener).split()) - book.plain
        # "May I light a candle?" is a question too, if no action takes it as a request.
        asked = [one for one in line.clauses if one.mood is Mood.QUESTION or book.pattern("permission").match(one.text)]
        self.asks = bool(asked)
        self.text = " ".join(clause.text for clause in asked) or line.normal
        core = book.pattern("lead_in").sub("", self.text)
        self.personal = book.has("addressed", core)
        self.needs = book.has("speaker", book.pattern("lead_in").sub("", line.normal))
        self._mentioned = set(map(_bare, line.normal.split()))
        self.names = names(book, line.raw) - self._own
        self._holds: re.Pattern[str] | None
        self.kind, asks, self._holds = next(
            ((str(at), *pair) for at, pair in enumerate(book.answers) if pair[0].search(core)), ("other", None, None)
        )
        """Which of the phrasebook's kinds of answer it wants."""
        self._core, self._asked = core, book.with_digits(asks.sub(" ", core) if asks else core)
        self.words = self._content(self._asked)[-_MOST_WORDS:]
        setting = " ".join(clause.text for clause in line.clauses if clause not in asked)
        self._setting = [word for word in self._content(setting) if word not in self.words][-_MOST_WORDS:]
        # Facts call the character by name as often as "you".
        self._named = book.pattern("addressed").sub(lambda _: listener, self.text, 1) if self.personal else self.text

    def queries(self) -> list[str]:
        asks = self._book.complete and self.asks
        return [self.line.raw, self.text, *([self._named, *self.words] if asks else ())]

    def chances(self, facts: Sequence[str], similarity: Similarity) -> list[tuple[float, str]]:
        """The likeliest facts, best first. What their chances lack of 1 is the chance that none answers."""
        found = self.cues(facts, similarity)
        odds = np.exp(np.minimum(scorer("facts").odds(list(found.values())), 50))
        return sorted(zip((odds / (1 + odds.sum())).tolist(), (facts[at] for at in found), strict=True), reverse=True)

    def cues(self, facts: Sequence[str], similarity: Similarity) -> dict[int, Cues]:
        """By the index of each fact that is worth a closer look."""
        if not facts:
            return {}
        cosines = np.array([similarity.bulk(query)[: len(facts)] for query in self.queries()])
        by_word = cosines[3:] if self.words else cosines[1:2]
        rough = cosines[:3].mean(0) + _WORD_SHARE * by_word.max(0)
        count = min(_CANDIDATES, len(facts))
        chosen = np.argpartition(-rough, count - 1)[:count]
        padded = np.concatenate([cosines[0], np.full(max(0, _USUAL_FACTS - len(facts)), _USUAL_COSINE)])
        usual = min(_CROWDED_COSINE, float(np.partition(padded, len(padded) * 4 // 5)[len(padded) * 4 // 5]))
        best, best_by_word, top = cosines[:3].max(1).tolist(), by_word.max(1).tolist(), float(rough.max())
        read = [_read(self._book, facts[at]) for at in chosen]
        found: dict[int, Cues] = {}
        for at, fact, near, likeness in zip(
            chosen.tolist(), read, cosines[:3, chosen].T.tolist(), by_word[:, chosen].T.tolist(), strict=True
        ):
            behind = [most - one for most, one in zip(best_by_word, likeness, strict=True)]
            found[at] = {
                "bias": 1,
                "near the line": near[0],
                "near the question": near[1],
                "near by name": near[2],
                "stands out": near[0] - usual,
                "behind on the line": best[0] - near[0],
                "behind on the question": best[1] - near[1],
                "behind by name": best[2] - near[2],
                "behind in all": top - float(rough[at]),
                "likest word": max(likeness),
                "least like word": min(likeness),
                "words on average": sum(likeness) / len(likeness),
                "behind on a word": max(behind),
                "behind on its words": sum(behind) / len(behind),
                **self._overlap(fact, read, likeness),
                **self._fit(fact),
            }
        return found

    def _overlap(self, fact: _Fact, others: Sequence[_Fact], likeness: Sequence[float]) -> dict[str, float]:
        book, thesaurus = self._book, self._book.thesaurus
        shared = [word for word in self.words if book.stem(word) in fact.stems]
        terms = [
            term for term in thesaurus.terms(self._core) if term.end > term.start + 1 and term.senses & fact.senses
        ]
        phrased = {word for term in terms for word in self._core.split()[term.start : term.end]}
        alike = [
            word
            for word in self.words
            if word not in shared and (word in phrased or thesaurus.senses(word) & fact.senses)
        ]
        unmet = [word for word in self.words if word not in (*shared, *alike) and word not in book.light_verbs]
        stems = {book.stem(word) for word in unmet}
        count = max(1, len(self.words))
        return {
            "shared words": len(shared) / count,
            "like words": len(alike) / count,
            "any like word": bool(alike),
            "like phrase": bool(terms),
            "rare word": sum(1 / sum(book.stem(word) in one.stems for one in others) for word in shared),
            "all words": bool(shared or alike) and not unmet,
            "no word": not (shared or alike),
            "nothing asked": not self.words,
            "unmet words": min(len(unmet), 3),
            "unmet strangeness": max((1 - likeness[self.words.index(word)] for word in unmet), default=0.0),
            "unmet deed": any(thesaurus.senses(word) & thesaurus.deeds for word in unmet),
            "unmet last word": bool(unmet) and unmet[-1] == self.words[-1],
            "unmet first word": bool(unmet) and unmet[0] == self.words[0],
            "only its subject": bool(unmet and shared) and not alike and set(fact.said[:3]).issuperset(shared[:1]),
            "little to add": len(fact.stems.difference(map(book.stem, self.words))) <= 1,
            "unmet thing": any(thesaurus.senses(word) & thesaurus.things for word in unmet),
            "unmet elsewhere": any(stems & one.stems for one in others),
            "other thing": any(thesaurus.rivals(thesaurus.senses(word), fact.senses) for word in unmet),
            "opposite": any(
                book.stem(one) in stems and book.stem(other) in fact.stems
                for pair in (book.opposites if unmet else ())
                for one, other in (pair, pair[::-1])
            ),
            "other name": bool(self.names.difference(fact.said)),
            "same name": bool(self.names.intersection(fact.said)),
            "setting met": any(
                book.stem(word) in fact.stems or thesaurus.senses(word) & fact.senses for word in self._setting
            ),
        }

    def _fit(self, fact: _Fact) -> dict[str, float]:
        """Whether it is the kind of answer that is wanted."""
        new_names = fact.names - self._mentioned - self._own
        marked = " ".join(
            "NAME" if word in new_names else word
            for word in fact.said
            if word not in self._mentioned or not word.isdigit()
        )
        personal = fact.addressed or not self._own.isdisjoint(fact.said)
        holds = bool(self._holds and self._holds.search(marked))
        return {
            "right kind": holds,
            "wrong kind": bool(self._holds) and not holds,
            f"kind {self.kind}": 1,
            f"kind {self.kind} held": holds,
            "figure unasked": fact.numbered and not holds,
            "new name": bool(new_names),
            "both personal": self.personal and personal,
            "only the fact is personal": personal and not self.personal,
            "only the question is personal": self.personal and not personal,
            "own need": self.needs,
            "pointed": self._book.has("pointed", self.text),
            "names someone": bool(self.names),
        }

    def _content(self, normal: str) -> list[str]:
        return list(dict.fromkeys(word for word in map(_bare, self._book.content(normal)) if word not in self._own))


@functools.lru_cache(maxsize=4096)
def _read(book: Phrasebook, fact: str) -> _Fact:
    normal = book.with_digits(book.normal(fact))
    said = list(map(_bare, normal.split()))
    terms = (
        one for one in book.thesaurus.terms(normal) if one.end > one.start + 1 or said[one.start] not in book.plain
    )
    return _Fact(
        said,
        {book.stem(word) for word in said if word not in book.plain},
        union(terms),
        names(book, fact, first=True),
        book.has("addressed", normal),
        any(word.isdigit() for word in said),
    )


def names(book: Phrasebook, text: str, *, first: bool = False) -> set[str]:
    """The capitalised words, in lower case. A sentence's first word only counts with `first`."""
    return {
        _bare(word.lower())
        for sentence in re.split(r"(?<!\b[MD]r)(?<!\bMrs)[.?!]\s", text)
        for word in words(sentence)[0 if first else 1 :]
        if word[0].isupper() and book.normal(word).partition(" ")[0] not in book.plain
    }


@functools.lru_cache(maxsize=4096)
def proper_names(book: Phrasebook, text: str) -> tuple[str, ...]:
    """Runs of capitalised words, as they are spelt."""
    found = names(book, text)
    runs = itertools.groupby(map(_bare, words(text)), key=lambda word: word[0].isupper() and word.lower() in found)
    return tuple(" ".join(run) for named, run in runs if named)


def _bare(word: str) -> str:
    return word.removesuffix("'s").removesuffix("’s")  # noqa: RUF001
