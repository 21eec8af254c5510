"""Which words of a line go with which of its calls. Pure.

A small model reads one request well, and cannot keep two apart. So the line is cut at its commas and its "and".
"""

import itertools
import re
from collections.abc import Sequence

from engine_plugin.core import mentions
from engine_plugin.core.languages import Language
from engine_plugin.core.situation import Argument, Offer, Proposal

_MOST_UNITS = _MOST_ACTIONS = 4
_BEFORE_ONE = re.compile(r"(?=(?<!\S)1\b(?![.,]?\d|%))")


def by_thing(offer: Offer, line: str, language: Language) -> list[str]:
    """A part for each piece that names a value of the first choice, as in "a sword, and two shields"."""
    thing = next((one for one in offer.parameters if one.kind == "choice" and one.required), None)
    parts: list[str] = []
    if thing:
        for piece in pieces(line, language):
            if mentions.named(thing, piece):
                parts.append(piece)
            elif parts:
                parts[-1] += f", {piece}"
        if {label for part in parts for label in mentions.named(thing, part)} != set(mentions.named(thing, line)):
            return [line]  # A name has been cut, such as "fish and chips".
    return parts if len(parts) > 1 else [line]


def by_unit(offer: Offer, call: Proposal, line: str, language: Language, *, more: bool) -> list[dict[str, Argument]]:
    """The arguments for each of "two teas, one with milk". Empty if the line does not single one out.

    With `more`, there may be more of them than the call counted.
    """
    counter = next((one.name for one in offer.parameters if one.counts), "")
    count, (head, *rest) = int(call.arguments.get(counter, 1)), _BEFORE_ONE.split(language.with_digits(line))
    details = Offer(
        "", parameters=tuple(one for one in offer.parameters if not one.required and one.kind in ("choice", "bool"))
    )
    singled = [piece for text in rest for piece in pieces(text, language)]
    own = [found for piece in singled if (found := mentions.plain_arguments(details, piece, language))]
    count = max(count, len(own)) if more else count
    if not 0 < len(own) <= count <= _MOST_UNITS or count == 1:
        return []
    varying = {counter, *(one.name for one in details.parameters)}
    common = {name: value for name, value in call.arguments.items() if name not in varying}
    common |= mentions.plain_arguments(details, head, language) or {}
    return [common | one for one in own] + [common] * (count - len(own))


def by_action(offers: Sequence[Offer], line: str, language: Language) -> list[tuple[str, str]]:
    """Parts, each with the name of the action that it shares most words with. Empty unless there are two actions."""
    known = {offer.name: _stems(" ".join([mentions.spoken(offer.name), *offer.examples]), language) for offer in offers}
    parts: list[tuple[str, str]] = []
    for piece in pieces(line, language):
        said = _stems(piece, language)
        named = {offer.name for offer in offers for one in offer.parameters if mentions.named(one, piece)}
        named |= {offer.name for offer in offers if said & _stems(mentions.spoken(offer.name), language)}
        shared = {name: len(said & own) + 2 * (name in named) for name, own in known.items()}
        best = [name for name, count in shared.items() if count == max(shared.values()) > 1]
        if len(best) == 1 and not (parts and parts[-1][0] == best[0]):
            parts.append((best[0], piece))
        elif parts:
            parts[-1] = parts[-1][0], f"{parts[-1][1]} {language.prompt['and']} {piece}"
    return parts[:_MOST_ACTIONS] if len(parts) > 1 else []


def is_loose(offer: Offer, line: str, language: Language) -> bool:
    """Whether a list of things is more than that, as with "no, wait" or "both with milk" among them."""
    thing = next(one for one in offer.parameters if one.kind == "choice" and one.required)
    rest = list(itertools.dropwhile(lambda piece: not mentions.named(thing, piece), pieces(line, language)))
    names = [mentions.named(thing, piece)[:1] for piece in rest if mentions.named(thing, piece) or " " in piece.strip()]
    return not all(names) or len({name for (name,) in names}) < len(names)


def is_list(line: str, language: Language) -> bool:
    return language.prompt["and"] in mentions.words(line)


def pieces(text: str, language: Language) -> list[str]:
    return [piece for piece in re.split(rf"(?i)[,;.!?]+\s|\s{language.prompt['and']}\s", text) if piece.strip()]


def _stems(text: str, language: Language) -> set[str]:
    return {language.stem(word) for word in mentions.words(text) if len(word) > 3}
