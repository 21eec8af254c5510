"""A reply that may be started before it is known to be wanted."""

from collections.abc import Callable

from engine_plugin.core.results import Result, State
from engine_plugin.dialogue.mind import Mind
from engine_plugin.language.plan import Plan, Situation
from engine_plugin.language.similarity import Scores
from engine_plugin.runtime.job import Job

Step = Plan | Result


class Draft:
    """Gives a plan, then the model's results, and holds both back until it is adopted.

    It never runs an action, so one that is not adopted leaves no trace.
    """

    def __init__(self, mind: Mind, heard: str, situation: Situation, priority: int) -> None:
        self.heard, self.situation = heard, situation
        self._mind, self._priority = mind, priority
        self._early: list[Step] = []
        self._receive: Callable[[Step], None] = self._early.append
        self._planning = mind.planner.plan(heard, self.situation)
        self._job: Job | None = None
        self._cancelled = False

    def start(self, planned: Plan | None = None) -> None:
        """Plan the reply, or follow `planned`."""
        if planned:
            self._follow(planned)
        else:
            self._think(None)

    def adopt(self, receive: Callable[[Step], None]) -> None:
        self._receive = receive
        for step in self._early:
            receive(step)

    def cancel(self) -> None:
        self._cancelled = True
        if self._job:
            self._job.cancel()

    def _think(self, scores: Scores | None) -> None:
        try:
            asked = next(self._planning) if scores is None else self._planning.send(scores)
        except StopIteration as stop:
            self._follow(stop.value)
        else:
            self._job = self._mind.compare(asked, self._on_scores, self._priority)

    def _on_scores(self, result: Result) -> None:
        if self._cancelled:
            return
        if result.state is State.DONE:
            self._think(result.outputs["scores"])
        else:
            self._receive(result)

    def _follow(self, planned: Plan) -> None:
        if planned.text and not self._cancelled:
            self._job = self._mind.write(planned, lambda result: self._receive(result), self._priority)
        self._receive(planned)
