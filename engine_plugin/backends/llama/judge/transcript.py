"""The text that the model continues. Pure.

What changes least comes first, so the lessons are read once, a character's commands once for that character, and
each exchange once.
"""

from collections.abc import Mapping
from pathlib import Path

from engine_plugin.core.situation import Argument, Offer, Parameter, Proposal, Situation

LESSONS = Path(__file__).with_name("lessons.txt").read_text("utf-8")

LISTED_VALUES = 16
_EXAMPLES = 3
_LINE_CHARACTERS, _PAST_CHARACTERS = 600, 300


def before_line(situation: Situation, lessons: str = LESSONS) -> str:
    lines = ["# Commands", *map(_offer, situation.offers), "# Talk"]
    for past in situation.history:
        lines += [f"Player: {clipped(past.heard, _PAST_CHARACTERS)}"] if past.heard else []
        lines += [f"{'Also' if index else 'Command'}: {call(one)}" for index, (one, _) in enumerate(past.calls)]
        lines += [f"Helper: {clipped(past.reply, _PAST_CHARACTERS)}"] if past.reply else []
    return lessons + "\n" + "\n".join([*lines, "Player:"])


def call(proposal: Proposal) -> str:
    return f"{proposal.name}({_arguments(proposal.arguments)})"


def in_full(offer: Offer, arguments: Mapping[str, Argument]) -> str:
    """A call as the lessons have it, with every parameter."""
    every = {one.name: arguments.get(one.name, one.default) for one in offer.parameters}
    return f"{offer.name}({_arguments(every)})"


def literal(value: Argument | None) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value)


def clipped(text: str, length: int = _LINE_CHARACTERS) -> str:
    """On one line, so that no text can pass for another line of the transcript."""
    return " ".join(text[-length:].split())


def _arguments(arguments: Mapping[str, Argument | None]) -> str:
    return clipped(", ".join(f"{name}={literal(value)}" for name, value in arguments.items()))


def _offer(offer: Offer) -> str:
    about = [offer.description, *(f'"{example}"' for example in offer.examples[:_EXAMPLES])]
    signature = f"{offer.name}({', '.join(map(_parameter, offer.parameters))})"
    return " ".join([*signature.split(), "-", *(clipped(text, _PAST_CHARACTERS) for text in about if text)])


def _parameter(parameter: Parameter) -> str:
    listed = 0 < len(parameter.labels) <= LISTED_VALUES
    values = f": {'|'.join(parameter.labels)}" if listed else ""
    return parameter.name + values + ("" if parameter.required else f"={literal(parameter.default)}")
