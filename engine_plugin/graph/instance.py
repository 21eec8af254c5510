"""A graph or a pipeline as an instance."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from engine_plugin.core import calls
from engine_plugin.core.errors import ClosedError, InputError
from engine_plugin.core.features import Feature
from engine_plugin.core.results import Values
from engine_plugin.core.slots import Slot, fits
from engine_plugin.core.values import Body, Node, Value, constant, reach, view
from engine_plugin.graph.building import drawing
from engine_plugin.graph.building.compiler import Compiler, instances_in
from engine_plugin.graph.building.fusion import nodes_of
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.runner import ProgramRunner
from engine_plugin.inference.instance import Instance, runner_of


class Graph(Instance):
    """An instance made of functions and other instances, by `ai.graph` or `ai.pipeline`.

    Cancelling a job stops all of its stages. Closing the graph leaves the instances in it open.
    """

    def __init__(self, sites: Sites, name: str, result: Node, outputs: tuple[Slot, ...], where: str | None) -> None:
        nodes = reach(result)
        self._body = Body(tuple(node for node in nodes if node.kind == "input"), result)
        self._where = where
        inputs, streamed = _inputs(nodes)
        super().__init__(_GraphRunner(sites, Feature(name, inputs, outputs, object, "", streamed), self._body, where))

    def mermaid(self) -> str:
        """The text of a Mermaid flowchart that shows the nodes, the loops and where each runs."""
        return drawing.mermaid(self._body, self._where)

    def dot(self) -> str:
        """The same chart as `mermaid`, in Graphviz's DOT language."""
        return drawing.dot(self._body, self._where)

    def __call__(self, /, *given: Any, options: object = None, **inputs: Any) -> Any:
        """Add this graph to another. Its nodes are copied in, so they fuse and stream with their new neighbours."""
        if isinstance(options, Value):
            raise InputError("The options of a nested graph must be known when it is called. Give them as they are.")
        overrides: Any = self._runner.check_options(options)
        nodes = calls.inputs_of(self._runner.feature, given, inputs)
        arguments = [nodes.get(one.name) or constant(one.detail) for one in self._body.parameters]
        return view(_copy(self._body, arguments, self._where, overrides))


class _GraphRunner(ProgramRunner):
    def __init__(self, sites: Sites, feature: Feature, body: Body, where: str | None) -> None:
        compiler = Compiler(sites, self)
        super().__init__(sites, feature, compiler.program(feature.name, body, where), compiler.workers)
        self._inputs, self._stages = body.parameters, instances_in(body.result)
        if self.workers:
            sites.runtime.add(self)

    @property
    def ready(self) -> bool:
        started = all(worker.runner and worker.runner.ready for worker in self.workers)
        is_open = not (self.closed or self.runtime.closed)
        return is_open and started and all(stage.ready or stage.closed for stage in self._stages)

    def check_options(self, options: object) -> dict[int, object]:
        if isinstance(options, Mapping):
            pairs = list(options.items())
        else:
            several = options if isinstance(options, list | tuple) else [] if options is None else [options]
            pairs = [(stage, one) for one in several for stage in self._takers(one)]
        for stage, _ in pairs:
            if stage not in self._stages:
                raise InputError(
                    f"options names {stage!r}, which is not in this {self.feature.name}. Use its instances."
                )
        return {id(stage): runner_of(stage).check_options(one) for stage, one in pairs}

    def _takers(self, options: object) -> list[Instance]:
        if takers := [stage for stage in self._stages if runner_of(stage).feature.options is type(options)]:
            return takers
        raise InputError(f"No stage here takes {type(options).__name__} as options. Give {{instance: options}}.")

    def check_open(self) -> None:
        super().check_open()
        for stage in self._stages:
            if stage.closed:
                raise ClosedError(f"The {stage.feature} instance in this {self.feature.name} is closed. Build it anew.")

    def arguments(self, inputs: Values, options: Any) -> tuple[list[Any], dict[int, object]]:
        return [inputs.get(node.name, node.detail) for node in self._inputs], options


def _inputs(nodes: list[Node]) -> tuple[tuple[Slot, ...], str | None]:
    """The slots, and the one that can be streamed. An input that only fills slots of one type has that type."""
    uses = Counter(one for node in nodes for one in node.arguments)
    filled: dict[Node, list[tuple[Slot, bool]]] = {}
    for call in (node for node in nodes if node.kind == "call"):
        feature, pack = runner_of(call.detail).feature, call.arguments[0]
        for name, one in zip(pack.detail, pack.arguments, strict=True):
            slot = next(slot for slot in feature.inputs if slot.name == name)
            filled.setdefault(one, []).append((slot, name == feature.streamed))
    slots: dict[str, Slot] = {}
    streamed = None
    for node in (node for node in nodes if node.kind == "input"):
        slot, targets = calls.slot_for(node.name, node.form), filled.get(node, [])
        if len(targets) == uses[node] and len({dataclasses.replace(one, name="") for one, _ in targets}) == 1:
            if slot.type is object:
                slot = dataclasses.replace(targets[0][0], name=slot.name, optional=slot.optional)
            streamed = slot.name if [streams for _, streams in targets] == [True] else streamed
        if other := slots.get(slot.name):
            if not fits(slot, other) and not fits(other, slot):
                raise InputError(f"The input {slot.name!r} is both {other.type_name} and {slot.type_name}. Rename one.")
            streamed = None if streamed == slot.name else streamed
            kept = slot if other.type is object else other
            slot = dataclasses.replace(kept, optional=slot.optional and other.optional)
        slots[slot.name] = slot
    return tuple(slots.values()), streamed


def _copy(body: Body, given: Sequence[Node], where: str | None, options: Mapping[int, object]) -> Node:
    """The body's result, with `given` for its parameters, and with these options for its instances."""
    copies = dict(zip(body.parameters, given, strict=True))
    for node in nodes_of(body):
        arguments = tuple(copies[one] for one in node.arguments)
        if node.kind == "call" and (own := options.get(id(node.detail))) is not None:
            arguments = arguments[0], constant(own)
        bodies = tuple(Body(one.parameters, _copy(one, one.parameters, None, options)) for one in node.bodies)
        fields = node.detail, node.form, node.name, node.where, node.default or where, bodies
        copies[node] = node if node.kind == "constant" else Node(node.kind, arguments, *fields)
    return copies[body.result]
