"""A character's side of the models: what it knows, what it remembers, and its place in the KV cache."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from engine_plugin.core.options import GptOptions
from engine_plugin.core.results import Result, State, Values
from engine_plugin.dialogue import prompt
from engine_plugin.dialogue.actions import Action
from engine_plugin.dialogue.character import Character
from engine_plugin.dialogue.facts import Condition, Facts
from engine_plugin.dialogue.primer import PREPARE_PRIORITY
from engine_plugin.dialogue.saves import Exchanges
from engine_plugin.dialogue.shared import Shared
from engine_plugin.language import plan
from engine_plugin.language.evidence import proper_names
from engine_plugin.language.intent import Match
from engine_plugin.language.phrasebook import Phrasebook
from engine_plugin.language.plan import Plan, Situation
from engine_plugin.language.similarity import Asking
from engine_plugin.runtime.instance import Port
from engine_plugin.runtime.job import Job

# A longer memory makes every token slower, and small models make little use of it.
REPLY = GptOptions(max_tokens=80, temperature=0.3, repeat_penalty=1.1, history_tokens=512)

_ONE_CLAUSE = r'root ::= [^,;.!?\n]{0,80} "."'
_RECALLED_EXCHANGES = 2000
_PROMPTED_EXCHANGES = 100  # More than `history_tokens` can hold.
_HINTS, _HINTS_FROM_FACTS = 32, 100
_ANSWER_WITHIN_S = 60
_sessions = itertools.count()


class Planner(Protocol):
    """The module `language.plan`, or a test's script in front of it."""

    def plan(self, text: str, situation: Situation) -> Asking[Plan]: ...

    def after_action(self, text: str, result: str, refused: bool, situation: Situation) -> Plan: ...


class Mind:
    def __init__(self, shared: Shared, character: Character, book: Phrasebook) -> None:
        self.character, self.book = character, book
        self._shared, self._primed = shared, False
        self.facts = Facts(character.knows, self._prime)
        for text, flag in character.secrets:
            self.facts.add(text, when=flag)
        self.planner: Planner = plan
        self.actions: dict[str, Action] = {}
        self.exchanges: Exchanges = []
        self._pending: tuple[str, Match] | None = None
        self._pending_until = 0.0
        self._fixed = {"system": prompt.system_text(character, book), "examples": prompt.examples(character, book)}
        self._reply = dataclasses.replace(REPLY, session=f"npc {next(_sessions)}")
        self._first_in_prompt = 0
        self._warming: Job | None = None
        self._checked = False

    @property
    def available(self) -> bool:
        """False if a model is closed or failed to load. Only a real turn should make it try again."""
        return Port(self._shared.gpt).usable and Port(self._shared.embed).usable

    @property
    def warm(self) -> bool:
        return not self._warming or bool(self._warming._last)

    def situation(self, *, secrets: bool = True) -> Situation:
        shared = self._shared

        def is_free(condition: Condition) -> object:
            if isinstance(condition, str) or not secrets:
                return secrets and condition in shared.flags
            return shared.callbacks.call(lambda _: bool(condition()), None)

        facts = shared.facts._open(is_free) | self.facts._open(is_free)
        return Situation(
            self.book,
            self.character.name,
            self.character.persona,
            list(facts.values()),
            self.exchanges[-_RECALLED_EXCHANGES:],
            {name: action.intent for name, action in self.actions.items()},
            self._pending if self._shared.now() < self._pending_until else None,
            self.character.improvises,
        )

    def await_answer(self, action: tuple[str, Match] | None) -> None:
        """The player's next line may give the argument that `action` lacks."""
        self._pending, self._pending_until = action, self._shared.now() + _ANSWER_WITHIN_S

    def add_action(self, action: Action) -> None:
        self.actions[action.name] = action
        self._prime(action.intent.texts)

    def hints(self) -> str:
        """The words that speech recognition should expect."""
        facts = self.situation(secrets=False).facts[-_HINTS_FROM_FACTS:]
        counts = Counter(name for fact in (self.character.persona, *facts) for name in proper_names(self.book, fact))
        values = [
            said for action in self.actions.values() for one in action.intent.wording.parameters for said in one.choices
        ]
        terms = [self.character.name, *self.character.terms, *values, *(name for name, _ in counts.most_common())]
        return ", ".join(list(dict.fromkeys(terms))[: max(_HINTS, 1 + len(self.character.terms))]) + "."

    def warm_up(self) -> None:
        """Have the prompt in the KV cache and all that it knows embedded, at low priority."""
        if not self._primed:
            self._primed, situation = True, self.situation(secrets=False)
            self._prime([*plan.stock_texts(situation), *plan.known(situation), *_said(situation.exchanges)])
        if self.warm:
            self._warming = self.prepare()

    def prepare(self, words: str = "") -> Job | None:
        """Cache the prompt in the background, up to and with the first `words` of the player's next line."""
        if not (self.available and self._shared.caches):
            return None
        options = dataclasses.replace(self._reply, max_tokens=0)
        return Port(self._shared.gpt).open(self._prepared, self._inputs(text=words), options, PREPARE_PRIORITY)

    def request(self, planned: Plan) -> tuple[Values, GptOptions]:
        """The language model's inputs and options."""
        options = dataclasses.replace(self._reply, grammar=_ONE_CLAUSE if planned.brief else None)
        if planned.opening:  # It is restating something, and chance or a penalty on repeats would change the figures.
            options = dataclasses.replace(options, temperature=0, repeat_penalty=1.0)
        return self._inputs(text=planned.text, assistant=planned.opening), options

    def remember(self, heard: str, reply: str, dropped: int = 0) -> None:
        """`dropped` is how many messages the model had no room for."""
        self._first_in_prompt = self._prompt_start + dropped // 2
        self.exchanges.append((heard, reply))
        self._prime(_said([(heard, reply)]))

    def restore(self, exchanges: Exchanges) -> None:
        self.exchanges, self._first_in_prompt, self._pending = exchanges, 0, None
        self._prime(_said(exchanges[-_RECALLED_EXCHANGES:]))

    def _prime(self, texts: list[str]) -> None:
        """A character that was never prepared costs nothing."""
        if self._primed:
            self._shared.primer.add(texts)

    @property
    def _prompt_start(self) -> int:
        return max(self._first_in_prompt, len(self.exchanges) - _PROMPTED_EXCHANGES)

    def _prepared(self, result: Result) -> None:
        if result.state is State.FAILED and result.error and not self._checked:
            self._shared.report(result.error)
        self._checked |= result.state is not State.CANCELLED

    def _inputs(self, **more: str) -> Values:
        return {**self._fixed, "history": prompt.messages(self.exchanges[self._prompt_start :]), **more}


def _said(exchanges: Sequence[tuple[str, str]]) -> list[str]:
    return [text for exchange in exchanges for text in exchange if text]
