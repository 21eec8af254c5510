"""What a reply has to say. Pure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """What the character asks before it acts."""

    plain: str
    """In set words, which are said if the model's own do not serve."""
    note: str = ""
    """Tells the model what to ask. Empty if only the set words will do."""
    opening: str = ""
    covers: tuple[str, ...] = ()
    """What it has to mention, so that the player knows what they are answering."""


@dataclass(frozen=True)
class Brief:
    line: str
    from_player: bool = True
    facts: tuple[str, ...] = ()
    memories: tuple[str, ...] = ()
    speakers: tuple[str, ...] = ()
    """For each memory, the name of the prompt that says whose words it is."""
    state: tuple[tuple[str, str], ...] = ()
    news: str = ""
    """One of the facts, which it may not have been able to tell before. A model would copy its own "I don't know"."""
    found: tuple[str, ...] = ()
    """What lookups gave."""
    done: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    cannot: bool = False
    """The player wants a call that may not run."""
    question: Question | None = None

    @property
    def only_asks(self) -> bool:
        return bool(self.question) and not (self.found or self.done or self.refused or self.cannot)
