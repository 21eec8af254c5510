"""Plays cases against real characters, through the public API alone."""

import inspect
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import engine_plugin as ep
from benchmarks.lines.cases import FIGURE, SMALL_TALK, Action, Call, Case, Role, agrees, compare

_POLL_S = 0.005


@dataclass
class Outcome:
    case: Case
    calls: list[Call] = field(default_factory=list)
    asked: bool = False
    lines: int = 0
    """How many lines the player said."""
    decided_ms: float = 0.0
    """For the first line."""
    reply: str = ""
    """To the first line, if it was a question or is scored."""
    log: list[str] = field(default_factory=list)


class Player:
    """Answers at most one question, as the person would have."""

    def __init__(self, ai: ep.Engine, answers: Mapping[bool, Sequence[str]]) -> None:
        self._ai, self._answers = ai, {yes: itertools.cycle(lines) for yes, lines in answers.items()}
        self._npcs: dict[Role, ep.NPC] = {}
        self._calls: list[Call] = []

    def play(self, case: Case, *, follow_up: bool) -> Outcome:
        npc, outcome = self._npc(case), Outcome(case)
        self._calls = outcome.calls
        turn = self._say(npc, case.line, outcome, whole=case.kind in (FIGURE, SMALL_TALK))
        outcome.asked, outcome.reply, outcome.decided_ms = turn.why.asked, turn.reply, turn.timings["decided_ms"]
        if outcome.asked and case.wanted:
            self._say(npc, self._answer(case, turn, outcome.calls), outcome)
        elif follow_up and case.then and compare(case, outcome.calls) == (True, False):
            said = npc.say(case.then[0])
            self._run(lambda: said.done)
            self._say(npc, case.then[1], outcome)
        return outcome

    def _answer(self, case: Case, turn: ep.Turn, done: Sequence[Call]) -> str:
        """Yes only to what is wanted. To an open question, what the person said next, or else the values."""
        proposed = [call for call in turn.why.calls if not (call.ran or call.problem)]
        if missing := proposed[0].missing:
            name, wanted = case.wanted[0]
            if proposed[0].name != name:
                return next(self._answers[False])
            values = [
                wanted[one][0] if isinstance(wanted[one], tuple) else wanted[one] for one in missing if one in wanted
            ]
            return case.answer or ", ".join(map(str, values))
        calls = [*done, *((call.name, call.arguments) for call in proposed)]
        if case.answer and all(name == case.wanted[0][0] for name, _ in calls):
            return next(self._answers[True]) if agrees(case.wanted[0][1], calls[0][1]) else case.answer
        return next(self._answers[not compare(case, calls)[1]])

    def _say(self, npc: ep.NPC, line: str, outcome: Outcome, *, whole: bool = False) -> ep.Turn:
        """A reply that is not scored is not waited for."""
        turn = npc.tell(line)
        self._run(lambda: turn.done or ("decided_ms" in turn.timings and not whole and not turn.why.asked))
        turn.cancel()
        self._run(lambda: turn.done)
        if turn.error:
            raise turn.error
        outcome.lines += 1
        outcome.log += [f"> {line}", f"< {turn.reply}", *map(str, turn.why.calls)]
        return turn

    def _npc(self, case: Case) -> ep.NPC:
        """With the case's history and facts, which the model has yet to read."""
        role = case.role
        if role not in self._npcs:
            self._npcs[role] = npc = self._ai.npc(role.name, role.persona, knows=role.knows)
            for action in role.actions:
                npc.action(*action.examples, name=action.name)(self._function(action))
        npc, facts = self._npcs[role], {"format": 1, "set": {fact: fact for fact in case.facts}, "removed": []}
        npc.load({"format": 1, "name": role.name, "exchanges": list(case.history), "facts": facts})
        return npc

    def _function(self, action: Action) -> Callable[..., str]:
        def function(**arguments: Any) -> str:
            self._calls.append((action.name, arguments))
            return action.result.format(**arguments)

        kind, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
        parameters = [
            inspect.Parameter(name, kind, annotation=annotation, default=action.defaults.get(name, empty))
            for name, annotation in action.parameters.items()
        ]
        function.__doc__ = action.description
        function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return function

    def _run(self, until: Callable[[], object]) -> None:
        """With no work of its own, the game leaves both cores to the models."""
        while not until():
            self._ai.begin_frame()
            self._ai.end_frame()
            time.sleep(_POLL_S)
