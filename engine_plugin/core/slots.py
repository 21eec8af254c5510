"""Typed inputs and outputs."""

import numbers
import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from engine_plugin.core import checks, tools
from engine_plugin.core.audio import Audio, AudioFile
from engine_plugin.core.errors import InputError
from engine_plugin.core.options import AsrOptions, GptOptions, TtsOptions
from engine_plugin.core.results import Values

Message = dict[str, Any]
"""One line of a conversation: {"role": "user", "assistant" or "tool", "content": text}.

An assistant's may also have "tool_calls", and a tool's has the "tool_call_id" that it answers. Once it has been
checked, its content is always a str.
"""


RESERVED = ("options", "priority", "into")
"""Arguments of `submit` that no input can be named after."""

_OPTIONS = {field.name for kind in (AsrOptions, GptOptions, TtsOptions) for field in fields(kind)}
_NUMBERS = (numbers.Number, np.bool_)


@dataclass(frozen=True)
class Slot:
    """One input or output of an instance."""

    name: str
    """The keyword that gives the input, or the output's key in `outputs`."""
    type: Any = object
    """The Python type of its values, or `object` if that is not known."""
    optional: bool = False
    """Whether the input may be left out, or the output may be missing."""
    dtype: str | None = None
    """A tensor's element type, such as "float32"."""
    shape: tuple[int | str | None, ...] | None = None
    """A tensor's sizes. One that varies is a name, or None."""

    @property
    def kind(self) -> Any:
        """The class of its values: `list` for `list[str]`."""
        return dict if typing.is_typeddict(self.type) else typing.get_origin(self.type) or self.type

    @property
    def type_name(self) -> str:
        """Its type for display, such as "float32[1, ?]"."""
        name = str(self.type).replace("typing.", "") if typing.get_origin(self.type) else str(self.type.__name__)
        sizes = "" if self.shape is None else f"[{', '.join('?' if one is None else str(one) for one in self.shape)}]"
        return (self.dtype or name) + sizes


HISTORY = Slot("history", list, optional=True)


def fits(given: Slot, wanted: Slot) -> bool:
    """False only if what is known of the two shows that no value of `given` will do."""
    have, want = given.kind, wanted.kind
    if have is object or want is object:
        return True
    if have is type(None):
        return wanted.optional
    if want is np.ndarray:
        return _tensor_fits(given, wanted) if have is np.ndarray else issubclass(have, (*_NUMBERS, list, tuple))
    if issubclass(want, _NUMBERS):
        return issubclass(have, (*_NUMBERS, np.ndarray))
    items = [typing.get_args(slot.type) for slot in (given, wanted)]
    if all(len(one) == 1 and one[0] is not Any and isinstance(one[0], type) for one in items):
        return issubclass(have, want) and fits(Slot("", items[0][0]), Slot("", items[1][0]))
    return issubclass(have, want) or issubclass(want, have) or (want is list and have is tuple)


def gather(slots: Sequence[Slot], mappings: Iterable[object], named: Mapping[str, Any]) -> Values:
    """What `mappings` have for `slots`, the last one first, and then all of `named`."""
    given: Values = {}
    for mapping in mappings:
        if not isinstance(mapping, Mapping):
            example = f", as in {slots[0].name}=..." if slots else ""
            raise InputError(f"Give inputs by name{example}, or in a dictionary, not as a {type(mapping).__name__}.")
        given |= {slot.name: mapping[slot.name] for slot in slots if slot.name in mapping}
    return given | dict(named)


def bind(slots: Sequence[Slot], given: Mapping[str, Any]) -> Values:
    """Check `given` against `slots` and copy it, so that the caller may reuse its buffers at once."""
    names = [slot.name for slot in slots]
    for name in given:
        if name not in names:
            advice = checks.suggest(name, names) if names else "It takes none."
            hint = " An option goes in options=, in the feature's options object." if name in _OPTIONS else ""
            raise InputError(f"Unknown input {checks.shown(name)}. {advice}{hint}")
    values = {}
    for slot in slots:
        if given.get(slot.name) is not None or (slot.type is object and slot.name in given):
            values[slot.name] = copy_input(slot, given[slot.name])
    if "text" in names and "history" in values and HISTORY in slots and tools.follows_results(values["history"], ""):
        values.setdefault("text", "")  # The results stand in for the user's line.
    for slot in slots:
        if slot.name not in values and not slot.optional:
            raise InputError(f"The input {slot.name!r} ({slot.type_name}) is missing. Pass {slot.name}=...")
    return values


def copy_input(slot: Slot, value: object) -> Any:
    if slot.type in _COPY:
        return _COPY[slot.type](slot.name, value)
    if slot.kind is np.ndarray:
        return _copy_tensor(slot, value)
    if not isinstance(value, _ACCEPTED.get(slot.kind, slot.kind)):
        raise InputError(f"{slot.name} must be a {slot.type_name}, not {type(value).__name__}.")
    return detach(value)


def detach(value: Any) -> Any:
    """A copy of arrays, sound and the built-in containers. Anything else is the game's own, and is shared."""
    kind = type(value)
    try:
        if kind is list or kind is tuple:
            return kind([detach(item) for item in value])
        if kind is dict:
            return {key: detach(item) for key, item in value.items()}
    except RecursionError:
        raise InputError("A list or dictionary holds itself, or is nested too deeply. Flatten it.") from None
    if kind is Audio:
        return Audio(value.samples, value.rate)
    return value.copy() if isinstance(value, np.ndarray | set | bytearray) else value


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
    messages = [_copy_message(name, index, item) for index, item in enumerate(value)]
    tools.check_results(name, messages)
    return messages


def _copy_message(name: str, index: int, given: Mapping[str, Any]) -> Message:
    role = checks.choice(f"role in {name}", given.get("role"), ("user", "assistant", "tool"))
    content, more = given.get("content"), dict[str, Any]()
    if role == "tool":
        more["tool_call_id"] = checks.text(f"The tool_call_id in {name}[{index}]", given.get("tool_call_id"))
        if not isinstance(content, str):
            raise InputError(
                f"The result in {name}[{index}] is a {type(content).__name__}. Give text, or json.dumps it."
            )
    elif calls := given.get("tool_calls"):
        if role != "assistant":
            raise InputError(f"{name}[{index}] is the user's, and has tool_calls. Give it the role 'assistant'.")
        more["tool_calls"] = tools.copy_calls(f"{name}[{index}]'s tool_calls", calls)
        content = "" if content is None else content
    return {"role": role, "content": checks.text(f"The content in {name}", content), **more}


def _copy_tensor(slot: Slot, value: object) -> Any:
    try:
        array = np.array(value)
    except ValueError as error:
        raise InputError(f"{slot.name} must be a regular array: {error}") from None
    if array.dtype.kind not in "biufc" and not isinstance(value, np.ndarray) and slot.dtype != "object":
        raise InputError(f"{slot.name} must be an array of numbers, not {checks.shown(value)}.")
    found = Slot("", np.ndarray, dtype=array.dtype.name if array.size else None, shape=array.shape)
    if not _tensor_fits(found, slot):
        raise InputError(f"{slot.name} must be {slot.type_name}, not {found.type_name}. Reshape or convert it.")
    return array


def _tensor_fits(given: Slot, wanted: Slot) -> bool:
    if given.dtype and wanted.dtype and _rank(given.dtype) > _rank(wanted.dtype):
        return False
    if given.shape is None or wanted.shape is None:
        return True
    sizes = zip(given.shape, wanted.shape, strict=False)
    same = all(have == want for have, want in sizes if isinstance(have, int) and isinstance(want, int))
    return same and len(given.shape) == len(wanted.shape)


def _rank(dtype: str) -> int:
    """A value is cast only upward, so a fraction is never cut to a whole number unasked."""
    return next((rank for rank, word in enumerate(("bool", "int", "float", "complex")) if word in dtype), 4)


_ACCEPTED: dict[type, Any] = {float: numbers.Real, int: numbers.Integral, bool: (bool, np.bool_), list: (list, tuple)}
_COPY: dict[type, Any] = {
    str: checks.text,
    Audio: copy_audio,
    list: _copy_messages,
    list[str]: checks.texts,
    list[tools.Tool]: tools.copy_tools,
}
