"""Write docs/reference.md from the docstrings and signatures of the public API.

Public means exported by one of MODULES, or a class that one of those hands to the game.
"""

import ast
import contextlib
import functools
import inspect
import io
import itertools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import engine_plugin
from engine_plugin import cli, graph, hosts, testing

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
MODULES = {"ep": engine_plugin, "g": graph, "hosts": hosts, "testing": testing}
INTRODUCTION = """# Reference

`python scripts/reference.py` writes this page from the docstrings. A name that is not here is internal. Call a class
yourself only if it is an exception, or is shown with arguments or defaults: the others come from the engine.
`ep` is `engine_plugin`, and `g` is `engine_plugin.graph`."""
CONSTRUCTED = ("ep.Audio", "ep.Chat", "ep.Endpoint", "ep.Engine", "ep.Hybrid", "ep.Result", "hosts.", "testing.")
"""How the names begin of the classes that a game calls itself. Options show their defaults field by field instead."""


@dataclass(frozen=True)
class Entry:
    name: str
    """With its parameters or default."""
    doc: str
    gives: tuple[type, ...] = ()
    """Our classes that its annotation names."""


def is_ours(thing: object) -> bool:
    return inspect.isclass(thing) and thing.__module__.startswith("engine_plugin") and thing.__name__[0] != "_"


def one_line(doc: str | None) -> str:
    return " ".join((doc or "").split())


def parameters(function: Any) -> str:
    """As in the source, without annotations or `self`."""
    shown: list[str] = []
    for one in inspect.signature(function).parameters.values():
        if one.kind is one.KEYWORD_ONLY and not any(text.startswith("*") for text in shown):
            shown.append("*")
        if one.name != "self":
            shown.append(str(one.replace(annotation=one.empty)))
        if one.kind is one.POSITIONAL_OR_KEYWORD and one.default is one.empty and "=" in "".join(shown):
            shown[-1] += "=..."  # Its default is the very marker that `inspect` uses for none.
    return f"({literal(', '.join(shown))})"


def literal(text: str) -> str:
    """Python's `repr` as one would write it. An object's address would make the page differ in each run."""
    return re.sub(r"<class '(\w+)'>|<.*?>", lambda match: match[1] or "...", text).replace("'", '"')


@functools.cache
def definition(kind: type) -> ast.ClassDef:
    module = ast.parse(inspect.getsource(sys.modules[kind.__module__]))
    return next(node for node in module.body if isinstance(node, ast.ClassDef) and node.name == kind.__name__)


def classes_in(annotation: ast.expr | None, owner: type) -> tuple[type, ...]:
    names = re.findall(r"\w+", ast.unparse(annotation)) if annotation else []
    scope = vars(sys.modules[owner.__module__])
    return tuple(scope[name] for name in names if is_ours(scope.get(name)))


def attributes(kind: type, body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, Entry]]:
    """An attribute's docstring is the string on the line after it, which only the source has."""
    for node, following in itertools.zip_longest(body, body[1:]):
        if not isinstance(node, ast.Assign | ast.AnnAssign):
            continue
        text = following.value.value if isinstance(following, ast.Expr) and hasattr(following.value, "value") else ""
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        gives = classes_in(getattr(node, "annotation", None) or getattr(node.value, "func", None), kind)
        for target in ", ".join(ast.unparse(one).strip("()") for one in targets).split(", "):
            if match := re.fullmatch(rf"{prefix}([A-Za-z]\w*)", target):
                name = shown = match[1]
                if kind.__name__.endswith(("Options", "Settings")):
                    shown += literal(f"={getattr(kind, name, None)!r}")
                yield name, Entry(shown, one_line(text if isinstance(text, str) else ""), gives)


def members(kind: type) -> dict[str, Entry]:
    """Those that the class itself gives. A base class that is public lists its own."""
    found: dict[str, Entry] = {}
    for base in reversed([base for base in kind.__mro__ if is_ours(base)]):
        body = definition(base).body
        methods = [node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        bodies = [(body, ""), *((method.body, r"self\.") for method in methods)]
        for name, entry in itertools.chain.from_iterable(attributes(base, *one) for one in bodies):
            if name not in found or (entry.doc and not found[name].doc):
                found[name] = entry
        for method in methods:
            is_setter = any(ast.unparse(one).endswith(".setter") for one in method.decorator_list)
            if not is_setter and not method.name.startswith("_"):
                member = getattr(base, method.name)
                name = method.name + (parameters(member) if callable(member) else "")
                found[method.name] = Entry(name, one_line(inspect.getdoc(member)), classes_in(method.returns, base))
    inherited = {name for base in kind.__mro__[1:] if base in exports().values() for name in members(base)}
    return {name: entry for name, entry in found.items() if name not in inherited}


@functools.cache
def exports() -> dict[str, Any]:
    return {f"{short}.{name}": getattr(module, name) for short, module in MODULES.items() for name in module.__all__}


def sections() -> dict[str, list[Entry]]:
    """By heading. Each class is followed by those that it is the first to hand out."""
    found: dict[str, list[Entry]] = {}
    seen = set(exports().values())

    def add(title: str, kind: type) -> None:
        entries = list(members(kind).values())
        name = title + (parameters(kind) if title.startswith(CONSTRUCTED) else "")
        bases = [f"Extends `{key}`." for key, base in exports().items() if base in kind.__bases__]
        doc = one_line(ast.get_docstring(definition(kind)))
        if issubclass(kind, Exception):
            prefixed = (Entry(f"{kind.__name__}.{entry.name}", entry.doc) for entry in entries)
            found.setdefault("Exceptions", []).extend([Entry(name, doc), *prefixed])
        else:
            found[kind.__name__] = [Entry(name, doc and " ".join([doc, *bases])), *entries]
        for given in (one for entry in entries for one in entry.gives):
            if given not in seen:
                seen.add(given)
                add(given.__name__, given)

    first = ("ep.Engine", "ep.NPC", "ep.Turn", "ep.Event", "ep.Instance")
    for title in dict.fromkeys([*first, *exports()]):
        if inspect.isclass(thing := exports()[title]):
            add(title, thing)
        else:
            found.setdefault("Functions", []).append(Entry(title + parameters(thing), one_line(thing.__doc__)))
    last = {heading: found.pop(heading) for heading in ("Functions", "Exceptions")}
    return {**found, **last, "Commands": [*commands(), *commands("models")]}


def commands(*words: str) -> Iterator[Entry]:
    """Read from `--help`, as argparse has no public way to list them."""
    plain = mock.patch.dict(os.environ, COLUMNS="999", NO_COLOR="1")
    with plain, contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        cli.main([*words, "--help"])
    for name, about in re.findall(r"^    (\w+)\s+(.+)", output.getvalue(), re.MULTILINE):
        yield Entry(" ".join(["engine-plugin", *words, name]), f"{about[0].upper()}{about[1:]}.")


def render() -> str:
    parts = [INTRODUCTION]
    for heading, entries in sections().items():
        lines = [f"`{entry.name}`: {entry.doc}".removesuffix(": ") for entry in entries]
        parts.append(f"## {heading}")
        if heading not in ("Functions", "Exceptions", "Commands"):
            parts.append(lines.pop(0))
        parts.append("\n".join(f"- {line}" for line in lines))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
