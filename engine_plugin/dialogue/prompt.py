"""What a character's model is told. Pure."""

from collections.abc import Sequence

from engine_plugin.core.slots import Message


def system_text(name: str, persona: str, knows: Sequence[str]) -> str:
    lines = [
        f"You are {name}, a character in a game. {persona}".strip(),
        f"Speak as {name} to the traveller in front of you, in one or two short sentences. "
        "Say only spoken words, and never leave your role.",
    ]
    if knows:
        lines += ["You know these facts:", *(f"- {fact}" for fact in knows)]
    return "\n".join(lines)


def examples(name: str) -> list[Message]:
    """A small model follows an example better than an instruction. Without one it invents another name."""
    return [
        {"role": "user", "content": "Who are you?"},
        {"role": "assistant", "content": f"I am {name}. What do you need?"},
    ]
