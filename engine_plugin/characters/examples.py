"""An action's example phrases, and whether a line is one of them. Pure."""

import re
from collections.abc import Collection, Sequence

from engine_plugin.core.mentions import words

_PLACE = re.compile(r"\{(\w+)\}")
_FEW_WORDS = r"[\w'’-]+(?: [\w'’-]+){0,2}"  # noqa: RUF001


class Examples:
    def __init__(self, phrases: Sequence[str], parameters: Collection[str]) -> None:
        """ "{name}" in a phrase marks the place of the parameter of that name."""
        self.plain = [_PLACE.sub(r"\1", phrase) for phrase in phrases]
        self._whole = {tuple(words(phrase)) for phrase in phrases} - {()}
        self._patterns = [_pattern(phrase) for phrase in phrases if _fits(_PLACE.findall(phrase), parameters)]

    def match(self, line: str, heard: tuple[str, ...]) -> dict[str, str] | None:
        """The words in the marked places, or None if the line is no example. `heard` is the line's `words`."""
        found = next(filter(None, (pattern.fullmatch(line) for pattern in self._patterns)), None)
        return found.groupdict() if found else {} if heard in self._whole else None


def _fits(places: list[str], parameters: Collection[str]) -> bool:
    return bool(places) and len(set(places)) == len(places) and all(place in parameters for place in places)


def _pattern(phrase: str) -> re.Pattern[str]:
    parts = [
        f"(?P<{part}>{_FEW_WORDS})" if index % 2 else r"\W+".join(map(re.escape, words(part)))
        for index, part in enumerate(_PLACE.split(phrase))
    ]
    return re.compile(r"\W*+" + r"[ ,:\"]++".join(filter(None, parts)) + r"\W*+", re.IGNORECASE)
