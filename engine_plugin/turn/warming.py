"""Has the models read what a character's next turn will need, in the background."""

import dataclasses

from engine_plugin.characters.agent import RECALLED_EXCHANGES, Agent
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.situation import Situation
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.instance import runner_of
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.turn import shortlist
from engine_plugin.turn.prefetch import PREPARE_PRIORITY
from engine_plugin.turn.prompt import PromptBuilder
from engine_plugin.turn.services import Services


class CacheWarmer:
    """A character that was never warmed up costs nothing."""

    def __init__(self, services: Services, agent: Agent, prompts: PromptBuilder) -> None:
        self._services, self._agent, self._prompts = services, agent, prompts
        self._jobs: list[JobRequest] = []
        self._begun = self._reported = self._stale = False

    @property
    def is_free(self) -> bool:
        """False if a model is closed or failed to load. Only a real turn should make it try again."""
        return runner_of(self._services.gpt).usable and runner_of(self._services.embed).usable

    @property
    def warm(self) -> bool:
        self._catch_up()  # `wait_ready` runs no frames.
        return all(job.last for job in self._jobs)

    def warm_up(self) -> None:
        """Have the prompts in the KV cache, and all that the character knows embedded."""
        if not self._begun:
            self._begun, self._agent.on_new = True, self._services.prefetcher.add
            self._services.prefetcher.add(self._agent.public_texts())
        if self.warm:
            self._jobs = self.prepare()

    def on_action(self) -> None:
        """Actions are added one after another, so they are read together."""
        if self._begun and not self._stale:
            self._stale = True
            self._services.callbacks.post(self._catch_up)

    def prepare(self, words: str = "") -> list[JobRequest]:
        """Cache the prompts, up to and with the first `words` of the player's next line.

        The judge's comes last, so it is the one in place when the line ends. While the player speaks only that one is
        read, as changing between the two takes as long as several words do.
        """
        if not self.is_free or isinstance(self._services.gpt, Stage):  # A user's own backend would answer it.
            return []
        agent = self._agent
        offers = tuple(action.offer for action in agent.actions.values() if action.offered)
        judges = shortlist.is_steady(offers)
        jobs = [] if words and judges else [self._open(self._prompts.inputs(words), self._prompts.options())]
        if judges:
            situation = Situation(agent.language.code, offers, tuple(agent.history[-RECALLED_EXCHANGES:]), words)
            jobs.append(self._open({"text": "", "situation": shortlist.narrowed(situation)}, self._prompts.judging))
        return jobs

    def _catch_up(self) -> None:
        if self._stale:
            self._stale, self._jobs = False, self.prepare()

    def _open(self, inputs: Values, options: GptOptions) -> JobRequest:
        return runner_of(self._services.gpt).open(
            self._on_result, inputs, dataclasses.replace(options, max_tokens=0), PREPARE_PRIORITY
        )

    def _on_result(self, result: Result) -> None:
        """A persona that is too long is reported as the character is made, and only then."""
        if result.state is State.FAILED and result.error and not self._reported:
            self._services.events.report(result.error)
        self._reported |= result.state is not State.CANCELLED
