"""Decides where each node runs, and which neighbours go there as one job. Pure."""

import functools
import math
import operator
import types
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine_plugin.core.errors import InputError
from engine_plugin.core.values import Body, Node, reach
from engine_plugin.inference.instance import runner_of

GAME, THREAD, WORKER = "game", "thread", "worker"
HOME = "home"
"""Wherever the graph is driven from. Only that can start jobs on other instances."""

_STRUCTURE = ("input", "constant", "parameter", "item", "pack", "emit", "if")
_PURE_BUILTINS = (abs, all, any, bool, dict, divmod, float, int, len, list, max, min, pow, range, round, sorted, str)
_PURE = {id(one) for one in (*_PURE_BUILTINS, slice, sum, tuple, *vars(operator).values(), *vars(math).values())}
_ALWAYS = frozenset[Hashable]([None])


def check_where(where: object) -> str:
    if where in (GAME, THREAD, WORKER) or (isinstance(where, str) and where.startswith("worker:") and where[7:]):
        return str(where)
    raise InputError(f"Unknown where={where!r}. Choose from: 'thread', 'game', 'worker' or 'worker:NAME'.")


def _is_portable(function: object) -> bool:
    """Whether it only computes, and so does the same in any process."""
    if isinstance(function, types.MethodDescriptorType):
        return function.__objclass__ is str
    unbound = isinstance(getattr(function, "__self__", None), types.ModuleType | None)
    from_numpy = unbound and getattr(function, "__module__", None) == "numpy"
    return id(function) in _PURE or isinstance(function, np.ufunc) or from_numpy


def site_of(node: Node, default: str | None) -> str | None:
    """None if it can run anywhere."""
    default = node.default or default
    if _only_arranges(node):
        return None
    if node.kind == "apply":
        return node.where or default or (None if _is_portable(node.detail[0]) else THREAD)
    if node.kind == "call":
        return runner_of(node.detail).fused_at or HOME
    if node.kind in ("map", "fold", "while"):
        return common_site([inner for body in node.bodies for inner in nodes_of(body)], default)
    return HOME


def _only_arranges(node: Node) -> bool:
    """Functions with no name are the plugin's own, which join a pipeline's stages or check a structure."""
    return node.kind in _STRUCTURE or (node.kind == "apply" and not node.name)


def common_site(nodes: Sequence[Node], default: str | None) -> str | None:
    sites = {site_of(node, default) for node in nodes} - {None}
    return HOME if len(sites) > 1 else next(iter(sites), None)


def nodes_of(body: Body) -> list[Node]:
    parameters = set(body.parameters)
    return [node for node in reach(body.result, parameters.__contains__) if node not in parameters]


@dataclass(eq=False)
class FusedNodes:
    site: str
    members: dict[Node, None] = field(default_factory=dict)


def fuse(body: Body, home: str, default: str | None) -> list[FusedNodes]:
    """The groups of nodes that leave `home`.

    Nodes of one site form a group if they wait for the same nodes elsewhere, and are needed under the same
    conditions. So fusing never makes a node wait for an input that it has no use for, or run for nothing.
    """
    nodes = [node for node in nodes_of(body) if node.kind != "constant"]
    sites = {node: home if (site := site_of(node, default)) == HOME else site for node in nodes}
    if home == GAME or set(sites.values()) - {home, None}:
        sites |= {node: home for node in nodes if node.kind == "if"}
    else:
        return []
    conditions, users = _conditions(nodes, body.result)
    bits = {node: 1 << number for number, node in enumerate(node for node in nodes if sites[node])}
    own = {site: sum(bit for node, bit in bits.items() if sites[node] == site) for site in set(sites.values())}
    before: dict[Node, int] = {}
    groups: dict[Hashable, FusedNodes] = {}
    group_of: dict[Node, FusedNodes] = {}
    for node in nodes:
        earlier = (before.get(argument, 0) | bits.get(argument, 0) for argument in node.arguments)
        before[node] = functools.reduce(operator.or_, earlier, 0)

        def key(site: str, node: Node = node) -> Hashable:
            return site, before[node] & ~own.get(site, 0), conditions[node]

        if (site := sites[node]) is None:
            near = [group_of[argument] for argument in node.arguments if argument in group_of]
            site = next((group.site for group in near if groups.get(key(group.site)) is group), None)
        if site and site != home:
            group_of[node] = groups.setdefault(key(site), FusedNodes(site))
            group_of[node].members[node] = None
    for node in reversed(nodes):
        # What only adds a value from outside to a finished result can stay here, and that value need not travel.
        members = group_of[node].members if node in group_of and not sites[node] else {}
        outside = any(one.kind != "constant" and one not in members for one in node.arguments)
        if members and outside and not any(user in members for user in users[node]):
            del members[node], group_of[node]
    # The game's thread is not to compute what merely could run anywhere.
    strays = [node for node in nodes if not sites[node] and node not in group_of and not _only_arranges(node)]
    return [*groups.values(), *(FusedNodes(THREAD, {node: None}) for node in strays if home == GAME)]


def _conditions(nodes: list[Node], result: Node) -> tuple[dict[Node, frozenset[Hashable]], dict[Node, list[Node]]]:
    """For each node, the branches that need it, and its users."""
    conditions: dict[Node, frozenset[Hashable]] = defaultdict(frozenset, {result: _ALWAYS})
    users = defaultdict(list)
    for node in reversed(nodes):
        for position, argument in enumerate(node.arguments):
            users[argument].append(node)
            more = frozenset([(node, position)]) if node.kind == "if" and position else conditions[node]
            conditions[argument] = (
                _ALWAYS if None in more or None in conditions[argument] else conditions[argument] | more
            )
    return conditions, users
