"""Joins stages in a line, by the names and types of their slots. The result is an ordinary graph."""

import dataclasses
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.core import calls, checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.results import Result, Values
from engine_plugin.core.slots import Slot, fits
from engine_plugin.core.values import Node, Record, Value, applied, lift, name_of, view
from engine_plugin.graph.building import signature
from engine_plugin.graph.building.fusion import check_where
from engine_plugin.graph.execution import joints
from engine_plugin.graph.execution.invoking import as_outputs, decoded, refuse_generator
from engine_plugin.inference.instance import Instance, runner_of


@dataclass(frozen=True)
class StageSpec:
    """A stage with its settings. Made by `step` and `by_sentence`."""

    stage: Any
    name: str
    options: object = None
    on_result: Callable[[Result], object] | None = None
    where: str | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    by_sentence: bool = False
    whole: bool = False
    """For a voice whose text has been cut into sentences already."""

    def with_options(self, options: object) -> "StageSpec":
        """Unchecked, so it may be a graph value."""
        return dataclasses.replace(self, options=options)

    @functools.cached_property
    def inputs(self) -> tuple[Slot, ...]:
        if isinstance(self.stage, Instance):
            return self.stage.inputs
        of_text = isinstance(self.stage, types.MethodDescriptorType) and self.stage.__objclass__ is str
        # `str.upper` takes text, whatever it calls it.
        return tuple(calls.TEXT if of_text and slot.name == "self" else slot for slot, _ in _parameters(self.stage))

    @functools.cached_property
    def outputs(self) -> tuple[Slot, ...]:
        own = self.stage.outputs if isinstance(self.stage, Instance) else signature.outputs(self.stage)
        return own or ((calls.TEXT,) if self.by_sentence else ())


def step(
    stage: Any,
    /,
    *,
    options: object = None,
    on_result: Callable[[Result], object] | None = None,
    where: str | None = None,
    name: str | None = None,
    **inputs: Any,
) -> StageSpec:
    """A stage for a pipeline or a turn, with its own `options`, place or name, or with some `inputs` fixed.

    `on_result` gets this stage's results on the game's thread, and may return `State.CANCELLED` to cancel the job.
    """
    if not isinstance(stage, StageSpec):
        if not callable(stage):
            hint = " Give the stages one by one, not in a list." if isinstance(stage, list | tuple) else ""
            raise InputError(f"A stage is an instance or a function, not {type(stage).__name__}.{hint}")
        signature.check_function(stage, "A stage")
        stage = StageSpec(stage, stage.feature if isinstance(stage, Instance) else name_of(stage))
    if isinstance(stage.stage, Instance) and where:
        raise InputError(f"{stage.name} runs where it was made to run. where= is for plain functions.")
    if options is not None:
        if not isinstance(stage.stage, Instance):
            raise InputError(f"The function {stage.name} takes no options. Give its arguments by name.")
        runner_of(stage.stage).check_options(options)
    if on_result is not None:
        checks.callback("on_result", on_result)
    for given in inputs:
        checks.choice(f"input of {stage.name}", given, [slot.name for slot in stage.inputs])
    made: StageSpec = stage
    return dataclasses.replace(
        made,
        name=stage.name if name is None else checks.text("name", name, empty=False),
        options=stage.options if options is None else options,
        on_result=on_result or stage.on_result,
        where=stage.where if where is None else check_where(where),
        fixed={**stage.fixed, **inputs},
    )


def by_sentence(stage: Any) -> StageSpec:
    """Have a stage get each sentence as soon as it is written, so that later stages need not wait for the rest.

    If it returns None, the sentence is dropped.
    """
    made = step(stage)
    if not made.inputs or not fits(calls.TEXT, made.inputs[0]):
        raise InputError(f"g.by_sentence needs a stage whose first input is text, which {made.name} does not have.")
    return dataclasses.replace(made, by_sentence=True)


@dataclass(frozen=True)
class _StageOutputs:
    """What a stage has given, for those after it."""

    name: str
    slots: tuple[Slot, ...]
    values: Any
    """A record, or with no slots a dictionary whose names only show when it runs."""


class PipelineBuilder:
    """`context` has values that any stage may ask for by name. With `closed`, the caller can give no others."""

    def __init__(self, context: Mapping[str, Any] = {}, *, closed: bool = False) -> None:
        self._offers: list[_StageOutputs] = []
        self._context, self._closed = dict(context), closed

    def offer(self, name: str, slots: Sequence[Slot], values: Mapping[str, Any]) -> None:
        self._offers.append(_StageOutputs(name, tuple(slots), Record(values)))

    def add(self, stage: StageSpec) -> None:
        given = {**stage.fixed, **self.take(stage.name, [one for one in stage.inputs if one.name not in stage.fixed])}
        node = self._by_sentence(stage, given) if stage.by_sentence else _run(stage, given)
        if stage.on_result:
            node = Node("watch", (node,), stage.on_result, node.form, stage.name)
        self._offers.append(_StageOutputs(stage.name, stage.outputs, view(node)))

    def take(self, name: str, slots: Sequence[Slot]) -> dict[str, Any]:
        """The values that a stage with these inputs would get now."""
        main = self._main(name, slots) if self._offers else None
        found = {slot.name: main[0] if main and slot is slots[0] else self._find(name, slot) for slot in slots}
        return {key: value for key, value in found.items() if value is not None}

    def latest(self, name: str) -> Any:
        """The last value that a stage gave under this name, or None."""
        return self._find(name, Slot(name), required=False)

    def result(self) -> tuple[Node, tuple[Slot, ...]]:
        """The last stage's outputs, and the latest text."""
        last = self._offers[-1]
        if not last.slots:
            earlier = self._find("text", Slot("text"), self._offers[:-1], required=False)
            return lift(applied(joints.Merged(), (last.values, earlier), name="")), ()
        values, slots = {slot.name: last.values[slot.name] for slot in last.slots}, last.slots
        # A voice gives each piece of sound with its own words.
        text = last.values["text"] if "text" in last.values else self.latest("text")
        if not _has(last, "text") and text is not None:
            sure = "text" in last.values or any(_has(one, "text") for one in self._offers)
            values["text"], slots = text, (*slots, dataclasses.replace(calls.TEXT, optional=not sure))
        return lift(values, apart=True), slots

    def _main(self, stage: str, slots: Sequence[Slot]) -> tuple[Any] | None:
        """The first input's value, if no name ties the stage to the one before it."""
        before = self._offers[-1]
        if slots and not before.slots:
            fallback = self._find(stage, slots[0], self._offers[:-1], required=False)
            return (applied(joints.Main(slots[0].name, slots[0].kind), (before.values, fallback), name=""),)
        if not slots:
            raise InputError(f"{before.name} cannot be joined to {stage}, which has no input left to take it.")
        if any(_has(before, slot.name) for slot in slots):
            return None
        candidates = [one for one in before.slots if not one.optional and fits(one, slots[0])]
        if len(candidates) == 1 or (candidates and slots[0].type is object):
            return (before.values[candidates[0].name],)
        raise InputError(
            f"{before.name} cannot be joined to {stage}: it gives {_listed(before.slots)}, and {stage} "
            f"takes {_listed(slots)}. Put a function between them that turns one into the other."
        )

    def _find(
        self, stage: str, slot: Slot, offers: Sequence[_StageOutputs] | None = None, *, required: bool = True
    ) -> Any:
        unnamed, needed_by = [], ""
        for offer in reversed(self._offers if offers is None else offers):
            if not offer.slots:
                unnamed.append(offer.values)
            elif found := _has(offer, slot.name):
                if not fits(found, slot):
                    raise InputError(
                        f"{offer.name} cannot be joined to {stage}: it gives {slot.name!r} as {found.type_name}, "
                        f"and {stage} takes {slot.type_name}. Put a function between them that converts it."
                    )
                value = offer.values[slot.name]
                break
        else:
            value = self._from_caller(stage, slot, bool(unnamed)) if required else self._context.get(slot.name)
            needed_by = stage if required and not slot.optional else ""
        return applied(joints.Latest(slot.name, needed_by), (*unnamed, value), name="") if unnamed else value

    def _from_caller(self, stage: str, slot: Slot, may_come: bool) -> Any:
        if slot.name in self._context or (self._closed and (slot.optional or may_come)):
            return self._context.get(slot.name)
        if self._closed:
            known = ", ".join(dict.fromkeys([*(one.name for o in self._offers for one in o.slots), *self._context]))
            raise InputError(f"Nothing here gives {stage} its input {slot.name!r}. There are: {known}.")
        signature.check_names(stage, [slot])
        form = dataclasses.replace(slot, optional=slot.optional or may_come)
        return Value(Node("input", form=form, name=slot.name, scope=None))

    def _by_sentence(self, stage: StageSpec, given: dict[str, Any]) -> Node:
        first = stage.inputs[0].name

        def body(sentence: Value) -> Node:
            outputs = _run(stage, given | {first: applied(str.strip, (sentence,), name="")})
            return lift(applied(_respaced, (sentence, Value(outputs)), name=""))

        return calls.sentences(stage.name, body, lift(given[first]), calls.form_of(stage.outputs))


def _run(stage: StageSpec, given: dict[str, Any]) -> Node:
    if not isinstance(stage.stage, Instance):
        function = _Function(stage.stage, stage.inputs, stage.outputs)
        form = calls.form_of(stage.outputs)
        return lift(applied(function, (given,), name=stage.name, where=stage.where, form=form))
    if stage.whole:
        inputs = {name: lift(value) for name, value in given.items()}
        return calls.call_node(stage.stage, runner_of(stage.stage).feature, inputs, stage.options)
    return lift(stage.stage(options=stage.options, **given))


class _Function:
    """A plain function as a stage: named inputs in, named outputs out."""

    def __init__(self, function: Callable[..., Any], inputs: tuple[Slot, ...], outputs: tuple[Slot, ...]) -> None:
        self.func, self._inputs, self._outputs = function, inputs, outputs
        self._positional = [one.kind is one.POSITIONAL_ONLY for _, one in _parameters(function)]

    def __call__(self, given: Values) -> Values:
        named = decoded(
            {s.name: given.get(s.name) for s in self._inputs if not s.optional or given.get(s.name) is not None}
        )
        slots = [slot for slot, only in zip(self._inputs, self._positional, strict=True) if only and slot.name in named]
        value = self.func(*[named.pop(slot.name) for slot in slots], **named)
        refuse_generator(name_of(self.func), value)
        single = len(self._outputs) == 1 and not isinstance(value, dict)
        return {self._outputs[0].name: value} if single else as_outputs(value)


def _parameters(function: Callable[..., Any]) -> list[tuple[Slot, inspect.Parameter]]:
    """One that begins with *args, as `print` does, takes the stage before it there and not in some setting."""
    return signature.parameters(function, first_of_many=True)


def _has(offer: _StageOutputs, name: str) -> Slot | None:
    return next((slot for slot in offer.slots if slot.name == name), None)


def _listed(slots: Sequence[Slot]) -> str:
    needed = [slot for slot in slots if not slot.optional] or slots
    return ", ".join(f"{slot.name} ({slot.type_name})" for slot in needed) or "nothing"


def _respaced(sentence: str, outputs: Values) -> Values:
    """A stage that returns None drops the sentence."""
    if "output" in outputs and outputs["output"] is None:
        return {"text": ""}
    if not (text := outputs.get("text", sentence)):
        return outputs | {"text": ""}
    return outputs | {"text": sentence[: len(sentence) - len(sentence.lstrip())] + text.strip()}
