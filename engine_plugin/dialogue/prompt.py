"""What a character's model is told. Pure."""

from collections.abc import Sequence

from engine_plugin.core.slots import Message


def system_text(name: str, persona: str, knows: Sequence[str]) -> str:
    lines = [
        f"You are {name}. {persona}".strip(),
        f"Your name is {name}. Reply as {name} would speak, in one or two short sentences.",
    ]
    return "\n".join([*lines, "Facts you know:", *knows] if knows else lines)


def examples(name: str) -> list[Message]:
    """A small model follows an example better than an instruction. Without one it invents another name."""
    return [
        {"role": "user", "content": "Hello! What's your name?"},
        {"role": "assistant", "content": f"My name is {name}. What brings you here?"},
        {"role": "user", "content": "I have some questions."},
        {"role": "assistant", "content": "Then ask, and I will tell you what I know."},
    ]
