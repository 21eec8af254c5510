"""A situation in OpenAI's form, for a model that decides by calling tools. Pure."""

import functools
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from engine_plugin.core import tools
from engine_plugin.core.mentions import words
from engine_plugin.core.results import Values
from engine_plugin.core.situation import Exchange, Offer, Parameter, Proposal, Situation

_TYPES = {"choice": "string", "int": "integer", "float": "number", "bool": "boolean", "str": "string"}
_SYSTEM = (
    "You choose what {name}, a character in a game, does about the player's last line. Call a tool for each thing "
    "that the player asks for or agrees to in that line, in order. Go by their last word if they correct themselves. "
    "Leave out an argument that they have not given: never guess it. Do not repeat a call that has its result, unless "
    "they ask for more. If {name} has asked whether to do something, call it only if they plainly say yes. "
    "If they only chat, refuse, take it back or want what no tool does, call nothing and write: none"
)


def inputs(name: str, situation: Situation) -> Values:
    return {
        "system": _SYSTEM.format(name=name),
        "history": list(_messages(situation.history)),
        "text": situation.line,
        "tools": [_tool(offer) for offer in situation.offers],
    }


def in_words(given: Values) -> Values:
    """For a backend that takes no tools."""
    system = f"{given['system']}\n\n{tools.tool_prompt(given['tools'])}"
    return {"system": system, "history": tools.as_text(given["history"]), "text": given["text"]}


def proposals(outputs: Values, situation: Situation) -> list[Proposal]:
    """As the model gave them. Their names and arguments are checked before they run.

    To call again what the character has asked about is how such a model says that the player has agreed.
    """
    names = {_tool_name(offer.name): offer.name for offer in situation.offers}
    lacking = {
        offer.name
        for offer in situation.offers
        for call in situation.asked
        if call.name == offer.name and offer.missing(call.arguments)
    }
    repeats = situation.history and words(situation.history[-1].heard) == words(situation.line)
    agrees = bool(situation.asked) and not (lacking or repeats or "?" in situation.line)
    found = []
    for call in outputs.get("tool_calls") or tools.read_calls(outputs.get("text") or ""):
        name, arguments = call["function"]["name"], tools.read_arguments(call["function"]["arguments"])
        if arguments is not None:
            said = {key: value for key, value in arguments.items() if value not in (None, "")}
            found.append(Proposal(names.get(name, name), said, agreed=agrees))
    return found


def _messages(history: Sequence[Exchange]) -> Iterator[dict[str, Any]]:
    for number, past in enumerate(history):
        yield {"role": "user", "content": past.heard or "…"}
        for index, (call, result) in enumerate(past.calls):
            made = tools.new_call(_tool_name(call.name), call.arguments, f"call{number:03}{index:02}")
            yield {"role": "assistant", "content": "", "tool_calls": [made]}
            yield {"role": "tool", "tool_call_id": made["id"], "content": result or "Done."}
        yield {"role": "assistant", "content": past.reply or "…"}


@functools.lru_cache(maxsize=1024)
def _tool(offer: Offer) -> tools.Tool:
    """No parameter is required, or the model would make up what the player has not said."""
    examples = (f'The player might say: "{example}".' for example in offer.examples[:3])
    function = {
        "name": _tool_name(offer.name),
        "description": " ".join([offer.description, *examples]).strip(),
        "parameters": {"type": "object", "properties": {one.name: _schema(one) for one in offer.parameters}},
    }
    return {"type": "function", "function": function}


def _schema(parameter: Parameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES[parameter.kind]}
    if parameter.labels:
        schema["enum"] = list(parameter.labels)
    if parameter.aliases:
        schema["description"] = "; ".join(f"{said} means {label}" for said, label in parameter.aliases)
    return schema


def _tool_name(name: str) -> str:
    """Endpoints take only some characters. The checksum keeps apart two names that differ in others."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if plain == name[:64] else f"{plain[:55]}_{zlib.crc32(name.encode()):08x}"
