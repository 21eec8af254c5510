"""All that one character knows, can do and remembers."""

import dataclasses
import functools
import itertools
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from engine_plugin.characters.actions import Action, Condition
from engine_plugin.characters.character import Character
from engine_plugin.characters.facts import Fact, FactStore
from engine_plugin.characters.memory import RECALLED, NpcMemory
from engine_plugin.characters.state import StateStore, described
from engine_plugin.characters.triggers import OpenQuestion, Trigger
from engine_plugin.characters.world import World
from engine_plugin.core import mentions
from engine_plugin.core.languages import Language
from engine_plugin.core.situation import Exchange, Offer, Proposal

TRAITS = "persona", "manner", "private", "improvises"

_HINTS, _HINTS_FROM_FACTS = 32, 100
_ANSWER_WITHIN_S = 60
_PAST_QUESTIONS = 64


@dataclass(frozen=True)
class PendingCalls:
    """Calls that wait for the player's answer."""

    asked: tuple[Proposal, ...] = ()
    later: tuple[Proposal, ...] = ()
    """From the same line. Their turn comes once those are settled."""


@dataclass(frozen=True)
class Snapshot:
    """How things stand as a line is answered. Work done ahead is kept only if this has not changed."""

    character: Character
    facts: list[str]
    state: tuple[tuple[str, str], ...]
    offers: tuple[Offer, ...]
    history: list[Exchange]
    events: list[str]
    notes: list[str] = field(compare=False)
    pending: PendingCalls
    question: OpenQuestion | None


class Agent:
    def __init__(self, character: Character, language: Language, world: World) -> None:
        self.language, self.world = language, world
        self.written = self.character = character
        """As it was made, and with the traits that the game has set since."""
        self.on_new: Callable[[list[str]], None] = lambda _: None
        """Gets each text of the game's that a line may later be compared with."""
        self.on_said: Callable[[list[str]], None] = lambda _: None
        """The same for what is remembered, which is the player's and never goes on the disk."""
        self.facts, self.state = FactStore(world.holds, lambda texts: self.on_new(texts)), StateStore(world.callbacks)
        self.memory = NpcMemory(lambda texts: self.on_said(texts))
        self._listed = functools.lru_cache(2)(self._list)
        self.actions: dict[str, Action] = {}
        self.deleted_actions: dict[str, Action | None] = {}
        """Kept, as a load may bring them back."""
        self.triggers: dict[str, Trigger] = {}
        self.question: OpenQuestion | None = None
        self.past_questions: deque[OpenQuestion] = deque(maxlen=_PAST_QUESTIONS)
        self.first_traits: dict[str, Any] = {}
        """Those that set-up changed."""
        self._pending, self._pending_until = PendingCalls(), 0.0
        self.rewrite(character)
        world.set_up(self.facts, self.state)

    @property
    def history(self) -> list[Exchange]:
        return self.memory.history

    @property
    def pending(self) -> PendingCalls:
        return self._pending if self.world.callbacks.now() < self._pending_until else PendingCalls()

    def rewrite(self, character: Character) -> None:
        """Take a new version of its file. A trait that the game has set stays, unless the file has changed it too."""
        facts = {key: Fact(text) for key, text in character.facts.items()}
        self.facts.write(facts | {text: Fact(text, flag) for text, flag in character.secrets})
        self.state.write(character.state)
        same = [name for name in TRAITS if getattr(character, name) == getattr(self.written, name)]
        self.first_traits = {name: value for name, value in self.first_traits.items() if name in same}
        kept = {name: getattr(self.character, name) for name in same}
        self.written, self.character = character, dataclasses.replace(character, **kept)
        for action in filter(None, [*self.actions.values(), *self.deleted_actions.values()]):
            action.follow(character.actions.get(action.name))
            self.on_new(action.texts)

    def set_trait(self, name: str, value: Any) -> None:
        self.character = dataclasses.replace(self.character, **{name: value})
        if not self.facts.in_play:
            self.first_traits[name] = value

    def view(self) -> Snapshot:
        """It calls the game's functions, so only call it inside a frame."""
        facts, state = self._open_facts(self.world.holds), self.read_state()
        offers = tuple(action.offer for action in list(self.actions.values()) if self.offers(action))
        past = self.history[-RECALLED:], self.memory.happenings(), list(self.memory.notes)
        return Snapshot(self.character, facts, state, offers, *past, self.pending, self.question)

    def read_state(self) -> tuple[tuple[str, str], ...]:
        values = self.world.state.read() | self.state.read()
        return tuple((described(key), described(value)) for key, value in values.items() if value is not None)

    def offers(self, action: Action) -> bool:
        return action.refresh(self.world.holds, self.world.callbacks)

    def description_of(self, trigger: Trigger) -> str:
        return self.character.triggers.get(trigger.name) or trigger.description

    def add_action(self, action: Action) -> None:
        action.follow(self.character.actions.get(action.name))
        self.actions[action.name] = action
        self.deleted_actions.pop(action.name, None)
        self.on_new(action.texts)

    def wait_for(self, pending: PendingCalls) -> None:
        self._pending, self._pending_until = pending, self.world.callbacks.now() + _ANSWER_WITHIN_S

    def topics(self) -> list[str]:
        """What this character in particular could be asked about. It runs none of the game's code."""
        examples = [text for action in self.actions.values() if action.offered for text in action.texts]
        return [self.character.persona, *examples, *self.facts.open(self.facts.locked(self.world.is_flagged)).values()]

    def public_texts(self) -> list[str]:
        """All that a line may be compared with, but for secrets and memories."""
        examples = [text for action in self.actions.values() for text in action.texts]
        return [*examples, *self._open_facts(lambda _: False)]

    def hints(self) -> list[str]:
        """The words that speech recognition should expect."""
        texts = [self.character.persona, *self._open_facts(lambda _: False)[-_HINTS_FROM_FACTS:]]
        counts = Counter(name for text in texts for name in mentions.names(text, self.language))
        parameters = (one for action in self.actions.values() for one in action.offer.parameters)
        ways = (text for one in parameters for text in itertools.chain(one.labels, dict(one.aliases)))
        answers = self.question.choices if self.question else ()
        values = map(mentions.spoken, itertools.islice(itertools.chain(answers, ways), _HINTS))
        terms = [self.character.name, *self.character.terms, *values, *(name for name, _ in counts.most_common())]
        return list(dict.fromkeys(terms))[: max(_HINTS, 1 + len(self.character.terms))]

    def _open_facts(self, is_free: Callable[[Condition], bool]) -> list[str]:
        """Not to be changed. Tens of thousands take milliseconds to list, so the last two lists are kept."""
        locked = tuple(self.world.facts.locked(is_free)), tuple(self.facts.locked(is_free))
        return self._listed(*locked, self.world.facts.version, self.facts.version)

    def _list(self, shared_locked: tuple[str, ...], own_locked: tuple[str, ...], *_versions: int) -> list[str]:
        shared, own = self.world.facts.open(shared_locked), self.facts.open(own_locked)
        for key in own_locked:  # What others may tell can be a secret for this one.
            if shared.get(key) == self.facts.texts.get(key):
                shared.pop(key, None)
        return list((shared | own if shared else own).values())
