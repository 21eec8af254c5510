"""A graph as Mermaid or DOT. Pure. Nodes that only pack and unpack values become the labels of edges."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from engine_plugin.core.values import Body, Node
from engine_plugin.graph.building import fusion

Sources = list[tuple[str, str]]
"""The boxes that a value comes from, each with the name under which it leaves there."""

_MOST_NAMES = 3
_MERMAID_SHAPES = {"end": '(["{}"])', "choice": '{{"{}"}}', "work": '["{}"]'}
_DOT_SHAPES = {"end": "oval", "choice": "diamond", "work": "box"}


@dataclass
class Box:
    key: str
    label: str
    shape: str = "work"
    inside: list["Box"] | None = None
    """For the frame around a loop."""


@dataclass
class Sketch:
    boxes: list[Box] = field(default_factory=list)
    edges: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)
    keys: Iterator[int] = field(default_factory=itertools.count)

    def add(self, boxes: list[Box], label: str, shape: str, sources: Sources) -> str:
        boxes.append(Box(f"n{next(self.keys)}", label, shape))
        self.connect(sources, boxes[-1].key)
        return boxes[-1].key

    def connect(self, sources: Sources, key: str) -> None:
        for source, name in sources:
            self.edges.setdefault((source, key), {})[name] = None

    @property
    def lines(self) -> Iterator[tuple[str, str, str]]:
        for (source, target), named in self.edges.items():
            names = [name for name in named if name]
            yield source, target, ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names)} values"


def sketch(body: Body, default: str | None) -> Sketch:
    drawn = Sketch()
    inputs = {name: drawn.add(drawn.boxes, name, "end", []) for name in {node.name: 0 for node in body.parameters}}
    found = _draw(drawn, drawn.boxes, body, [[(inputs[node.name], "")] for node in body.parameters], default)
    result = body.result
    named = zip(result.detail, result.arguments, strict=True) if result.kind == "pack" else [("outputs", result)]
    for name, node in named:
        drawn.add(drawn.boxes, name, "end", found[node])
    return drawn


def _draw(
    drawn: Sketch, boxes: list[Box], body: Body, given: list[Sources], default: str | None
) -> dict[Node, Sources]:
    found = dict(zip(body.parameters, given, strict=True))
    for node in fusion.nodes_of(body):
        parts = [found[one] for one in node.arguments]
        sources, site = [source for part in parts for source in part], fusion.site_of(node, default)
        label = node.name + ("" if site in (None, fusion.HOME) else f" ({site})")
        if node.kind == "item":
            found[node] = [(key, name or str(node.detail[0])) for key, name in sources]
        elif node.kind == "if":
            roles = zip(parts, ("condition", "then", "else"), strict=True)
            found[node] = [(drawn.add(boxes, "if", "choice", [(k, role) for p, role in roles for k, _ in p]), "")]
        elif node.kind == "emit":
            drawn.add(boxes, "partial", "end", parts[1])
            found[node] = parts[0]
        elif node.bodies:
            found[node] = _loop(drawn, boxes, node, parts, label, node.default or default)
        elif node.kind in ("apply", "call") and node.name:
            found[node] = [(drawn.add(boxes, label, "work", sources), "")]
        else:
            found[node] = sources
    return found


def _loop(
    drawn: Sketch, boxes: list[Box], node: Node, parts: list[Sources], label: str, default: str | None
) -> Sources:
    inside: list[Box] = []
    boxes.append(Box(f"n{next(drawn.keys)}", label, inside=inside))
    names = {"map": ["item"], "fold": ["item", "state"], "while": ["state"], "sentences": ["sentence"]}[node.kind]
    own = [[(drawn.add(inside, name, "end", part), "")] for name, part in zip(names, parts, strict=False)]
    given = [*reversed(own), *parts[len(names) :]]
    results = [_draw(drawn, inside, body, given, default)[body.result] for body in node.bodies]
    if node.kind == "while":
        drawn.add(inside, "go on?", "choice", results[0])
    if "state" not in names:
        return results[0]
    drawn.connect([(key, "next") for key, _ in results[-1]], own[-1][0][0])
    return own[-1]


def mermaid(drawn: Sketch) -> str:
    def quoted(text: str) -> str:
        return "".join(f"#{ord(letter)};" if letter in '"#<>&`|\n' else letter for letter in text)

    def listed(boxes: list[Box], indent: str) -> Iterator[str]:
        for box in boxes:
            if box.inside is None:
                yield indent + box.key + _MERMAID_SHAPES[box.shape].format(quoted(box.label))
            else:
                yield f'{indent}subgraph {box.key}["{quoted(box.label)}"]'
                yield from listed(box.inside, indent + "  ")
                yield indent + "end"

    edges = [f"  {a} -->" + (f'|"{quoted(label)}"|' if label else "") + f" {b}" for a, b, label in drawn.lines]
    return "\n".join(["flowchart LR", *listed(drawn.boxes, "  "), *edges, ""])


def dot(drawn: Sketch) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    def listed(boxes: list[Box], indent: str) -> Iterator[str]:
        for box in boxes:
            if box.inside is None:
                yield f"{indent}{box.key} [label={quoted(box.label)}, shape={_DOT_SHAPES[box.shape]}];"
            else:
                yield f"{indent}subgraph cluster_{box.key} {{ label={quoted(box.label)};"
                yield from listed(box.inside, indent + "  ")
                yield indent + "}"

    edges = [f"  {a} -> {b} [label={quoted(label)}];" for a, b, label in drawn.lines]
    return "\n".join(["digraph {", "  rankdir=LR;", *listed(drawn.boxes, "  "), *edges, "}", ""])
