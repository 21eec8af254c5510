"""A character's side of the language model: its prompt, its history and its place in the KV cache."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

from engine_plugin.core.errors import Error
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, State
from engine_plugin.core.slots import Message
from engine_plugin.dialogue import prompt
from engine_plugin.runtime.instance import Instance, OnResult
from engine_plugin.runtime.job import Job

TURN_PRIORITY = 10
_PREPARE_PRIORITY = -10

# A longer memory makes every token slower, and small models make little use of it.
REPLY = GptOptions(max_tokens=80, temperature=0.3, repeat_penalty=1.1, history_tokens=512)
_sessions = itertools.count()


class Mind:
    def __init__(
        self, gpt: Instance, name: str, persona: str, knows: Sequence[str], report: Callable[[Error], None]
    ) -> None:
        self.history: list[Message] = []
        self._gpt, self._report = gpt, report
        self._fixed = {"system": prompt.system_text(name, persona, knows), "examples": prompt.examples(name)}
        self._reply = dataclasses.replace(REPLY, session=f"npc {next(_sessions)}")
        self._prepare = dataclasses.replace(self._reply, max_tokens=0)
        self._first_in_prompt = 0
        self.first_preparation = self.prepare()

    @property
    def available(self) -> bool:
        """False if the model is closed or failed to load. Only a real turn should make it try again."""
        return not self._gpt._supervisor.closed and not self._gpt._supervisor.error

    def prepare(self, words: str = "") -> Job:
        """Cache the prompt in the background, up to and with the first `words` of the player's next line."""
        return self._submit(self._prepared, words, self._prepare, _PREPARE_PRIORITY)

    def answer(self, text: str, receive: OnResult) -> Job:
        return self._submit(receive, text, self._reply, TURN_PRIORITY)

    def remember(self, heard: str, reply: str, dropped: int) -> None:
        self._first_in_prompt += dropped
        self.history += [{"role": "user", "content": heard}, {"role": "assistant", "content": reply}]

    def _prepared(self, result: Result) -> None:
        if result.state is State.FAILED and result.error and self.first_preparation._last is result:
            self._report(result.error)

    def _submit(self, receive: OnResult, text: str, options: GptOptions, priority: int) -> Job:
        inputs = {**self._fixed, "history": self.history[self._first_in_prompt :], "text": text}
        return self._gpt._open(Job, receive, inputs, options, priority)
