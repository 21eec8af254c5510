"""Whether two results are of one kind, as far as can be told before they are computed. Pure."""

import numbers
from typing import Any

import numpy as np

from engine_plugin.core.calls import slot_for
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import Slot, fits
from engine_plugin.core.values import UNKNOWN, Form, Node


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
    raise InputError(complaint.format(describe(first), describe(second), f" at {place}" if place else ""))


def loose(form: Form) -> Form:
    """What stays true of a loop's state from pass to pass."""
    if isinstance(form, dict):
        return {key: loose(part) for key, part in form.items()}
    if isinstance(form, tuple):
        return tuple(loose(part) for part in form)
    return UNKNOWN if form.kind is type(None) else Slot("", form.type, form.optional)


def held_to(node: Node, form: Form, name: str) -> Node:
    """`node`, with a check at run time if its parts are not known to be those of `form`."""
    return node if _has_parts(node.form, form) else Node("conform", (node,), form=form, name=name)


def describe(form: Form) -> str:
    if isinstance(form, dict):
        return f"a dictionary of {', '.join(map(repr, form))}"
    return f"a tuple of {len(form)}" if isinstance(form, tuple) else form.type_name


def _has_parts(known: Any, form: Form) -> bool:
    if isinstance(form, Slot) or isinstance(known, Slot):
        return isinstance(form, Slot)
    return all(_has_parts(known[key], form[key]) for key in (form if isinstance(form, dict) else range(len(form))))


def _is_numeric(kind: type) -> bool:
    return issubclass(kind, numbers.Number | np.generic | np.ndarray) and not issubclass(kind, str)
