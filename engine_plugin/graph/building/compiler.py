"""From nodes to the steps that the executor runs."""

from typing import Any

from engine_plugin.core.values import Body, Node, reach
from engine_plugin.graph.building import fusion
from engine_plugin.graph.execution import invoking, joints, loops, pieces, steps
from engine_plugin.graph.execution.calling import CallInstance, CallRemote, Program, Site
from engine_plugin.graph.execution.executor import Block, Step
from engine_plugin.graph.placing.sites import Sites
from engine_plugin.graph.placing.worker import WorkerSite
from engine_plugin.inference.instance import Instance, runner_of

_LOOPS = {"map": loops.Map, "fold": loops.Fold, "while": loops.While}
_STEPS_BEFORE = {"if": 2, "sentences": 1}


class Compiler:
    def __init__(self, sites: Sites, user: object) -> None:
        """The workers that its programs need are started, and kept for as long as `user` is."""
        self._sites, self._user = sites, user
        self.workers: list[WorkerSite] = []

    def program(self, name: str, body: Body, default: str | None, home: str | None = None) -> Program:
        """Without `home`, a graph that runs at one site goes there whole, and any other is driven by a thread."""
        site = home or fusion.common_site(fusion.nodes_of(body), default)
        site = fusion.THREAD if site in (None, fusion.HOME) else site
        return Program(name, self._block(body, site, default, whole=not home), self._site(site))

    def _site(self, where: str) -> Site:
        if isinstance(site := self._sites.site(where), WorkerSite) and site not in self.workers:
            self.workers.append(site)
            site.users.add(self._user)
            site.running()
        return site

    def _block(self, body: Body, home: str, default: str | None, *, whole: bool) -> Block:
        """`whole` says that all of it was chosen to run at `home`, if that is not a thread."""
        whole = whole and home != fusion.THREAD
        groups = [] if whole else fusion.fuse(body, home, default)
        away = {node for group in groups for node in group.members}
        nodes = fusion.nodes_of(body)
        used = {body.result, *(one for node in nodes if node not in away for one in node.arguments)}
        needs = [_needs(group) for group in groups]
        used |= {one for own in needs for one in own}
        constants = [node for node in nodes if node.kind == "constant" and node in used]
        index = {node: at for at, node in enumerate([*body.parameters, *constants])}
        made = [Step() for _ in (*body.parameters, *constants)]
        here = [node for node in nodes if node.kind != "constant" and (node not in away or node in used)]
        count = len(made) + len(groups)
        for node in here:
            index[node] = count = count + _STEPS_BEFORE.get(node.kind, 0)
            count += 1
        exported: dict[Node, Step] = {}
        for group, own in zip(groups, needs, strict=True):
            exports = [node for node in group.members if node in used]
            exported |= {node: steps.Item("", len(made), at) for at, node in enumerate(exports)}
            name = ", ".join(dict.fromkeys(node.name for node in group.members if node.kind != "item" and node.name))
            part = Body(tuple(own), Node("pack", tuple(exports), tuple))
            program = Program(name, self._block(part, group.site, default, whole=True), self._site(group.site))
            made.append(CallRemote([index[one] for one in own], program))
        for node in here:
            made += [exported[node]] if node in away else self._steps(node, index, home, default, whole)
        return Block(made, len(body.parameters), [node.detail for node in constants], index[body.result])

    def _steps(self, node: Node, index: dict[Node, int], home: str, default: str | None, whole: bool) -> list[Step]:
        needs, name = [index[one] for one in node.arguments], node.name
        bodies = [self._block(body, home, node.default or default, whole=whole) for body in node.bodies]
        match node.kind:
            case "apply":
                kind = steps.Join if isinstance(node.detail[0], joints.Joint) else steps.Apply
                return [kind(name, needs, *node.detail)]
            case "item":
                return [steps.Item(f"The index {name}", needs[0], *node.detail)]
            case "pack":
                return [steps.Pack(needs, node.detail)]
            case "if":
                return [*(steps.Branch(need, index[node]) for need in needs[1:]), steps.If(name, needs[:1])]
            case "emit":
                return [steps.Emit(name, needs)]
            case "sentences":
                ending = pieces.Ending(name, needs[:1])
                return [ending, pieces.Sentences(name, needs[0], needs[1:], bodies[0], node.detail)]
            case "watch":
                return [pieces.Watch(name, needs[0], node.detail)]
            case "call" if fusion.site_of(node, default) == fusion.HOME:
                return [CallInstance(name, needs, node.detail)]
            case "call":
                stage: Any = runner_of(node.detail)
                return [invoking.invoke(needs, stage.host, id(node.detail))]
        return [_LOOPS[node.kind](name, needs, bodies, node.detail)]


def _needs(group: fusion.FusedNodes) -> list[Node]:
    """Constants go along with the program, once."""
    outside = (one for node in group.members for one in node.arguments if one not in group.members)
    return list(dict.fromkeys(one for one in outside if one.kind != "constant"))


def instances_in(result: Node) -> list[Instance]:
    found = reach(result)
    for node in found:
        found += [inner for body in node.bodies for inner in fusion.nodes_of(body)]
    return list(dict.fromkeys(node.detail for node in found if node.kind == "call"))
