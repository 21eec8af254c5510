"""What the language model is given to write a reply from, and the options that it writes with."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Any

from engine_plugin.characters.agent import Agent
from engine_plugin.characters.character import Character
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
_QUOTED_CHARACTERS = 400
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
        self.quizzing = dataclasses.replace(_JUDGING, session=f"{self._session} quiz")
        self._fixed: tuple[Character, Values] | None = None

    @property
    def sessions(self) -> list[str]:
        return [self._session, self.judging.session]

    def inputs(self, text: str, opening: str = "") -> Values:
        start = self._start
        events, past = self._agent.memory.events_from(start), enumerate(self._agent.history[start:], start)
        history = as_messages((self._past_line(one, events.get(index, [])), one.reply) for index, one in past)
        return {**self._opening(), "history": history, "text": text, "assistant": opening}

    def text(self, brief: Brief, *notes: str) -> str:
        """The line comes first, so that it can be read while it is still being spoken. After a note in brackets, a
        small model would also begin its reply with one.

        State is here, and not with the persona, so that a change leaves all before it in the cache.
        """
        words, results, now = self._words, brief.done or brief.refused, len(self._agent.history)
        facts = () if results or brief.only_asks else brief.facts
        known = " ".join([*brief.found, *(fact for fact in facts if fact != brief.news)])
        state = " ".join(words["state_value"].format(name=name, value=value) for name, value in brief.state)
        memories = (
            words[who].format(line=clipped(one)) for who, one in zip(brief.speakers, brief.memories, strict=True)
        )
        parts = [
            brief.line,
            words["state"].format(state=state) if state else "",
            self._noticed(self._agent.memory.events_from(now).get(now, [])),
            words["memory"].format(memory=" ".join(memories)) if brief.memories else "",
            words["facts"].format(facts=known) if known else "",
            words["news"].format(fact=brief.news) if brief.news in facts else "",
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

    def _opening(self) -> Values:
        """The system text and the examples."""
        character, words = self._agent.character, self._words
        if not self._fixed or self._fixed[0] is not character:
            name = character.name
            parts = [
                character.persona,
                words["manner"].format(manner=character.manner) if character.manner else "",
                words["private"].format(private=character.private) if character.private else "",
            ]
            system = words["system"].format(name=name, persona="\n".join(filter(None, parts)))
            system += "" if character.improvises else words["grounded"]
            stock = [(line.format(name=name), reply.format(name=name)) for line, reply in words["examples"]]
            self._fixed = character, {"system": system, "examples": as_messages([*stock, *character.examples])}
        return self._fixed[1]

    def _noticed(self, events: list[str]) -> str:
        return self._words["noticed"].format(events=" ".join(map(clipped, events))) if events else ""

    def _past_line(self, exchange: Exchange, events: list[str]) -> str:
        results = " ".join(result for _, result in exchange.calls).strip()
        done = self._words["done"].format(result=results) if results else ""
        return "\n".join(filter(None, [exchange.heard or "…", self._noticed(events), done]))


def clipped(text: str) -> str:
    """On one line, and without the middle if it is long."""
    half = _QUOTED_CHARACTERS // 2
    return " ".join((text if len(text) <= _QUOTED_CHARACTERS else f"{text[:half]} … {text[-half:]}").split())


def shown(prompt: Values) -> str:
    """For `turn.why`."""
    past = [*(prompt.get("examples") or ()), *(prompt.get("history") or ())]
    lines = [f"system: {prompt.get('system', '')}", *(f"{one['role']}: {one['content']}" for one in past)]
    return "\n".join([*lines, f"user: {prompt['text']}", f"assistant: {prompt.get('assistant') or ''}"]).rstrip()


@functools.lru_cache(maxsize=256)
def _options(session: str, hosted: bool, exact: bool, settings: tuple[tuple[str, Any], ...]) -> GptOptions:
    usual = HOSTED if hosted else dataclasses.replace(LOCAL, temperature=0, repeat_penalty=1.0) if exact else LOCAL
    return dataclasses.replace(usual, session=session, **dict(settings))


def as_messages(exchanges: Iterable[tuple[str, str]]) -> list[Message]:
    """Chat templates want turns to alternate, so a line that nobody asked for follows a pause."""
    return [
        {"role": role, "content": text or "…"}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
