"""A character that the player can talk to."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Protocol, TypeVar, overload

from engine_plugin.characters import parameters, saves, state
from engine_plugin.characters.actions import (
    Action,
    ActionOptions,
    Choices,
    Condition,
    check_condition,
    list_choices,
    name_of,
)
from engine_plugin.characters.facts import Facts
from engine_plugin.characters.state import StateValues
from engine_plugin.characters.triggers import OpenQuestion, Trigger, check_plain
from engine_plugin.core import checks, limits
from engine_plugin.core.errors import InputError
from engine_plugin.core.situation import Quiz
from engine_plugin.core.slots import Message, copy_audio
from engine_plugin.npcs import saving
from engine_plugin.npcs.action_table import ActionTable
from engine_plugin.npcs.addressee import Addressee, AudioSource, one_line, queue_of
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.queue import TurnQueue, TurnSteps
from engine_plugin.turn.runner import TurnRunner
from engine_plugin.turn.stages import Stages
from engine_plugin.turn.voice import Face, Filter, Voice

Function = TypeVar("Function", bound=Callable[..., object])
Aliases = Mapping[Any, Iterable[str]]
_T = TypeVar("_T")
_INSTEAD = {
    "name": "Make another character, or say what it is now called in its persona or state.",
    "knows": "Use npc.facts.add() and remove().",
    "facts": "Use npc.facts.add() and remove().",
    "voice": "Set npc.voice.model.",
    "actions": "Use @npc.action, and del npc.actions[name].",
    "history": "It is a copy. Use notice() or say() to add to it, and load() to go back.",
    "language": "Make a new character with it, and load() this one's save().",
    "terms": "Put them in its character file, and call reload().",
}


class NpcOwner(Protocol):
    def reload(self, queue: TurnQueue) -> None: ...

    def load(self, queue: TurnQueue, saved: saves.SavedCharacter) -> None: ...

    def remove(self, queue: TurnQueue) -> None: ...

    def settle(self) -> None: ...


class _Trait(Generic[_T]):
    def __init__(self, check: Callable[[str, object], _T]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, npc: "NPC", owner: type | None = None) -> _T:
        return getattr(queue_of(npc).context.agent.character, self._name) if npc else self  # type: ignore[return-value]

    def __set__(self, npc: "NPC", value: _T) -> None:
        queue = queue_of(npc)
        queue.check_open()
        queue.context.agent.set_trait(self._name, self._check(self._name, value))
        queue.context.warmer.on_change()


def trait_text(name: str, value: object) -> str:
    return "" if value is None and name != "persona" else checks.text(name, value).strip()


class NPC(Addressee):
    """Made by `Engine.npc`. Use it on the game's thread. It answers lines in the order they were given."""

    persona = _Trait(trait_text)
    """Who it is. This and the next three can be set at any time, and the model then has to read them all again."""
    manner = _Trait(trait_text)
    """How it talks."""
    private = _Trait(trait_text)
    """What steers it, but is not to be said. The model reads it, so unlike a secret it is no guarantee."""
    improvises = _Trait(checks.switch)
    """Whether it may invent names and numbers."""

    def __init__(self, queue: TurnQueue, owner: NpcOwner) -> None:
        super().__init__(queue)
        context = queue.context
        context.npc = self
        self._owner, self._context, self._agent = owner, context, context.agent
        self._face, self._stages = Face(context.channel, context.services.now), Stages(context)
        self._facts, self._state = Facts(self._agent.facts, self._agent.world.follow), StateValues(self._agent.state)
        self._actions = ActionTable(context)

    def __setattr__(self, name: str, value: object) -> None:
        checks.assignable(name, _INSTEAD)
        super().__setattr__(name, value)

    @property
    def name(self) -> str:
        """As it was given."""
        return self._queue.name

    @property
    def max_tokens(self) -> int:
        """The longest reply. Set this or either of the next two to None for what suits the model."""
        return self._context.prompts.options().max_tokens

    @max_tokens.setter
    def max_tokens(self, value: int | None) -> None:
        self._context.prompts.set_option("max_tokens", value)

    @property
    def history_tokens(self) -> int | None:
        """How much of the talk the model reads again for each reply."""
        return self._context.prompts.options().history_tokens

    @history_tokens.setter
    def history_tokens(self, value: int | None) -> None:
        self._context.prompts.set_option("history_tokens", value)

    @property
    def temperature(self) -> float:
        """How much its wording varies: 0.7 at an endpoint, and locally 0.3, or 0 with a fact or result to give."""
        return self._context.prompts.options().temperature

    @temperature.setter
    def temperature(self, value: float | None) -> None:
        self._context.prompts.set_option("temperature", value)

    @property
    def voice(self) -> Voice:
        """Its `Voice`."""
        return self._context.voice

    @property
    def face(self) -> Face:
        """Its `Face`, for lip sync."""
        return self._face

    @property
    def stages(self) -> Stages:
        """The `Stages` of its turn, to add to or replace."""
        return self._stages

    @property
    def facts(self) -> Facts:
        """The `Facts` that it knows."""
        return self._facts

    @property
    def state(self) -> StateValues:
        """Its `StateValues`: how things stand for it right now."""
        return self._state

    @state.setter
    def state(self, values: Mapping[str, Any]) -> None:
        state.replace(self._state, values)

    @property
    def actions(self) -> ActionTable:
        """Its `ActionTable`."""
        return self._actions

    @property
    def history(self) -> list[Message]:
        """A copy of all that was said, as {"role": "user" or "assistant", "content": text}."""
        self._owner.settle()
        said = [pair for one in self._agent.history for pair in (("user", one.heard), ("assistant", one.reply))]
        return [{"role": role, "content": text} for role, text in said if text]

    @overload
    def action(self, function: Function, /) -> Function: ...

    @overload
    def action(
        self,
        *examples: str,
        aliases: Aliases | None = None,
        name: str | None = None,
        when: Condition | None = None,
        confirm: bool | str = False,
        choices: Choices | None = None,
    ) -> Callable[[Function], Function]: ...

    def action(
        self,
        *examples: Any,
        aliases: Aliases | None = None,
        name: str | None = None,
        when: Condition | None = None,
        confirm: bool | str = False,
        choices: Choices | None = None,
    ) -> Any:
        """Decorate a function that the player can ask for, with phrases that would ask for it.

        It runs inside `begin_frame()`, and never after a cancel. It is offered only while `when` holds and `choices`
        gives a value for each needed parameter. With `confirm` the character asks first, and a string is the question.
        """
        return self._register(examples, name, ActionOptions(aliases, when, confirm, choices))

    @overload
    def lookup(self, function: Function, /) -> Function: ...

    @overload
    def lookup(
        self,
        *examples: str,
        aliases: Aliases | None = None,
        name: str | None = None,
        when: Condition | None = None,
        choices: Choices | None = None,
    ) -> Callable[[Function], Function]: ...

    def lookup(
        self,
        *examples: Any,
        aliases: Aliases | None = None,
        name: str | None = None,
        when: Condition | None = None,
        choices: Choices | None = None,
    ) -> Any:
        """Decorate a function with no side effect, whose result the character answers from."""
        return self._register(examples, name, ActionOptions(aliases, when, choices=choices, is_lookup=True))

    @overload
    def trigger(self, description: Function, /) -> Function: ...

    @overload
    def trigger(
        self, description: str = "", /, *, name: str | None = None, when: Condition | None = None
    ) -> Callable[[Function], Function]: ...

    def trigger(self, description: Any = "", /, *, name: str | None = None, when: Condition | None = None) -> Any:
        """Decorate a function that is to run whenever `description` is true of the player's line.

        It runs beside the reply, before "done", and the character is not told. A character file may describe it.
        """
        self._queue.check_open()
        if callable(description):
            return self.trigger(name=name, when=when)(description)
        text, agent = one_line("A trigger's description", description), self._agent

        def register(function: Function) -> Function:
            own = name_of(function) if name is None else checks.text("name", name, empty=False)
            trigger = Trigger(own, function, text, check_condition(when))
            if own in agent.triggers:
                raise InputError(f"{self.name} already has a trigger named {own!r}. Give this one a name=.")
            if not agent.description_of(trigger):
                raise InputError(f'The trigger {own} needs a description, as in trigger("The player insults her.").')
            limits.TRIGGERS.check(self.name, len(agent.triggers) + 1)
            agent.triggers[own] = trigger
            self._context.warmer.on_change()
            return function

        return register

    def filter(self, function: Filter) -> Filter:
        """`function` gets each sentence before it is shown or spoken, and returns the text, or None to drop it."""
        checks.callback("A filter", function)
        self._context.channel.filters = (*self._context.channel.filters, function)
        return function

    def say(self, text: str) -> Turn:
        """Speak these very words. It remembers them as its own."""
        line = one_line("text", text)
        return self._script(lambda runner: runner.say(line)).turn

    def ask(self, question: str, choices: Iterable[Any], on_answer: Callable[[Any], object] | None = None) -> Turn:
        """Say `question`, and call `on_answer` once: with the choice that the player's next line makes, or with None.

        If it returns text, the character is told that this has just happened. If it has the character `say` or `ask`
        something, that is the reply.
        """
        text, past = one_line("question", question, empty=False), self._agent.past_questions
        if on_answer is not None:
            check_plain("on_answer", on_answer, "one argument, the choice", None)
        number = past[-1].number + 1 if past else 1
        asked = OpenQuestion(text, _answers(choices), on_answer, number, name_of(on_answer) if on_answer else "")
        runner = self._script(lambda runner: runner.say(text))
        runner.question = asked
        past.append(asked)
        self._context.warmer.prepare_quiz(Quiz("choices", "", tuple(asked.choices)))
        return runner.turn

    def play(self, audio: AudioSource, text: str = "") -> Turn:
        """Speak a recorded line, with its face animated, and `text` as its subtitle."""
        copy, line = copy_audio("audio", audio), one_line("text", text)
        return self._script(lambda runner: runner.play(copy, line)).turn

    def remark(self, topic: str) -> Turn:
        """Say something about `topic` unasked, at low priority. A line from the player cancels it."""
        return self._queue.remark("remark", topic=checks.text("topic", topic, empty=False)).turn

    def notice(self, text: str, react: bool = False) -> Turn | None:
        """Remember that this has happened. With `react`, also remark on it, and return that turn."""
        self._queue.check_open()
        event = one_line("text", text, empty=False)
        turn = self._queue.remark("react", event=event).turn if checks.switch("react", react) else None
        self._owner.settle()
        self._agent.memory.notice(event)
        return turn

    def prepare(self) -> None:
        """Get ready to answer at once. Call it as the player comes near."""
        self._queue.check_open()
        self._context.warmer.warm_up()

    def reload(self) -> None:
        """Read its character file again, and keep what has happened in play. A bad file raises and changes nothing."""
        self._queue.check_open()
        self._owner.reload(self._queue)

    def save(self) -> dict[str, Any]:
        """All that has happened to it and that the game has changed in it, as plain JSON data."""
        self._owner.settle()
        return saving.save(self._queue)

    def load(self, state: object) -> None:
        """Interrupt the character and go back to a saved state. Bad data raises InputError and changes nothing."""
        saved = saves.read_character(state, self.name)
        self._queue.check_open()
        self._owner.load(self._queue, saved)

    def close(self) -> None:
        """Cancel its turns, and free its cache and, if no one else has it, its voice.

        It leaves its groups and `ai.save()`. Its own `save()` still works.
        """
        if not self._context.closed:
            self._dismiss()
            self._owner.remove(self._queue)

    def __repr__(self) -> str:
        return f"<NPC {self.name}>"

    def _script(self, steps: TurnSteps) -> TurnRunner:
        self._context.scripted += 1
        return self._queue.add(self._queue.new(), steps)

    def _register(self, examples: tuple[Any, ...], name: str | None, terms: ActionOptions) -> Any:
        self._queue.check_open()
        if len(examples) == 1 and callable(examples[0]):
            return self._register((), name, terms)(examples[0])
        phrases, agent = [checks.text("Each example", example, empty=False) for example in examples], self._agent

        def register(function: Function) -> Function:
            own = name_of(function) if name is None else checks.text("name", name, empty=False)
            if own in agent.actions:
                raise InputError(f"{self.name} already has an action named {own!r}. Give this one a name=.")
            agent.add_action(Action(own, function, phrases, terms))
            self._context.warmer.on_change()
            return function

        return register


def _answers(choices: object) -> dict[str, Any]:
    listed = list_choices(choices)
    limits.ANSWERS.check("The question", len(listed))
    labels = [one_line("Each choice", parameters.label(one), empty=False) for one in listed]
    if not listed or any(one is None for one in listed) or len(set(map(str.casefold, labels))) < len(labels):
        raise InputError(
            f"choices must be one or more values that differ, and not None, unlike {checks.shown(listed)}."
        )
    return dict(zip(labels, listed, strict=True))
