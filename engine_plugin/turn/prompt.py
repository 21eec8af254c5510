"""What the language model is given to write a reply from, and the options that it writes with."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Any

from engine_plugin.characters.agent import Agent
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.situation import Exchange
from engine_plugin.core.slots import Message
from engine_plugin.inference.instance import Instance, runner_of
from engine_plugin.turn.brief import Brief

# On the player's machine a longer memory makes every token slower, and small models make little use of it.
LOCAL = GptOptions(max_tokens=80, temperature=0.3, repeat_penalty=1.1, history_tokens=512)
HOSTED = GptOptions(max_tokens=200, temperature=0.7, history_tokens=4096)

_JUDGING = GptOptions(max_tokens=400, temperature=0)
_TOKEN_CHARACTERS, _EXCHANGE_TOKENS = 6, 8
_sessions = itertools.count()


class PromptBuilder:
    def __init__(self, gpt: Instance, agent: Agent) -> None:
        self._settings: dict[str, float] = {}
        """The options that the game has set."""
        self._gpt, self._agent, self._words = gpt, agent, agent.language.prompt
        self._session = f"npc {next(_sessions)}"
        self.judging = dataclasses.replace(_JUDGING, session=f"{self._session} judge")
        self._first = 0
        """The oldest exchange that the model has room for."""
        character, name = agent.character, agent.character.name
        system = self._words["system"].format(name=character.name, persona=character.persona)
        stock = [(line.format(name=name), reply.format(name=name)) for line, reply in self._words["examples"]]
        self._fixed = {
            "system": system if character.improvises else system + self._words["grounded"],
            "examples": _messages([*stock, *character.examples]),
        }

    def inputs(self, text: str, opening: str = "") -> Values:
        history = _messages((self._past_line(one), one.reply) for one in self._agent.history[self._start :])
        return {**self._fixed, "history": history, "text": text, "assistant": opening}

    def text(self, brief: Brief, *notes: str) -> str:
        """The line comes first, so that it can be read while it is still being spoken."""
        words, results = self._words, brief.done or brief.refused
        known = " ".join([*brief.found, *(() if results or brief.only_asks else brief.facts)])
        parts = [
            brief.line,
            words["memory"].format(memory=" ".join(f'"{one}"' for one in brief.memories)) if brief.memories else "",
            words["facts"].format(facts=known) if known else "",
            words["done"].format(result=" ".join(brief.done).strip() or words["plain_done"]) if brief.done else "",
            words["refused"].format(result=" ".join(brief.refused).strip() or words["plain_refused"])
            if brief.refused
            else "",
            words["cannot"] if brief.cannot else "",
        ]
        return "\n".join(filter(None, [*parts, *notes]))

    def options(self, *, exact: bool = False) -> GptOptions:
        """With `exact` it has something to restate, and chance or a penalty on repeats would change the figures."""
        return _options(self._session, runner_of(self._gpt).metered, exact, tuple(self._settings.items()))

    def set_option(self, name: str, value: Any) -> None:
        """None brings back what suits the model."""
        self.reset()
        if value is None:
            self._settings.pop(name, None)
        else:
            self._settings[name] = getattr(GptOptions(**{name: value}), name)

    def forget(self, messages: int) -> None:
        """The model had no room for so many of the oldest, so they are not sent again."""
        self._first = self._start + messages // 2

    def reset(self) -> None:
        self._first = 0

    @property
    def _start(self) -> int:
        """Goes back only until there is surely more than fits. The worker does the exact count."""
        history, room = self._agent.history, float(self.options().history_tokens or 0)
        for index in range(len(history) - 1, self._first, -1):
            room -= _EXCHANGE_TOKENS + (len(history[index].heard) + len(history[index].reply)) / _TOKEN_CHARACTERS
            if room < 0:
                return index
        return self._first

    def _past_line(self, exchange: Exchange) -> str:
        results = " ".join(result for _, result in exchange.calls).strip()
        return f"{exchange.heard}\n{self._words['done'].format(result=results)}" if results else exchange.heard


def shown(prompt: Values) -> str:
    """For `turn.why`."""
    past = [*(prompt.get("examples") or ()), *(prompt.get("history") or ())]
    lines = [f"system: {prompt.get('system', '')}", *(f"{one['role']}: {one['content']}" for one in past)]
    return "\n".join([*lines, f"user: {prompt['text']}", f"assistant: {prompt.get('assistant') or ''}"]).rstrip()


@functools.lru_cache(maxsize=256)
def _options(session: str, hosted: bool, exact: bool, settings: tuple[tuple[str, Any], ...]) -> GptOptions:
    usual = HOSTED if hosted else dataclasses.replace(LOCAL, temperature=0, repeat_penalty=1.0) if exact else LOCAL
    return dataclasses.replace(usual, session=session, **dict(settings))


def _messages(exchanges: Iterable[tuple[str, str]]) -> list[Message]:
    """Chat templates want turns to alternate, so a line that nobody asked for follows a pause."""
    return [
        {"role": role, "content": text or "…"}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
