"""A reply that may be started before it is known to be wanted."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, Values
from engine_plugin.dialogue.mind import Mind
from engine_plugin.graph.calling import Deliver
from engine_plugin.graph.sites import Driven
from engine_plugin.language.intent import Match
from engine_plugin.language.plan import Plan, Situation
from engine_plugin.language.similarity import Compare, Scores

Act = Callable[[str, Match], tuple[str, bool]]
"""Runs an action, and returns what happened and whether that was a refusal."""


class Draft:
    """One run of the answer's graph. It holds the results back, and runs no action, until it is adopted.

    So one that is not adopted leaves no trace. The methods from `read` on are nodes of that graph.
    """

    def __init__(self, mind: Mind, heard: str, situation: Situation, *, from_player: bool = True) -> None:
        self.heard, self.situation, self.from_player = heard, situation, from_player
        self.line = heard
        """What was heard, as users' stages have left it."""
        self.adopted: Future[Act] = Future()
        self._mind = mind
        self._early: list[Result] = []
        self._receive: Deliver = self._early.append
        self._run: Driven | None = None

    def start(self, begin: Callable[[Deliver], Driven]) -> None:
        self._run = begin(lambda result: self._receive(result))
        self._run.proceed()

    def adopt(self, receive: Deliver, act: Act) -> None:
        self._receive = receive
        for result in self._early:
            receive(result)
        self.adopted.set_result(act)
        if self._run:
            self._run.proceed()

    def cancel(self) -> None:
        if self._run:
            self._run.cancel()

    def read(self, line: Any) -> Compare | Plan:
        self.line = checks.text("The line that a stage gave", line).strip()
        if not self.line:  # A stage has dropped it.
            return Plan()
        self._planning = self._mind.planner.plan(self.line, self.situation)
        return self.think(None)

    def think(self, scores: Scores | None) -> Compare | Plan:
        try:
            return next(self._planning) if scores is None else self._planning.send(scores)
        except StopIteration as stop:
            planned: Plan = stop.value
            return planned

    def told(self, line: Any, prompt: Any) -> Plan:
        """For a stage in the planner's place."""
        self.line = checks.text("The line that a stage gave", line).strip()
        return Plan(checks.text("What the plan stage gave", prompt))

    @staticmethod
    def asks(step: Compare | Plan) -> bool:
        return isinstance(step, Compare)

    @staticmethod
    def acts(planned: Plan) -> bool:
        return bool(planned.action and not planned.action[1].missing)

    def act(self, planned: Plan, run: Act) -> Plan:
        assert planned.action
        return self._mind.planner.after_action(self.line, *run(*planned.action), self.situation)

    def request(self, planned: Plan) -> tuple[Values, GptOptions]:
        return self._mind.request(planned)
