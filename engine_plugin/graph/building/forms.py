"""Whether two results are of one kind, as far as can be told before they are computed, and else after. Pure."""

import functools
import numbers
from typing import Any

import numpy as np

from engine_plugin.core.calls import slot_for
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import Slot, fits
from engine_plugin.core.values import UNKNOWN, Form, Node
from engine_plugin.graph.execution.executor import StageError


def agree(first: Form, second: Form, complaint: str, place: str = "") -> Form:
    """What both have in common. `complaint` has room for the two descriptions."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {key: agree(first[key], second[key], complaint, f"{place}[{key!r}]") for key in first}
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return tuple(agree(first[at], second[at], complaint, f"{place}[{at}]") for at in range(len(first)))
    one, other = slot_for("", first), slot_for("", second)
    if type(None) in (one.kind, other.kind):
        return UNKNOWN
    if isinstance(first, Slot) or isinstance(second, Slot):
        # Sizes may differ, as a cache grows on each pass.
        one, other = Slot("", one.type), Slot("", other.type)
        if fits(one, other) or fits(other, one) or all(_is_numeric(slot.kind) for slot in (one, other)):
            if not isinstance(first, Slot) or not isinstance(second, Slot):
                return second if isinstance(first, Slot) else first
            return one if one == other else UNKNOWN
    raise InputError(complaint.format(_describe(first), _describe(second), f" at {place}" if place else ""))


def loose(form: Form) -> Form:
    """What stays true of a loop's state from pass to pass."""
    if isinstance(form, dict):
        return {key: loose(part) for key, part in form.items()}
    if isinstance(form, tuple):
        return tuple(loose(part) for part in form)
    return UNKNOWN if form.kind is type(None) else Slot("", form.type, form.optional)


def held_to(node: Node, form: Form, name: str) -> Node:
    """`node`, with a check at run time if its parts are not known to be those of `form`."""
    if _has_parts(node.form, form):
        return node
    return Node("apply", (node,), (functools.partial(_conformed, name, form), ()), form)


def _conformed(name: str, form: Form, value: Any) -> Any:
    if isinstance(form, Slot):
        return value
    if isinstance(form, dict) and isinstance(value, dict) and value.keys() == form.keys():
        return {key: _conformed(name, part, value[key]) for key, part in form.items()}
    if isinstance(form, tuple) and isinstance(value, tuple) and len(value) == len(form):
        return tuple(_conformed(name, *pair) for pair in zip(form, value, strict=True))
    found = _describe(value) if isinstance(value, dict | tuple) else f"a {type(value).__name__}"
    raise StageError(
        f"{name} must give {_describe(form)}, and gave {found}. "
        "Keep the structure, or wrap the other value in g.constant() to treat it as a whole."
    )


def _describe(form: Form) -> str:
    if isinstance(form, dict):
        return f"a dictionary of {', '.join(map(repr, form))}"
    return f"a tuple of {len(form)}" if isinstance(form, tuple) else form.type_name


def _has_parts(known: Any, form: Form) -> bool:
    if isinstance(form, Slot) or isinstance(known, Slot):
        return isinstance(form, Slot)
    return all(_has_parts(known[key], form[key]) for key in (form if isinstance(form, dict) else range(len(form))))


def _is_numeric(kind: type) -> bool:
    return issubclass(kind, numbers.Number | np.generic | np.ndarray) and not issubclass(kind, str)
