"""The seam between a turn and whatever thinks for the character.

`LlmDecider` serves a local model, an endpoint and a user's own backend. The scripted engine has another.
"""

import dataclasses
from typing import Protocol

from engine_plugin.characters.agent import Agent
from engine_plugin.core.errors import CloudError
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.situation import SURE, WORTH_ASKING, Proposal, Quiz, Situation
from engine_plugin.graph.stages import Stage, StageRunner
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.turn import quizzes, shortlist, tool_calls
from engine_plugin.turn.address import unaddressed
from engine_plugin.turn.brief import Brief
from engine_plugin.turn.prompt import PromptBuilder
from engine_plugin.turn.tasks import AwaitableJob, start_job


class Decider(Protocol):
    @property
    def is_checked(self) -> bool:
        """Whether what it writes has to pass the checks."""

    async def decide(self, situation: Situation, priority: int) -> list[Proposal]:
        """The calls that the line asks for, in order. With none, the character only talks."""

    async def weigh(self, quiz: Quiz, priority: int) -> list[float]:
        """The odds of each option."""

    def write(self, brief: Brief, prompt: Values, options: GptOptions, priority: int) -> AwaitableJob:
        """A job that streams "text"."""


class LlmDecider:
    is_checked = True

    def __init__(self, gpt: Instance, agent: Agent, prompts: PromptBuilder) -> None:
        self._gpt, self._agent, self._prompts = gpt, agent, prompts
        runner = runner_of(gpt)
        self._takes_tools = not isinstance(runner, StageRunner) or any(
            one.name == "tools" for one in runner.definition.inputs
        )

    async def decide(self, situation: Situation, priority: int) -> list[Proposal]:
        if not situation.asked:
            situation = dataclasses.replace(situation, line=unaddressed(self._agent.character.name, situation.line))
        example = shortlist.example(self._agent, situation)
        if (
            example
            and example.confidence >= SURE
            and not self._agent.actions[example.name].offer.missing(example.arguments)
        ):
            return [example]
        if not example and not shortlist.is_worth_judging(situation):
            return []
        proposals = await self._judged(shortlist.narrowed(situation), priority)
        if example and not (
            proposals and proposals[0].name == example.name and proposals[0].confidence >= WORTH_ASKING
        ):
            return [example]
        return proposals

    async def weigh(self, quiz: Quiz, priority: int) -> list[float]:
        inputs = quizzes.inputs(quiz) | ({} if isinstance(self._gpt, Stage) else {"situation": quiz})
        outputs = await start_job(self._gpt, inputs, self._prompts.quizzing, priority).outputs()
        return outputs.get("odds") or quizzes.odds(outputs, quiz)

    async def _judged(self, situation: Situation, priority: int) -> list[Proposal]:
        inputs = tool_calls.inputs(self._agent.character.name, situation)
        inputs = inputs if self._takes_tools else tool_calls.in_words(inputs)
        if not isinstance(self._gpt, Stage):
            inputs["situation"] = situation  # A local model goes by this, and a hybrid may take the job anywhere.
        try:
            outputs = await start_job(self._gpt, inputs, self._prompts.judging, priority).outputs()
        except CloudError as error:
            if not self._takes_tools or "tool" not in str(error).lower():
                raise
            self._takes_tools = False
            return await self._judged(situation, priority)
        return outputs.get("proposals") or tool_calls.proposals(outputs, situation)

    def write(self, brief: Brief, prompt: Values, options: GptOptions, priority: int) -> AwaitableJob:
        return start_job(self._gpt, prompt, options, priority)
