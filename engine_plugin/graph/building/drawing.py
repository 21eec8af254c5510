"""A graph as Mermaid or DOT. Pure. Nodes that only pack and unpack values become the labels of edges."""

import itertools
from collections.abc import Mapping

from engine_plugin.core.values import Body, Node
from engine_plugin.graph.building import fusion

Sources = list[tuple[str, str]]
"""The boxes that a value comes from, each with the name under which it leaves there."""

_MOST_NAMES = 3
_LOOP_VALUES = {"map": ["item"], "fold": ["item", "state"], "while": ["state"], "sentences": ["sentence"]}
_MERMAID = {
    "end": '{key}(["{label}"])',
    "choice": '{key}{{"{label}"}}',
    "work": '{key}["{label}"]',
    "loop": 'subgraph {key}["{label}"]',
    "end of loop": "end",
    "edge": "{source} --> {key}",
    "named edge": '{source} -->|"{label}"| {key}',
}
_DOT = {
    "end": '{key} [label="{label}", shape=oval];',
    "choice": '{key} [label="{label}", shape=diamond];',
    "work": '{key} [label="{label}", shape=box];',
    "loop": 'subgraph cluster_{key} {{ label="{label}";',
    "end of loop": "}}",
    "edge": '{source} -> {key} [label=""];',
    "named edge": '{source} -> {key} [label="{label}"];',
}


def mermaid(body: Body, default: str | None) -> str:
    escapes = {ord(letter): f"#{ord(letter)};" for letter in '"#<>&`|\n'}
    return "\n".join(["flowchart LR", *_Drawing(_MERMAID, escapes).graph(body, default), ""])


def dot(body: Body, default: str | None) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n"}
    return "\n".join(["digraph {", "  rankdir=LR;", *_Drawing(_DOT, escapes).graph(body, default), "}", ""])


class _Drawing:
    def __init__(self, formats: Mapping[str, str], escapes: Mapping[int, str]) -> None:
        self._formats, self._escapes = formats, escapes
        self._lines: list[str] = []
        self._edges: dict[tuple[str, str], list[str]] = {}
        self._numbers, self._depth = itertools.count(), 1

    def graph(self, body: Body, default: str | None) -> list[str]:
        inputs = {name: self._box("end", name, []) for name in dict.fromkeys(node.name for node in body.parameters)}
        found = self._body(body, [inputs[node.name] for node in body.parameters], default)
        result = body.result
        named = zip(result.detail, result.arguments, strict=True) if result.kind == "pack" else [("outputs", result)]
        for name, node in named:
            self._box("end", name, found[node])
        for (source, key), given in self._edges.items():
            names = [name for name in dict.fromkeys(given) if name]
            label = ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names)} values"
            self._write("named edge" if label else "edge", key, label, source)
        return self._lines

    def _body(self, body: Body, given: list[Sources], default: str | None) -> dict[Node, Sources]:
        found = dict(zip(body.parameters, given, strict=True))
        for node in fusion.nodes_of(body):
            parts = [found[one] for one in node.arguments]
            sources, site = [source for part in parts for source in part], fusion.site_of(node, default)
            label = node.name + ("" if site in (None, fusion.HOME) else f" ({site})")
            if node.kind == "item":
                found[node] = [(key, name or str(node.detail[0])) for key, name in sources]
            elif node.kind == "if":
                roles = zip(parts, ("condition", "then", "else"), strict=True)
                found[node] = self._box("choice", "if", [(key, role) for part, role in roles for key, _ in part])
            elif node.kind == "emit":
                self._box("end", "partial", parts[1])
                found[node] = parts[0]
            elif node.bodies:
                found[node] = self._loop(node, parts, label, node.default or default)
            elif node.kind in ("apply", "call") and node.name:
                found[node] = self._box("work", label, sources)
            else:
                found[node] = sources
        return found

    def _loop(self, node: Node, parts: list[Sources], label: str, default: str | None) -> Sources:
        self._box("loop", label, [])
        self._depth += 1
        names = _LOOP_VALUES[node.kind]
        own = [self._box("end", name, part) for name, part in zip(names, parts, strict=False)]
        results = [self._body(body, [*reversed(own), *parts[len(own) :]], default)[body.result] for body in node.bodies]
        if node.kind == "while":
            self._box("choice", "go on?", results[0])
        self._depth -= 1
        self._write("end of loop", "", "")
        if "state" not in names:
            return results[0]
        self._connect([(key, "next") for key, _ in results[-1]], own[-1][0][0])
        return own[-1]

    def _box(self, shape: str, label: str, sources: Sources) -> Sources:
        self._write(shape, key := f"n{next(self._numbers)}", label)
        self._connect(sources, key)
        return [(key, "")]

    def _connect(self, sources: Sources, key: str) -> None:
        for source, name in sources:
            self._edges.setdefault((source, key), []).append(name)

    def _write(self, kind: str, key: str, label: str, source: str = "") -> None:
        line = self._formats[kind].format(key=key, label=label.translate(self._escapes), source=source)
        self._lines.append("  " * self._depth + line)
