"""What a character, or everyone, knows."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.clauses import Clauses
from engine_plugin.core.errors import InputError
from engine_plugin.core.text_files import read_text
from engine_plugin.dialogue import saves

Condition = Callable[[], object] | str

_PASSAGE_CHARACTERS = 300
_REFERS_BACK = re.compile(r"\s*(he|she|it|they|his|her|its|their|this|that|these|there|but|so)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Fact:
    text: str
    when: Condition | None = None


class Facts:
    """`npc.facts`, or `ai.facts` for what every character knows. A change counts from the next line on.

    Iterating gives the sentences, secrets included. A fact's key is its own text unless it was given one.
    """

    def __init__(self, written: Iterable[str] = ()) -> None:
        self._facts = {text: _Fact(text) for item in written if (text := item.strip())}
        self._written = dict(self._facts)
        """What the game's code and files give at every start. A save holds only how the facts differ from it."""

    def add(self, text: str, *, key: str | None = None, when: Condition | None = None) -> None:
        """Add a fact, or replace the one with this key.

        With `when` it is a secret: no prompt holds it until that function is true, or that name is in `ai.flags`.
        """
        text = checks.text("A fact", text, empty=False).strip()
        if not (when is None or isinstance(when, str) or callable(when)):
            raise InputError(f"when must be a function with no arguments, or a flag's name, not {when!r}.")
        key = text if key is None else checks.text("key", key, empty=False)
        self._facts[key] = _Fact(text, when)
        if when is not None:
            self._written[key] = self._facts[key]

    def remove(self, key: str) -> None:
        """Forget the fact with this key or text."""
        wanted = checks.text("key", key).strip()
        found = [own for own, fact in self._facts.items() if wanted in (own.strip(), fact.text)]
        if not found:
            raise InputError(f"There is no fact with the key or text {key!r}. Check with `in` first.")
        for own in found:
            del self._facts[own]

    def read(self, path: str | os.PathLike[str]) -> None:
        """Add a lore file: plain text or Markdown, in which each sentence or list item becomes a fact."""
        for text in passages(read_text("lore file", path)):
            self._facts[text] = self._written[text] = _Fact(text)

    def save(self) -> dict[str, Any]:
        """The changes since the start, as JSON data. `npc.save()` includes the character's own."""
        changed = {key: fact.text for key, fact in self._facts.items() if fact != self._written.get(key)}
        return {
            "format": saves.FORMAT,
            "set": changed,
            "removed": [key for key in self._written if key not in self._facts],
        }

    def load(self, state: object) -> None:
        """Go back to a saved state. Bad data raises InputError and changes nothing."""
        changed, removed = saves.fact_changes(state)
        kept = {key: fact for key, fact in self._written.items() if key not in removed}
        self._facts = kept | {key: _Fact(text) for key, text in changed.items()}

    def __contains__(self, key: object) -> bool:
        return key in self._facts or any(fact.text == key for fact in self._facts.values())

    def __iter__(self) -> Iterator[str]:
        return iter([fact.text for fact in self._facts.values()])

    def __len__(self) -> int:
        return len(self._facts)

    def _open(self, flags: Collection[str], holds: Callable[[Callable[[], object]], object]) -> dict[str, str]:
        """By key, those that are no secret now."""
        return {
            key: fact.text
            for key, fact in list(self._facts.items())
            if fact.when is None or (fact.when in flags if isinstance(fact.when, str) else holds(fact.when))
        }


def passages(text: str) -> Iterator[str]:
    """A sentence that leans on the one before ("He lives there.") stays with it."""
    text = re.sub(r"(?s:<!--.*?-->)|^ *(?:#.*|[-=*_ ]{3,})$", "", text, flags=re.MULTILINE)
    for block in re.split(r"\n\s*\n|\n(?=\s*(?:[-*+•]|\d+[.)]) )", text):
        block = re.sub(r"^\s*(?:[-*+•]|\d+[.)]) |\*\*?|`", "", block)
        lines = block.strip().splitlines()
        # A writer who gives one fact a line may leave out the full stops. Wrapped prose goes on in lower case.
        listed = all(line.strip()[:1].isupper() and len(line) < 70 for line in lines)
        for paragraph in lines if listed else [block]:
            passage = ""
            for sentence in Clauses().sentences(" ".join(paragraph.split()), last=True):
                if passage and not (_REFERS_BACK.match(sentence) and len(passage + sentence) <= _PASSAGE_CHARACTERS):
                    yield passage.strip()
                    passage = ""
                passage += sentence
            if passage:
                yield passage.strip()
