"""The names by which a line addresses someone. Pure."""

import re
from collections import Counter
from collections.abc import Sequence

from engine_plugin.core import mentions
from engine_plugin.core.situation import Parameter

_CLAUSE = re.compile(r"[^,;:.!?…—–，。！？、]+")  # noqa: RUF001


def addressed(names: Sequence[str], line: str) -> tuple[list[str], list[str]]:
    """The names that have a clause to themselves, and all that the line has. A word of a name counts if it is that
    character's alone.
    """
    parts = Counter(word for name in set(names) for word in set(mentions.words(name)))
    ways = [(word, name) for name in names for word in mentions.words(name) if parts[word] == 1 and len(word) > 2]
    ways = [(word, name) for word, name in ways if word != "the" and (word.capitalize() in name or name.islower())]
    parameter = Parameter("", "choice", labels=tuple(names), aliases=tuple(ways))
    named = mentions.named(parameter, line)
    clauses = _CLAUSE.findall(line) if named else []
    return [name for one in clauses for name in mentions.named(parameter, one) if _is_only(name, one)], named


def unaddressed(name: str, line: str) -> str:
    """Without the "Edwin," before or after it, which a model would take for an argument."""
    first, comma, rest = line.partition(",")
    if comma and rest.strip() and _is_only(name, first):
        return rest.strip()[0].upper() + rest.strip()[1:]
    rest, comma, last = line.rpartition(",")
    return rest + line[len(line.rstrip(".!?…")) :] if comma and rest and _is_only(name, last) else line


def _is_only(name: str, clause: str) -> bool:
    own, heard = mentions.words(name), mentions.words(clause)
    return bool(heard) and all(any(mentions.alike(word, one) for word in own) for one in heard)
