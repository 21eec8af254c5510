"""Which earlier line a question asks to have recalled."""

from collections.abc import Sequence

from engine_plugin.language.line import Line, Mood
from engine_plugin.language.similarity import Scores

_RECALLED = 0.3  # A cosine.
_RECALLED_CHARACTERS = 400


class Memories:
    def __init__(self, line: Line, exchanges: Sequence[tuple[str, str]]) -> None:
        self._line, book = line, line.book
        self._outright = book.has("recall", line.normal)
        self.kind = "you_told_me"
        """The phrasebook's key for the words that lead into the memory."""
        self.texts: list[str] = []
        """Newest first, so that a correction wins a tie."""
        if line.said(Mood.QUESTION) and book.has("recall_own", line.normal):
            self.kind, self._outright = "i_told_you", True
            self.texts = [reply for _, reply in reversed(exchanges) if reply]
        elif line.said(Mood.QUESTION) and (self._outright or book.has("about_speaker", line.normal)):
            self.texts = [heard for heard, _ in reversed(exchanges) if heard and heard[-1] != "?"]

    def pick(self, cosines: Scores, to_beat: float) -> str:
        """The memory in the character's words, or nothing."""
        if not self.texts or cosines.max() < max(_RECALLED, to_beat):
            return ""
        book, memory = self._line.book, self.texts[cosines.argmax()][:_RECALLED_CHARACTERS]
        asked, said = (
            {book.stem(word) for word in book.content(text)} for text in (self._line.normal, book.normal(memory))
        )
        if not (self._outright or asked & said):
            return ""
        return book.to_listener(memory) if self.kind == "you_told_me" else memory
