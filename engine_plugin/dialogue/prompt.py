"""The part of a character's prompt that is the same for every line. Pure."""

from collections.abc import Iterable

from engine_plugin.core.slots import Message
from engine_plugin.dialogue.character import Character
from engine_plugin.language.phrasebook import Phrasebook


def system_text(character: Character, book: Phrasebook) -> str:
    return str(book.prompt["system"].format(name=character.name, persona=character.persona))


def examples(character: Character, book: Phrasebook) -> list[Message]:
    stock = [
        (line.format(name=character.name), reply.format(name=character.name)) for line, reply in book.prompt["examples"]
    ]
    return messages([*stock, *character.examples])


def messages(exchanges: Iterable[tuple[str, str]]) -> list[Message]:
    """Chat templates want turns to alternate, so a line that nobody asked for follows a pause."""
    return [
        {"role": role, "content": text or "…"}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
