"""Which fact answers a question, if any does.

The nearest fact is nearly always the right one when there is a right one, but nearness cannot say whether
there is: "How old is the abbot?" is close to any fact about the abbot. Nor can a small language model. So a
few plain signs are weighed into the log odds that a fact holds the answer.
"""

import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np

from engine_plugin.language.line import Line, Mood
from engine_plugin.language.phrasebook import Phrasebook, words
from engine_plugin.language.similarity import Scores

# A logistic fit on benchmarks/dialogue/tuning*.toml with minilm. `python -m benchmarks.dialogue.fit` repeats it.
WEIGHTS = {
    "bias": -4.0,
    "near": 4.2,
    "stands_out": 11.0,
    "all_words": 6.2,
    "some_words": -1.2,
    "wrong_kind": -2.6,
    "names_someone": -0.6,
    "both_personal": 1.9,
    "only_fact_personal": -1.3,
    "own_need": 2.5,
    "overlap": -4.3,
    "other_subject": -0.2,
    "other_thing": -1.8,
}
CANDIDATES = 4

_USUAL_COSINE, _USUAL_FACTS = 0.15, 30  # What stands in for the other facts of a character who has few.
_CROWDED_COSINE = 0.3  # Many facts on one subject do not make each less likely to answer.


class Question:
    def __init__(self, line: Line, listener: str) -> None:
        self.line = line
        self._book = book = line.book
        self._own = set(book.normal(listener).split())
        self.text = " ".join(clause.text for clause in line.said(Mood.QUESTION)) or line.normal
        core = book.pattern("lead_in").sub("", self.text)
        self.personal = book.has("addressed", core)
        self._needs = book.has("speaker", book.pattern("lead_in").sub("", line.normal))
        self._mentioned = set(map(_bare, line.normal.split()))
        self._light = {book.stem(verb) for verb in book.light_verbs}
        self.names = names(book, line.raw) - self._own
        kind = next((pair for pair in book.answers if pair[0].search(core)), None)
        asks = kind[0] if kind else None
        self._holds = kind[1] if kind else None
        self.exact = bool(asks and (book.has("owning", core) or self.names))
        """It wants a figure, a name or a place of something that the character has, which is not a matter of taste."""
        self._stems = self._content(asks.sub(" ", core) if asks else core)

    def weigh(self, facts: Sequence[str], to_line: Scores, to_question: Scores) -> list[tuple[float, str]]:
        """The log odds of the likeliest facts, best first. Takes each fact's cosine to the line and to `text`."""
        odds = [
            (sum(WEIGHTS[name] * value for name, value in signs.items()), facts[index])
            for index, signs in self.signs(facts, to_line, to_question)
        ]
        return sorted(odds, reverse=True)

    def signs(self, facts: Sequence[str], to_line: Scores, to_question: Scores) -> list[tuple[int, dict[str, float]]]:
        ranked = np.sort(np.concatenate([to_line, np.full(max(0, _USUAL_FACTS - len(facts)), _USUAL_COSINE)]))
        usual = min(_CROWDED_COSINE, float(ranked[len(ranked) * 4 // 5]))
        return [
            (
                index,
                {
                    "near": float(to_question[index]),
                    "stands_out": float(to_line[index]) - usual,
                    **self._read(facts[index]),
                },
            )
            for index in np.argsort(-to_line)[:CANDIDATES].tolist()
        ]

    def _read(self, fact: str) -> dict[str, float]:
        book = self._book
        normal = book.with_digits(book.normal(fact))
        said, stems = list(map(_bare, normal.split())), self._content(normal)
        new_names = names(book, fact, first=True) - self._mentioned - self._own
        marked = " ".join(
            "NAME" if word in new_names else word for word in said if word not in self._mentioned or not word.isdigit()
        )
        personal = book.has("addressed", normal) or bool(self._own.intersection(said))
        shared, unmet = self._stems & stems, self._stems - stems - self._light
        wrong_kind = bool(self._holds and not self._holds.search(marked))
        return {
            "bias": 1,
            "all_words": bool(shared) and not unmet and not wrong_kind,
            "some_words": bool(shared and unmet),
            "overlap": len(shared) / max(1, len(self._stems)),
            "wrong_kind": wrong_kind,
            "other_subject": bool(self._holds) and len(unmet) == len(self._stems) == 1,
            "other_thing": bool(self.names - set(said)),
            "names_someone": bool(self.names and unmet),
            "both_personal": self.personal and personal,
            "only_fact_personal": personal and not self.personal,
            "own_need": self._needs,
        }

    def _content(self, normal: str) -> set[str]:
        book = self._book
        stems = (
            book.stem(word) for word in map(_bare, book.content(book.with_digits(normal))) if word not in self._own
        )
        return {book.synonyms.get(stem, stem) for stem in stems}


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
