"""What the language model is given to write a reply from, and the options that it writes with."""

import dataclasses
import itertools
from collections.abc import Iterable

from engine_plugin.characters.mind import Mind
from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Values
from engine_plugin.core.situation import Exchange
from engine_plugin.core.slots import Message
from engine_plugin.runtime.instance import Instance, Port
from engine_plugin.turn.brief import Brief

# On the player's machine a longer memory makes every token slower, and small models make little use of it.
LOCAL = GptOptions(max_tokens=80, temperature=0.3, repeat_penalty=1.1, history_tokens=512)
HOSTED = GptOptions(max_tokens=200, temperature=0.7, history_tokens=4096)

_JUDGING = GptOptions(max_tokens=400, temperature=0)
_PROMPTED_EXCHANGES = 200
_sessions = itertools.count()


class Prompts:
    def __init__(self, gpt: Instance, mind: Mind) -> None:
        self.settings: dict[str, float] = {}
        """The options that the game has set."""
        self._gpt, self._mind, self._words = Port(gpt), mind, mind.language.prompt
        self._session = f"npc {next(_sessions)}"
        self.judging = dataclasses.replace(_JUDGING, session=f"{self._session} judge")
        self._first = 0
        """The oldest exchange that the model has room for."""
        character = mind.character
        system = self._words["system"].format(name=character.name, persona=character.persona)
        stock = [(line, reply.format(name=character.name)) for line, reply in self._words["examples"]]
        self._fixed = {
            "system": system if character.improvises else system + self._words["grounded"],
            "examples": _messages([*stock, *character.examples]),
        }

    def inputs(self, text: str, opening: str = "") -> Values:
        history = _messages((self._past_line(one), one.reply) for one in self._mind.history[self._start :])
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
        options = HOSTED if self._gpt.metered else LOCAL
        if exact and options is LOCAL:
            options = dataclasses.replace(options, temperature=0, repeat_penalty=1.0)
        return dataclasses.replace(options, session=self._session, **self.settings)  # type: ignore[arg-type]

    def forget(self, messages: int) -> None:
        """The model had no room for so many of the oldest, so they are not sent again."""
        self._first = self._start + messages // 2

    def reset(self) -> None:
        self._first = 0

    @property
    def _start(self) -> int:
        return max(self._first, len(self._mind.history) - _PROMPTED_EXCHANGES)

    def _past_line(self, exchange: Exchange) -> str:
        results = " ".join(result for _, result in exchange.calls).strip()
        return f"{exchange.heard}\n{self._words['facts'].format(facts=results)}" if results else exchange.heard


def shown(prompt: Values) -> str:
    """For `turn.why`."""
    past = [*(prompt.get("examples") or ()), *(prompt.get("history") or ())]
    lines = [f"system: {prompt.get('system', '')}", *(f"{one['role']}: {one['content']}" for one in past)]
    return "\n".join([*lines, f"user: {prompt['text']}", f"assistant: {prompt.get('assistant') or ''}"]).rstrip()


def _messages(exchanges: Iterable[tuple[str, str]]) -> list[Message]:
    """Chat templates want turns to alternate, so a line that nobody asked for follows a pause."""
    return [
        {"role": role, "content": text or "…"}
        for exchange in exchanges
        for role, text in zip(("user", "assistant"), exchange, strict=True)
    ]
