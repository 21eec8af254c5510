"""A graph while it is being built: nodes, and the values and records that stand for their results."""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import Slot, detach

Form = Slot | tuple["Form", ...] | dict[Any, "Form"]
"""What is known of a value before it is computed."""

UNKNOWN = Slot("")

_numbers = itertools.count()


@dataclass(eq=False)
class Scope:
    """The body of a loop, or a branch."""

    name: str
    depth: int
    first: int = field(default_factory=_numbers.__next__)
    """Nodes with a lower number were made outside."""
    closed: bool = False


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


@dataclass(eq=False, repr=False)
class Node:
    kind: str
    arguments: tuple["Node", ...] = ()
    detail: Any = None
    form: Form = UNKNOWN
    name: str = ""
    where: str | None = None
    """Where this function was told to run."""
    default: str | None = None
    """Where it, or the functions in its bodies, run unless told."""
    bodies: tuple["Body", ...] = ()
    scope: Scope | None = field(default_factory=_scope.get)
    number: int = field(default_factory=_numbers.__next__)
    """Arguments are older than their users, so this is an order in which nodes can run."""


@dataclass(frozen=True)
class Body:
    parameters: tuple[Node, ...]
    """Those of a pass, then the outer values, which are the last arguments of the loop's node."""
    result: Node


def _operator(function: Callable[..., Any], *, swapped: bool = False) -> Callable[..., Any]:
    return lambda *operands: applied(function, operands[::-1] if swapped else operands)


def _refuse(use: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise InputError(f"A graph value is not known until the graph runs, so it cannot be {use}. Use {advice}.")

    return refuse


class NoAttribute(InputError, AttributeError):
    """Libraries probe what they are given with hasattr()."""


class Value:
    """Stands for a result that a graph will compute when it runs.

    Arithmetic, comparisons and indexing give new values. Python's `if`, `for` and `len` need the result itself, and
    raise an `InputError` that names what to use.
    """

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str | int):
            return Value(Node("item", (lift(self),), (key, False), name=f"[{key!r}]"))
        return applied(operator.getitem, (self, key))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in (fields := getattr(getattr(self._node.form, "type", None), "_fields", ())):  # A named tuple.
            return self[fields.index(name)]
        raise NoAttribute(
            f"A graph value is not known until the graph runs, so it has no {name!r} yet. "
            f"Use g.apply(lambda value: value.{name}, value), with the call inside if it is a method."
        )

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **named: Any) -> Any:
        return applied(function if method == "__call__" else getattr(function, method), operands, named)

    def __repr__(self) -> str:
        return f"<graph value {self._node.name or self._node.kind}>"

    __hash__ = object.__hash__
    __bool__ = _refuse(
        "tested by Python's if, while, and, or or not",
        "g.if_(condition, lambda: a, lambda: b), g.while_(condition, body, start), or & and |",
    )
    __iter__ = _refuse(
        "looped over or unpacked by Python",
        "g.map(body, items) or g.fold(body, items, start), or index it, as in value[0]",
    )
    __len__ = _refuse("measured by len()", "g.apply(len, value)")
    __contains__ = _refuse("searched by Python's in", "g.apply(operator.contains, value, item)")
    __index__ = __float__ = _refuse("made a number", "g.apply(range, value), or the like, with g.map or g.fold")
    __array__ = _refuse("made an array", "g.apply(function, value)")
    __format__ = __str__ = _refuse(
        "put in a string", "g.apply(str.format, 'Hello {}', value), or g.apply(print, value)"
    )
    __setitem__ = __delitem__ = _refuse("changed", "g.apply with a function that returns a changed copy")
    # ~True is -2, which is true as well.
    __invert__ = _refuse("inverted by ~", "g.apply(operator.not_, value), or np.invert(value) for bits and masks")
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __neg__, __pos__ = _operator(operator.neg), _operator(operator.pos)
    __abs__, __round__ = _operator(abs), _operator(round)
    __add__, __radd__ = _operator(operator.add), _operator(operator.add, swapped=True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, swapped=True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, swapped=True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, swapped=True)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv), _operator(operator.floordiv, swapped=True)
    __mod__, __rmod__ = _operator(operator.mod), _operator(operator.mod, swapped=True)
    __pow__, __rpow__ = _operator(operator.pow), _operator(operator.pow, swapped=True)
    __matmul__, __rmatmul__ = _operator(operator.matmul), _operator(operator.matmul, swapped=True)
    __and__, __rand__ = _operator(operator.and_), _operator(operator.and_, swapped=True)
    __or__, __ror__ = _operator(operator.or_), _operator(operator.or_, swapped=True)
    __xor__, __rxor__ = _operator(operator.xor), _operator(operator.xor, swapped=True)
    __lshift__, __rlshift__ = _operator(operator.lshift), _operator(operator.lshift, swapped=True)
    __rshift__, __rrshift__ = _operator(operator.rshift), _operator(operator.rshift, swapped=True)


class UnknownName(InputError, KeyError):
    __str__ = InputError.__str__


class Record(Mapping[Any, Any]):
    """A read-only dictionary of graph values, such as a stage's outputs or a loop's state. `|` merges two.

    Given to an instance, it fills the inputs that it has names for.
    """

    def __init__(self, values: Mapping[Any, Any], node: Node | None = None) -> None:
        self._values, self._node = dict(values), node

    def __getitem__(self, name: Any) -> Any:
        if name not in self._values:
            raise UnknownName(f"There is no value {name!r}. {checks.suggest(str(name), [*map(str, self._values)])}")
        return self._values[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __setitem__(self, name: Any, _: Any) -> NoReturn:
        raise InputError(f"A record cannot be changed. Make another, as in record | {{{name!r}: value}}.")

    def __or__(self, other: Mapping[Any, Any]) -> "Record":
        return Record({**self, **other})

    def __ror__(self, other: Mapping[Any, Any]) -> "Record":
        return Record({**other, **self})

    def __repr__(self) -> str:
        return f"<graph record {', '.join(map(str, self._values))}>"

    def renamed(self, prefix: str, new: str) -> "Record":
        """A record of just the values whose names begin with `prefix`, with that part of each name changed to `new`."""
        names = [name for name in self if isinstance(name, str) and name.startswith(prefix)]
        if not names:
            raise InputError(f"No name begins with {prefix!r}. There are: {', '.join(map(str, self))}.")
        return Record({new + name.removeprefix(prefix): self[name] for name in names})


def applied(
    function: Callable[..., Any], arguments: tuple[Any, ...], named: Mapping[str, Any] = {}, **fields: Any
) -> Value:
    nodes = tuple(lift(argument) for argument in (*arguments, *named.values()))
    return Value(Node("apply", nodes, (function, tuple(named)), **{"name": name_of(function), **fields}))


def name_of(function: object) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def lift(thing: Any, *, apart: bool = False, depth: int = 0) -> Node:
    """The node for a value, a constant or a nest of them. With `apart`, a constant tuple or dictionary is a nest."""
    limits.NESTING.check("A value in the graph", depth)
    if isinstance(thing, Value | Record) and (node := thing._node):  # noqa: SLF001  # Public names are the game's.
        if node.scope and node.scope.closed:
            raise InputError(
                f"A value ({node.name or node.kind}) that was made in {node.scope.name} is used outside it. "
                "Return it from there, and use that result."
            )
        return node
    if type(thing) is slice and _holds_values(_hidden(thing), depth):
        return lift(applied(slice, tuple(_hidden(thing))))
    keys = tuple(thing) if type(thing) is dict or isinstance(thing, Record) else None
    _refuse_hidden(thing, keys or _hidden(thing))
    if keys is None and type(thing) is not list and not isinstance(thing, tuple):
        return constant(thing)
    items = [thing[key] for key in keys] if keys is not None else thing
    apart = apart and type(thing) is not list
    if not (items and (apart or _holds_values(items, depth))):
        return constant(dict(thing) if keys is not None else thing)
    nodes = tuple(lift(item, apart=apart, depth=depth + 1) for item in items)
    forms = tuple(node.form for node in nodes)
    if keys is not None:
        return Node("pack", nodes, keys, dict(zip(keys, forms, strict=True)))
    return Node("pack", nodes, type(thing), forms if type(thing) is tuple else Slot("", type(thing)))


def constant(thing: Any) -> Node:
    form = Slot("", type(thing))
    if isinstance(thing, np.ndarray):
        form = Slot("", np.ndarray, dtype=thing.dtype.name if thing.size else None, shape=thing.shape)
    return Node("constant", (), detach(thing), form, scope=None)


def view(node: Node) -> Any:
    """A value, or a tuple or record of them if the node is known to have parts."""
    if isinstance(node.form, Slot):
        return Value(node)
    forms = node.form if isinstance(node.form, dict) else dict(enumerate(node.form))
    items = (
        Node("item", (node,), (key, isinstance(form, Slot) and form.optional), form, f"[{key!r}]")
        for key, form in forms.items()
    )
    parts = [view(part) for part in (node.arguments if node.kind == "pack" else items)]
    return Record(dict(zip(forms, parts, strict=True)), node) if isinstance(node.form, dict) else tuple(parts)


@contextlib.contextmanager
def scoped(name: str) -> Iterator[Scope]:
    outer = _scope.get()
    scope = Scope(name, outer.depth + 1 if outer else 1)
    limits.NESTING.check("The graph", scope.depth)
    token = _scope.set(scope)
    try:
        yield scope
    finally:
        scope.closed = True
        _scope.reset(token)


def trace(name: str, forms: tuple[Form, ...], *builders: Callable[..., Node]) -> tuple[tuple[Body, ...], list[Node]]:
    """Call each builder once, on stand-ins for a pass's values. Returns the bodies and the outer values they use."""
    traced = []
    outer: dict[Node, None] = {}
    for build in builders:
        with scoped(name) as scope:
            parameters = tuple(Node("parameter", form=form) for form in forms)
            result = build(*map(view, parameters))

        def outside(node: Node, first: int = scope.first) -> bool:
            return node.number < first or node.kind in ("input", "constant")

        outer |= dict.fromkeys(filter(outside, reach(result, outside)))
        traced.append((parameters, result))
    return tuple(Body((*parameters, *outer), result) for parameters, result in traced), list(outer)


def reach(result: Node, stop: Callable[[Node], bool] = lambda _: False) -> list[Node]:
    """All that `result` is made from, oldest first, without looking behind those that `stop`."""
    seen, stack = {result}, [result]
    while stack:
        if not stop(node := stack.pop()):
            stack += (fresh := set(node.arguments) - seen)
            seen |= fresh
    return sorted(seen, key=lambda node: node.number)


def _hidden(thing: Any) -> Iterable[Any]:
    """What is inside a container that `lift` does not take apart."""
    if type(thing) is slice:
        return thing.start, thing.stop, thing.step
    if dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        return [getattr(thing, one.name, None) for one in dataclasses.fields(thing)]
    if isinstance(thing, dict) and type(thing) is not dict:
        return thing.values()
    return thing if isinstance(thing, set | frozenset) else ()


def _refuse_hidden(thing: Any, parts: Iterable[Any]) -> None:
    """It would be taken for a constant, and the stand-ins would come out as results."""
    if any(isinstance(part, Value | Record) for part in parts):
        place = "a dictionary's key" if type(thing) is dict else f"inside a {type(thing).__name__}"
        raise InputError(
            f"A graph value cannot be {place}. Put it in a list, a tuple or a dict, or have g.apply make the object."
        )


def _holds_values(items: Any, depth: int) -> bool:
    limits.NESTING.check("A value in the graph", depth)
    return any(
        isinstance(item, Value | Record)
        or (isinstance(item, list | tuple) and _holds_values(item, depth + 1))
        or (isinstance(item, dict) and _holds_values(item.values(), depth + 1))
        or any(isinstance(part, Value | Record) for part in (item if type(item) is dict else _hidden(item)))
        for item in items
    )
