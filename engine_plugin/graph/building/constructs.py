"""The expressions that graphs are built from. Each body is called once, now, on stand-ins for its values."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable
from typing import Any

from engine_plugin.core import checks, values
from engine_plugin.core.calls import slot_for
from engine_plugin.core.errors import InputError
from engine_plugin.core.slots import RESERVED, Slot, copy_input
from engine_plugin.core.values import UNKNOWN, Form, Node, Value, lift, scoped, trace, view
from engine_plugin.graph.building import forms, signature
from engine_plugin.graph.building.fusion import check_where
from engine_plugin.graph.execution.steps import listed
from engine_plugin.inference.instance import Instance

PASS_LIMIT = 1_000_000
REQUIRED: Any = inspect.Parameter.empty

Partial = Callable[[Any], Any] | bool


def input(name: str, type: Any = object, default: Any = REQUIRED) -> Any:
    """One of the graph's inputs, which a job gives by `name`. It is checked against `type`, and copied.

    With a `default` the job may leave it out.
    """
    if checks.text("An input's name", name, empty=False) in RESERVED:
        raise InputError(f"An input cannot be named {name!r}, which is an argument of submit(). Choose another name.")
    if isinstance(type, str | int | float | list | tuple | dict):
        raise InputError(f"The type of {name} must be a class, such as int, not {type!r}. For a value, use default=.")
    slot = Slot(name, signature.slot_type(type), default is not REQUIRED)
    fallback = None if default is REQUIRED or default is None else copy_input(slot, default)
    return Value(Node("input", detail=fallback, form=slot, name=name, scope=None))


def constant(value: Any) -> Any:
    """A copy of `value` as one value, even if it is a tuple or a dictionary."""
    node = lift(value)
    if node.kind != "constant":
        raise InputError("g.constant takes plain data, and this holds graph values. Use them as they are.")
    node.form = node.form if isinstance(node.form, Slot) and node.form.kind not in (tuple, dict) else UNKNOWN
    return Value(node)


def apply(function: Callable[..., Any], /, *arguments: Any, where: str | None = None, **named: Any) -> Any:
    """A value for what `function` returns when the graph runs, and calls it with the real values of these arguments.

    It runs on a background thread, unless `where` is "game", "worker" or "worker:NAME".
    """
    if isinstance(function, Instance):
        return function(*arguments, **named)
    signature.check_call(function, "The function of g.apply", len(arguments), named)
    form = Slot("", signature.result_type(function))
    return values.applied(function, arguments, named, form=form, where=where and check_where(where))


def if_(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """What `then()` gives if `condition` is true, and else what `otherwise()` gives. Only that branch runs."""
    test, results = lift(condition), []
    for branch in (then, otherwise):
        signature.check_call(branch, "Each branch of g.if_", 0, hint=" Write it as `lambda: value`.")
        with scoped("a branch of g.if_"):
            results.append(lift(branch(), apart=True))
    complaint = "The branches of g.if_ disagree{2}: one gives {0}, and the other {1}. Make them alike."
    form = forms.agree(results[0].form, results[1].form, complaint)
    branches = [forms.held_to(result, form, "Each branch of g.if_") for result in results]
    return view(Node("if", (test, *branches), form=form, name="if"))


def map(body: Callable[[Any], Any], items: Any, *, where: str | None = None, partial: Partial = False) -> Any:
    """The list of what `body(item)` gives for each item, in order. Up to 64 items are under way at once.

    `where` is the place for the functions in the body. With `partial`, each item gives the job a PARTIAL result.
    """
    body = _body(body, "The body of g.map", 1)
    bodies, outer = trace("the body of g.map", (UNKNOWN,), lambda item: _shown(lift(body(item), apart=True), partial))
    form = Slot("", list[Any])
    return Value(_loop("map", (_items("map", items), *outer), bodies, form, where, None))


def fold(
    body: Callable[[Any, Any], Any],
    items: Any,
    start: Any,
    *,
    where: str | None = None,
    partial: Partial = False,
    limit: int = PASS_LIMIT,
) -> Any:
    """The state after `state = body(state, item)` for each item, from `start`. Over `limit` passes, the job fails.

    With `partial=True`, or a function of the state, each pass gives the job a PARTIAL result.
    """
    body = _body(body, "The body of g.fold", 2)
    state = _State("fold", start, partial)
    bodies, outer = trace("the body of g.fold", (state.form, UNKNOWN), lambda *given: state.next(body(*given)))
    return view(_loop("fold", (_items("fold", items), state.start, *outer), bodies, state.end, where, limit))


def while_(
    condition: Callable[[Any], Any],
    body: Callable[[Any], Any],
    start: Any,
    *,
    where: str | None = None,
    partial: Partial = False,
    limit: int = PASS_LIMIT,
) -> Any:
    """The state after `state = body(state)` for as long as `condition(state)` is true. The rest is as for `fold`."""
    condition, body = _body(condition, "The condition of g.while_", 1), _body(body, "The body of g.while_", 1)
    state = _State("while_", start, partial)
    builders = (lambda given: lift(condition(given))), (lambda given: state.next(body(given)))
    bodies, outer = trace("the body of g.while_", (state.form,), *builders)
    return view(_loop("while", (state.start, *outer), bodies, state.end, where, limit))


def _body(function: Callable[..., Any], what: str, count: int) -> Callable[..., Any]:
    """A built-in, such as `len` or `str.upper`, can only be meant for the values themselves."""
    signature.check_call(function, what, count)
    built_in = isinstance(function, type | types.BuiltinFunctionType | types.MethodDescriptorType)
    return functools.partial(apply, function) if built_in else function


class _State:
    def __init__(self, loop: str, start: Any, partial: Partial) -> None:
        self._loop, self._partial = loop, partial
        self.start = lift(start, apart=True)
        self.form = self.end = forms.loose(self.start.form)

    def next(self, returned: Any) -> Node:
        name = f"The body of g.{self._loop}"
        if returned is None:
            raise InputError(f"{name} returned nothing. Return the next state.")
        node = lift(returned, apart=True)
        complaint = f"The state of g.{self._loop} changes{{2}}: it starts as {{0}}, and the body gives {{1}}. "
        self.end = _no_more_than(forms.agree(self.form, node.form, complaint + "Make them alike."), self.form)
        return _shown(forms.held_to(node, self.form, name), self._partial)


def _no_more_than(form: Any, start: Form) -> Form:
    """A loop may make no pass, so its result has no parts that its start is not known to have."""
    if isinstance(start, Slot) or isinstance(form, Slot):
        return form if isinstance(form, Slot) else UNKNOWN
    if isinstance(start, dict):
        return {key: _no_more_than(form[key], part) for key, part in start.items()}
    return tuple(_no_more_than(*pair) for pair in zip(form, start, strict=True))


def _shown(result: Node, partial: Partial) -> Node:
    if partial is False or partial is None:
        return result
    if partial is not True:
        signature.check_call(partial, "partial", 1, hint=" Or give True.")
    outputs = result if partial is True else lift(partial(view(result)), apart=True)
    return Node("emit", (result, outputs), form=result.form, name="partial")


def _items(loop: str, items: Any) -> Node:
    once = isinstance(items, Iterable) and not isinstance(items, Value) and iter(items) is items
    node = lift(listed(items) if once else items)  # An iterator would be used up by the first job.
    kind = slot_for("", node.form).kind
    if kind is not object and not hasattr(kind, "__iter__") and not hasattr(kind, "__getitem__"):
        raise InputError(f"g.{loop} needs a list of items or the like, not {kind.__name__}. To count, use range.")
    return node


def _loop(kind: str, arguments: tuple[Node, ...], bodies: Any, form: Form, where: object, limit: object) -> Node:
    most = None if kind == "map" else checks.integer("limit", limit, 0)
    name = "g.while_" if kind == "while" else f"g.{kind}"
    return Node(kind, arguments, most, form, name, default=None if where is None else check_where(where), bodies=bodies)
