"""All that one character knows, can do and remembers."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from engine_plugin.characters.actions import Action, Condition
from engine_plugin.characters.character import Character
from engine_plugin.characters.facts import Facts
from engine_plugin.core import mentions
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.languages import Language
from engine_plugin.core.situation import Exchange, Offer, Proposal

RECALLED_EXCHANGES = 2000

_HINTS, _HINTS_FROM_FACTS = 32, 100
_ANSWER_WITHIN_S = 60


@dataclass(frozen=True)
class World:
    """What every character of an engine shares."""

    facts: Facts
    flags: set[str]
    callbacks: CallbackQueue


@dataclass(frozen=True)
class PendingCalls:
    """Calls that wait for the player's answer."""

    asked: tuple[Proposal, ...] = ()
    later: tuple[Proposal, ...] = ()
    """From the same line. Their turn comes once those are settled."""


@dataclass(frozen=True)
class Snapshot:
    """How things stand as a line is answered. Work done ahead is kept only if this has not changed."""

    facts: list[str]
    offers: tuple[Offer, ...]
    history: list[Exchange]
    pending: PendingCalls


class Agent:
    def __init__(self, character: Character, language: Language, world: World) -> None:
        self.character, self.language, self._world = character, language, world
        self.on_new: Callable[[list[str]], None] = lambda _: None
        """Gets each text that a line may later be compared with."""
        self.facts = Facts(character.facts, lambda texts: self.on_new(texts))
        for text, flag in character.secrets:
            self.facts.add(text, when=flag)
        self.actions: dict[str, Action] = {}
        self.history: list[Exchange] = []
        self._pending, self._pending_until = PendingCalls(), 0.0

    def view(self) -> Snapshot:
        """It calls the game's conditions, so only call it inside a frame."""
        facts = self._open_facts(self._holds)
        offers = tuple(action.offer for action in list(self.actions.values()) if self.offers(action))
        waits = self._world.callbacks.now() < self._pending_until
        return Snapshot(facts, offers, self.history[-RECALLED_EXCHANGES:], self._pending if waits else PendingCalls())

    def offers(self, action: Action) -> bool:
        return action.refresh(self._holds, self._world.callbacks)

    def add_action(self, action: Action) -> None:
        self.actions[action.name] = action
        self.on_new(action.texts)

    def wait_for(self, pending: PendingCalls) -> None:
        self._pending, self._pending_until = pending, self._world.callbacks.now() + _ANSWER_WITHIN_S

    def remember(self, exchange: Exchange) -> None:
        self.history.append(exchange)
        self.on_new(said([exchange]))

    def restore(self, history: list[Exchange]) -> None:
        self.history, self._pending = history, PendingCalls()
        self.on_new(said(history[-RECALLED_EXCHANGES:]))

    def public_texts(self) -> list[str]:
        """All that a line may be compared with, but for secrets."""
        examples = [text for action in self.actions.values() for text in action.texts]
        return [*examples, *self._open_facts(lambda _: False), *said(self.history[-RECALLED_EXCHANGES:])]

    def hints(self) -> str:
        """The words that speech recognition should expect."""
        texts = [self.character.persona, *self._open_facts(lambda _: False)[-_HINTS_FROM_FACTS:]]
        counts = Counter(name for text in texts for name in mentions.names(text, self.language))
        parameters = (one for action in self.actions.values() for one in action.offer.parameters)
        ways = (text for one in parameters for text in itertools.chain(one.labels, dict(one.aliases)))
        values = map(mentions.spoken, itertools.islice(ways, _HINTS))
        terms = [self.character.name, *self.character.terms, *values, *(name for name, _ in counts.most_common())]
        return ", ".join(list(dict.fromkeys(terms))[: max(_HINTS, 1 + len(self.character.terms))]) + "."

    def _holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            return condition in self._world.flags
        return bool(self._world.callbacks.call(lambda _: bool(condition()), None))

    def _open_facts(self, is_free: Callable[[Condition], bool]) -> list[str]:
        shared, own = (facts._open(is_free) for facts in (self._world.facts, self.facts))  # noqa: SLF001
        return list((shared | own).values())


def said(exchanges: Iterable[Exchange]) -> list[str]:
    return [text for exchange in exchanges for text in (exchange.heard, exchange.reply) if text]
