"""How much the plugin takes. Each limit is far above real use, and what is past it is refused before any work."""

from dataclasses import dataclass

from engine_plugin.core.errors import LimitError

MB = 1 << 20


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    fix: str

    def check(self, what: str, amount: float) -> None:
        """`what` begins the message, as in "The lore file village.md"."""
        if amount > self.most:
            raise LimitError(f"{what} is over the limit of {self.most:,} {self.unit}. {self.fix}")


RECORDING_S = Limit(3 * 3600, "seconds", "Split it, or stream it in chunks.")
PLAYED_LINE_S = Limit(300, "seconds", "Split it into lines.")
AUDIO_FILE_MB = Limit(1024, "MB", "Split it, or stream it in chunks.")
TEXT_CHARACTERS = Limit(1_000_000, "characters", "Split it, or leave some out.")
TEXT_FILE_MB = Limit(4, "MB", "Split it, or leave some out.")
LIST_ITEMS = Limit(100_000, "items", "Give them in several parts.")
LORE_FILES = Limit(5000, "notes", "Read only some of its folders.")
FACTS = Limit(50_000, "facts", "Share them out among the characters.")
"""The world's and one character's, with its memories, then fit the embedder's cache."""
CHOICES = Limit(10_000, "choices", "Offer only those that matter now.")
STATE_VALUES = Limit(100, "values", "The model reads them all with each line, so make facts of the rest.")
STATE_CHARACTERS = Limit(1000, "characters", "Shorten it, or make facts of it.")
ANSWERS = Limit(20, "choices", "For more, use an action with choices=.")
TRIGGERS = Limit(20, "triggers", "Each is judged with every line, so merge some.")
GROUP = Limit(100, "characters", "Group only those in earshot.")
QUEUED_JOBS = Limit(10_000, "unfinished jobs", "Call begin_frame() until some are done, or cancel them.")
WAITING_RESULTS = Limit(20_000, "results that wait", "Call begin_frame(), which delivers them, or use evaluate().")
UNHEARD_S = Limit(3600, "seconds", "Wait for its results before you push more.")
QUEUED_TURNS = Limit(100, "unfinished turns", "Call begin_frame() until some are done, or interrupt() them.")
NESTING = Limit(64, "levels of nesting", "Flatten it.")
