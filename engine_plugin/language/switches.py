"""The value of a bool parameter."""

from collections.abc import Collection, Sequence

from engine_plugin.language.parameters import Parameter
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.thesaurus import union

_NEGATION_REACH = 4  # Words, as in "no need to gift wrap".


class Switch:
    def __init__(self, parameter: Parameter, description: str, book: Phrasebook) -> None:
        self._book = book
        self.name = " ".join(book.content(book.normal(parameter.name.replace("_", " ")))) or parameter.name.lower()
        self._own = {book.stem(word) for word in book.with_digits(self.name).split()}
        self._senses = union(book.thesaurus.terms(self.name))
        pairs = [one for pair in book.opposites for one in (pair, pair[::-1])]
        contrary = {other for one, other in pairs if book.stem(one) in self._own}
        self._same = self._own | {book.stem(other) for one, other in pairs if one in contrary}
        self._sided = bool(contrary) and not self._own & {"on", "off"}
        # "Put up or dispel the ward" names the verb that means False.
        first, _, second = description.partition(f" {book.prompt['or']} ")
        if not contrary and not book.has("off", first):
            contrary = set(book.content(" ".join(second.split()[:1]))) - book.light_verbs
        self._contrary = {book.stem(word) for word in contrary}
        self._contrary_senses = union(book.thesaurus.terms(" . ".join(contrary))) - self._senses

    def flag(self, clauses: Sequence[str], alike: Collection[str]) -> bool:
        """For one that is False unless asked for. `alike` are words that the embedding puts close to its name."""
        for clause in reversed(clauses):
            said = clause.split()
            named = [at for at, word in enumerate(said) if self._book.stem(word) in self._own or word in alike]
            named += [term.start for term in self._book.thesaurus.terms(clause) if term.senses & self._senses]
            if named:
                at = min(named)
                reach = " ".join(said[max(0, at - _NEGATION_REACH) : at])
                return not (self._negates(reach) or self._book.has("waiving", " ".join(said[at:])))
        return False

    def _negates(self, before: str) -> bool:
        """ "Don't skip" does not."""
        return bool(self._book.has("excluding", before)) and not self._book.has("double_negative", before)

    def toggle(self, clauses: Sequence[str]) -> bool:
        """For one that every request sets. The first word that takes a side decides."""
        sides = (side for clause in clauses if (side := self._side(clause)) is not None)
        return next(sides, not self._book.has("off", clauses[0]))

    def _side(self, clause: str) -> bool | None:
        book, said = self._book, clause.split()
        stems = [book.stem(word) for word in said]
        sides = [(at, False) for at, stem in enumerate(stems) if stem in self._contrary]
        sides += [(at, True) for at, stem in enumerate(stems) if stem in (self._same if self._sided else ())]
        for term in book.thesaurus.terms(clause):
            if term.senses & self._contrary_senses & book.thesaurus.deeds:
                sides.append((term.start, False))
            elif self._sided and term.senses & self._senses & book.thesaurus.deeds:
                sides.append((term.start, True))
        if sides:
            at, side = min(sides, key=lambda pair: (pair[0], not pair[1]))
            return side != book.has("excluding", " ".join(said[max(0, at - _NEGATION_REACH) : at]))
        return None
