"""Typed inputs and outputs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Values

Message = dict[str, str]
"""One line of a conversation: {"role": "user" or "assistant", "content": text}."""


@dataclass(frozen=True)
class Slot:
    name: str
    type: type
    optional: bool = False


def bind(slots: Sequence[Slot], given: Mapping[str, Any]) -> Values:
    """Check `given` against `slots` and copy it, so that the caller may reuse its buffers at once."""
    names = [slot.name for slot in slots]
    for name in given:
        checks.choice("input", name, names)
    values = {}
    for slot in slots:
        if given.get(slot.name) is not None:
            values[slot.name] = _COPY[slot.type](slot.name, given[slot.name])
        elif not slot.optional:
            raise InputError(f"The input {slot.name!r} ({slot.type.__name__}) is missing. Pass {slot.name}=...")
    return values


def copy_audio(name: str, value: object) -> Audio | AudioFile:
    if isinstance(value, Audio):
        return Audio(value.samples, value.rate)
    if isinstance(value, AudioFile):
        return value
    if isinstance(value, str | os.PathLike):
        return AudioFile.read(value)
    raise InputError(f"{name} must be a path or an Audio(samples, rate), not {type(value).__name__}.")


def _copy_messages(name: str, value: object) -> list[Message]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
        raise InputError(f"{name} must be a list of {{'role': 'user' or 'assistant', 'content': text}}.")
    return [
        {
            "role": checks.choice(f"role in {name}", item.get("role"), ("user", "assistant")),
            "content": checks.text(f"The content in {name}", item.get("content")),
        }
        for item in value
    ]


_COPY: dict[type, Any] = {str: checks.text, Audio: copy_audio, list: _copy_messages, list[str]: checks.texts}
