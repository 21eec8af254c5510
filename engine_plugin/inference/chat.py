"""A conversation with a language model, for those who want one without a character."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.core.features import GPT
from engine_plugin.core.options import GptOptions
from engine_plugin.core.records import convert_saved
from engine_plugin.core.results import Result, State, Values
from engine_plugin.core.slots import Message, bind, detach
from engine_plugin.inference.instance import Instance
from engine_plugin.inference.job import Job, OnResult, is_wanted

FORMAT = 1

_ALL_THAT_FITS = 2**20
_KEPT_MESSAGES = 40_000


class _SavedChat(Struct):
    system: str
    history: list[Any]
    dropped: int


class Chat:
    """A conversation with a `"gpt"` instance, which sends each line together with the exchanges before it.

    Use it on one thread, which must be the game's if you call `submit`. The history is kept in the game, so it
    survives a restart of the model's process and a move to another device.
    """

    def __init__(self, gpt: Instance, system: str = "") -> None:
        if not isinstance(gpt, Instance) or gpt.feature != GPT.name:
            raise InputError(f"A Chat needs an instance from ai.create('gpt'), not {gpt!r}.")
        self._gpt, self._system = gpt, checks.text("system", system)
        self._history: list[Message] = []
        self._dropped = 0
        """How many of the oldest messages no longer fit the context."""
        self._job: Job | None = None

    @property
    def history(self) -> list[Message]:
        """A copy of all that was said, oldest first, as dicts with a "role" and a "content"."""
        return [detach(message) for message in self._history]

    def evaluate(self, text: str, *, assistant: str = "", options: GptOptions | None = None) -> Values:
        """Say `text`, and block until the whole reply is there. `assistant` gives the reply's first words."""
        outputs = self._gpt.evaluate(**self._inputs(text, assistant, options))
        self._remember(text, assistant, outputs)
        return outputs

    def submit(
        self,
        on_result: OnResult,
        text: str,
        *,
        assistant: str = "",
        options: GptOptions | None = None,
        priority: int = 0,
    ) -> Job:
        """Say `text` without waiting. `on_result` gets the reply piece by piece, inside `begin_frame()`.

        The exchange joins the history just before DONE. One that is cancelled or fails leaves nothing.
        """
        checks.callback("on_result", on_result)

        @functools.wraps(on_result)  # So that a fault or a delay in it is reported under its own name.
        def receive(result: Result) -> object:
            if result.state is State.DONE:
                self._remember(text, assistant, result.outputs)
            return on_result(result)

        self._job = self._gpt.submit(receive, priority=priority, **self._inputs(text, assistant, options))
        return self._job

    def save(self) -> dict[str, Any]:
        """The conversation as JSON data, which `load` takes back under any model."""
        return {"format": FORMAT, "system": self._system, "history": self.history, "dropped": self._dropped}

    def load(self, state: Mapping[str, Any]) -> None:
        """Replace the conversation, and cancel any reply to the old one. Bad data changes nothing."""
        saved = convert_saved("The saved chat", state, _SavedChat, FORMAT)
        values = bind(GPT.inputs, {"text": "", "system": saved.system, "history": saved.history})
        self._dropped = checks.integer("The saved chat's dropped", saved.dropped, 0, len(saved.history))
        self._system, self._history = values["system"], values["history"]
        if self._job:
            self._job.cancel()

    def _inputs(self, text: str, assistant: str, options: GptOptions | None) -> Values:
        if self._job and is_wanted(self._job):
            raise InputError("The chat is still answering. Wait for DONE, or cancel its job.")
        options = options or GptOptions()
        if isinstance(options, GptOptions):  # The instance refuses anything else.
            session, room = options.session or f"chat {id(self)}", options.history_tokens or _ALL_THAT_FITS
            options = dataclasses.replace(options, session=session, history_tokens=room)
        history = self._history[self._dropped :]
        return {"text": text, "system": self._system, "history": history, "assistant": assistant, "options": options}

    def _remember(self, text: str, assistant: str, outputs: Values) -> None:
        self._dropped += outputs.get("dropped", 0)
        if outputs["text"] or outputs.get("finish_reason") != "length":  # Or the job only filled the cache.
            reply = assistant + outputs["text"]
            self._history += [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        if (gone := len(self._history) - _KEPT_MESSAGES) > 0:
            del self._history[:gone]
            self._dropped = max(0, self._dropped - gone)
