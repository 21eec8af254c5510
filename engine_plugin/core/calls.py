"""What calling an instance on graph values adds to the graph."""

from collections.abc import Callable, Mapping
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.slots import Slot, copy_input, fits, gather
from engine_plugin.core.values import UNKNOWN, Form, Node, Value, constant, lift, trace, view

TEXT = Slot("text", str)


def inputs_of(feature: Feature, given: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Node]:
    """A node for each slot that is filled, checked as far as types are known."""
    slots = {slot.name: slot for slot in feature.inputs}
    nodes = {}
    for name, thing in gather(feature.inputs, [_spread(one, feature, named) for one in given], named).items():
        slot, node = slots[checks.choice(f"input of {feature.name}", name, slots)], lift(thing)
        if node.kind == "constant" and node.detail is not None:
            node = constant(copy_input(slot, node.detail))
        elif not fits(found := slot_for(name, node.form), slot):
            raise InputError(
                f"The input {name!r} of {feature.name} takes {slot.type_name}, and is given {found.type_name} "
                f"from {_origin(node)}. Convert it with g.apply."
            )
        nodes[name] = node
    for slot in feature.inputs:
        if slot.name not in nodes and not slot.optional:
            raise InputError(f"The input {slot.name!r} of {feature.name} is missing. Pass {slot.name}=...")
    return nodes


def call(instance: object, feature: Feature, inputs: dict[str, Node], options: object) -> Any:
    """A voice gets its text a sentence at a time, so that it can start before the text is whole."""
    if feature.name != "tts":
        return view(call_node(instance, feature, inputs, options))

    def speak(sentence: Value) -> Node:
        return call_node(instance, feature, inputs | {"text": lift(sentence)}, options)

    return view(sentences(feature.name, speak, inputs["text"], form_of(feature.outputs), spoken=True))


def call_node(instance: object, feature: Feature, inputs: dict[str, Node], options: object) -> Node:
    packed = Node("pack", tuple(inputs.values()), tuple(inputs), {name: node.form for name, node in inputs.items()})
    return Node("call", (packed, lift(options)), instance, form_of(feature.outputs), feature.name)


def sentences(name: str, body: Callable[[Value], Node], text: Node, form: Form, *, spoken: bool = False) -> Node:
    """`body` runs on each sentence of `text` as soon as that is written. The result joins up what it gives."""
    bodies, outer = trace(name, (TEXT,), body)
    form = form | {"text": TEXT} if isinstance(form, dict) else form
    return Node("sentences", (text, *outer), spoken, form, name, bodies=bodies)


def form_of(slots: tuple[Slot, ...]) -> Form:
    return {slot.name: slot for slot in slots} or UNKNOWN


def slot_for(name: str, form: Form) -> Slot:
    if isinstance(form, Slot):
        return Slot(name, form.type, form.optional, form.dtype, form.shape)
    return Slot(name, dict[Any, Any] if isinstance(form, dict) else tuple)


def _origin(node: Node) -> str:
    return _origin(node.arguments[0]) + node.name if node.kind == "item" else node.name or f"a {node.kind}"


def _spread(given: Any, feature: Feature, named: Mapping[str, Any]) -> Any:
    """A dictionary whose names are not known yet is taken to hold the slots that must be filled."""
    if not isinstance(given, Value) or not fits(slot_for("", lift(given).form), Slot("", dict)):
        return given
    return {slot.name: given[slot.name] for slot in feature.inputs if not slot.optional and slot.name not in named}
