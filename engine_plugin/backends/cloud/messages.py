"""From a GPT job's inputs to chat messages, and back from a reply that may repeat its opening. Pure."""

import itertools

from engine_plugin.backends.history import trim
from engine_plugin.core.results import Values
from engine_plugin.core.slots import Message
from engine_plugin.core.tools import follows_results

_BYTES_PER_TOKEN = 4  # The endpoint's tokenizer is unknown.
_PREAMBLE = 24  # Characters, as in "Well, traveller, ", that a model may put before the opening.


def conversation(inputs: Values, history_tokens: int | None, *, continues: bool) -> tuple[list[Message], int]:
    """The messages, and how many of the history were left out.

    The protocol cannot begin a reply for the model. Unless the server `continues` one, the model is asked to.
    """
    history, text, dropped = inputs.get("history", []), inputs["text"], 0
    if history_tokens:
        room = history_tokens * _BYTES_PER_TOKEN
        history, text, dropped = trim(history, text, room, _size, lambda line: _size([], line))
    system = [{"role": "system", "content": inputs["system"]}] if inputs.get("system") else []
    earlier = [_for_protocol(message) for message in (*inputs.get("examples", []), *history)]
    if (opening := inputs.get("assistant")) and not continues:
        request = f"Begin your reply with exactly these words, and go on from there: {opening}"
        text = request if follows_results(earlier, text) else f"{text}\n\n{request}"
    line = [] if follows_results(earlier, text) else [{"role": "user", "content": text}]
    begun = [{"role": "assistant", "content": opening}] if opening and continues else []
    return [*system, *earlier, *line, *begun], dropped


def _for_protocol(message: Message) -> Message:
    """Some servers refuse an empty text beside calls."""
    return {**message, "content": message["content"] or None} if message.get("tool_calls") else message


def _size(history: list[Message], text: str) -> int:
    calls = (call["function"] for message in history for call in message.get("tool_calls", ()))
    texts = [text, *(message["content"] for message in history), *(one["name"] + one["arguments"] for one in calls)]
    return len("".join(texts).encode())


class PrefillStripper:
    """Passes on only what follows the opening, holding text back until it is clear whether that is being repeated."""

    def __init__(self, opening: str, *, continues: bool) -> None:
        self._opening, self._continues = opening, continues
        self._wanted = "".join(letter.lower()[0] for letter in opening if letter.isalnum())
        self._held = ""
        self._passing = not opening

    def feed(self, piece: str, *, last: bool = False) -> str:
        if self._passing:
            return piece
        self._held += piece
        rest = self._exact(last) if self._continues or not self._wanted else self._loose(last)
        self._passing = rest is not None
        return rest or ""

    def _exact(self, last: bool) -> str | None:
        """Some servers send the opening back before its sequel, and some do not."""
        if self._held.startswith(self._opening):
            return self._held[len(self._opening) :]
        return None if self._opening.startswith(self._held) and not last else self._held

    def _loose(self, last: bool) -> str | None:
        """A model keeps the words more surely than their case and punctuation."""
        held, wanted = self._held, self._wanted
        places = [index for index, letter in enumerate(held) if letter.isalnum()]
        letters = "".join(held[index].lower()[0] for index in places)
        for start, place in enumerate(places):
            if place > _PREAMBLE:
                break
            if place and held[place - 1].isalnum():
                continue
            if letters.startswith(wanted, start):
                return self._after(held[places[start + len(wanted) - 1] + 1 :], last)
            if wanted.startswith(letters[start:]) and not (last and start):
                return "" if last else None
        if len(held) <= _PREAMBLE and not last:
            return None
        return self._joined(held.lstrip())

    def _after(self, rest: str, last: bool) -> str | None:
        """The marks and spaces that end the opening have been said too."""
        ending = "".join(itertools.takewhile(lambda letter: not letter.isalnum(), reversed(self._opening)))[::-1]
        if rest.startswith(ending):
            return rest[len(ending) :]
        if not last and not any(map(str.isalnum, rest)):
            return None
        rest = rest.lstrip(".,;:!?")
        return rest.lstrip() if ending[-1].isspace() else rest

    def _joined(self, reply: str) -> str:
        """The model went its own way. A new sentence after half of one reads as the speaker starting again."""
        if not reply[:1].isalnum() or self._opening[-1].isspace():
            return reply
        return ("… " if reply[0].isupper() and self._opening[-1].isalnum() else " ") + reply
