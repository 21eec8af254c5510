"""Whether a line is about who the character is, about its world, or only small talk."""

import itertools

from engine_plugin.language.evidence import Question, names
from engine_plugin.language.line import Line
from engine_plugin.language.scorer import Cues, scorer
from engine_plugin.language.similarity import Similarity

_IDENTITY_ODDS = -0.7  # A needless introduction does less harm than a character who agrees that it is an AI.


class Subject:
    def __init__(
        self, question: Question, similarity: Similarity, nearest_fact: float, nearest_persona: float, role: str
    ) -> None:
        """`role` is the persona's first sentence."""
        line, book = question.line, question.line.book
        self._book, asked = book, [question.text, line.raw]
        identity, chat, enquiry = (
            similarity.best(asked, book.lines.get(kind, ())) for kind in ("identity", "small_talk", "enquiries")
        )
        self.outright = any(book.has("identity", clause.text) for clause in line.clauses) or _renames(line)
        """It is about who the character is, by the phrasebook's patterns."""
        things = [word for word in question.words if book.thesaurus.senses(word) & book.thesaurus.things]
        own = {book.stem(word) for word in book.content(book.normal(role))}
        of_role = [word for word in question.words if book.stem(word) in own]
        artificial = _doubts_it_is_real(line)
        self.cues: Cues = {
            "bias": 1,
            "near identity": identity,
            "near small talk": chat,
            "near an enquiry": enquiry,
            "enquiry leads identity": max(0.0, enquiry - identity),
            "enquiry leads small talk": max(0.0, enquiry - chat),
            "near a fact": nearest_fact,
            "near the persona": nearest_persona,
            "persona leads": nearest_persona - nearest_fact,
            "names its role": bool(of_role) and question.personal,
            "only its role": bool(of_role) and len(of_role) == len(question.words),
            "asks what it is": bool(book.pattern("being").search(line.normal)),
            "identity leads": identity - max(chat, nearest_fact),
            "small talk leads": chat - nearest_fact,
            "asks": question.asks,
            "pointed": book.has("pointed", question.text),
            "personal": question.personal,
            "owning": book.has("owning", question.text),
            "own need": question.needs,
            "names someone": bool(question.names),
            "artificial": artificial,
            "artificial of a thing": book.has("artificial", line.normal) and not artificial,
            "calling": book.has("calling", line.normal),
            "feeling": book.has("feeling", line.normal),
            "past": book.has("past", question.text) or book.has("former", question.text),
            "artificial and personal": artificial and question.personal,
            "calling and personal": book.has("calling", line.normal) and question.personal,
            "unknown name": bool(names(book, line.raw) - line.listener) and not book.has("pointed", question.text),
            "words": min(len(question.words), 4),
            "no words": not question.words,
            "things": min(len(things), 2),
            f"kind {question.kind}": 1,
            f"begins {question.text.partition(' ')[0]}": 1,
            **{f"says {word}": 1 for word in question.text.split() if word in book.plain},
        }

    def seems_identity(self) -> bool:
        return self._book.complete and scorer("identity").odds([self.cues])[0] > _IDENTITY_ODDS

    def enquiry_odds(self) -> float:
        """That a question wants information, and is not small talk such as "Cold, isn't it?" """
        return scorer("enquiry").odds([self.cues])[0]


def _doubts_it_is_real(line: Line) -> bool:
    """A word such as "real" counts unless it describes something else, as in "real leather"."""
    book = line.book
    for clause in line.clauses:
        for word, after in itertools.pairwise([*clause.text.split(), ""]):
            if book.pattern("artificial").fullmatch(word) and (
                not book.pattern("genuine").fullmatch(word) or not book.content(after) or book.has("selfhood", after)
            ):
                return True
    return False


def _renames(line: Line) -> bool:
    """ "You're Gareth, aren't you?" """
    book = line.book
    others = names(book, line.raw) - line.listener
    following = (line.normal[found.end() :].split()[:2] for found in book.pattern("renaming").finditer(line.normal))
    return any(others.intersection(said) and said[0] not in book.joiners for said in following)
