"""Has the models read what a character's next turn will need, in the background."""

import dataclasses
from collections import deque

from engine_plugin.characters.agent import Agent
from engine_plugin.characters.memory import RECALLED
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.situation import Quiz, Situation
from engine_plugin.graph.stages import Stage
from engine_plugin.inference.instance import runner_of
from engine_plugin.inference.job_table import JobRequest
from engine_plugin.turn import shortlist
from engine_plugin.turn.prefetch import PREPARE_PRIORITY
from engine_plugin.turn.prompt import PromptBuilder
from engine_plugin.turn.services import Services

_MOST_WAITING = 6  # A model that is never idle reads none of them, and the later ones hold all that matters.


class CacheWarmer:
    """A character that was never warmed up costs nothing."""

    def __init__(self, services: Services, agent: Agent, prompts: PromptBuilder) -> None:
        self._services, self._agent, self._prompts = services, agent, prompts
        self._jobs: list[JobRequest] = []
        """Those that `ai.ready` waits for. Reading ahead during a turn is not among them."""
        self._latest: deque[JobRequest] = deque()
        self._begun = self._embeds = self._reported = self._stale = self._closed = False

    @property
    def is_free(self) -> bool:
        """False if a model is closed or failed to load. Only a real turn should make it try again."""
        return not self._closed and runner_of(self._services.gpt).usable and runner_of(self._services.embed).usable

    @property
    def warm(self) -> bool:
        self._catch_up()  # `wait_ready` runs no frames.
        return all(job.last for job in self._jobs)

    def warm_up(self) -> None:
        """Have the prompts in the KV cache, and all that the character knows embedded."""
        self._begun = True
        self.embed_all()
        if self.warm:
            self._jobs = self.prepare()

    def embed_all(self) -> None:
        """From now on."""
        agent, services = self._agent, self._services
        if not self._embeds and not self._closed:
            self._embeds, agent.on_new, agent.on_said = True, services.lore.add, services.memories.add
            agent.on_new(agent.public_texts())
            agent.on_said(agent.memory.texts())

    def on_change(self) -> None:
        """Actions and traits are set one after another, so they are read together."""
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
        triggers = () if words else tuple(map(agent.description_of, agent.triggers.values()))
        jobs = self.prepare_quiz(Quiz("conditions", "", triggers)) if triggers else []
        if not (words and judges):
            jobs.append(self._open(self._prompts.inputs(words), self._prompts.options()))
        if judges:
            situation = Situation(agent.language.code, offers, tuple(agent.history[-RECALLED:]), words)
            jobs.append(self._open({"text": "", "situation": shortlist.narrowed(situation)}, self._prompts.judging))
        return jobs

    def prepare_quiz(self, quiz: Quiz) -> list[JobRequest]:
        if not self.is_free or isinstance(self._services.gpt, Stage):
            return []
        return [self._open({"text": "", "situation": quiz}, self._prompts.quizzing)]

    def close(self) -> None:
        """Free its part of the KV cache."""
        if self.is_free and not isinstance(self._services.gpt, Stage):
            self._keep_latest(0)
            self._open({"text": "", "forget": self._prompts.sessions}, self._prompts.options())
        self._closed = True
        self._agent.on_new = self._agent.on_said = lambda _: None

    def _catch_up(self) -> None:
        if self._stale:
            self._stale, self._jobs = False, self.prepare()

    def _open(self, inputs: Values, options: GptOptions) -> JobRequest:
        self._keep_latest(_MOST_WAITING - 1)
        options = dataclasses.replace(options, max_tokens=0)
        self._latest.append(runner_of(self._services.gpt).open(self._on_result, inputs, options, PREPARE_PRIORITY))
        return self._latest[-1]

    def _keep_latest(self, count: int) -> None:
        while len(self._latest) > count:
            if not (job := self._latest.popleft()).last:
                job.cancel()

    def _on_result(self, result: Result) -> None:
        """A persona that is too long is reported as the character is made, and only then."""
        if result.state is State.FAILED and result.error and not self._reported:
            self._services.events.report(result.error)
        self._reported |= result.state is not State.CANCELLED
