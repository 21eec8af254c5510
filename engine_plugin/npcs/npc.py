"""A character that the player can talk to."""

import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, TypeVar, overload

from engine_plugin.characters import saves
from engine_plugin.characters.actions import Action, ActionOptions, Choices, Condition, name_of
from engine_plugin.characters.facts import Facts
from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import InputError
from engine_plugin.core.events import Event, Handler
from engine_plugin.core.slots import Message, copy_audio
from engine_plugin.turn.handle import Turn
from engine_plugin.turn.hands_free import HandsFree, record
from engine_plugin.turn.queue import TurnQueue
from engine_plugin.turn.runner import TurnRunner
from engine_plugin.turn.stages import Stages
from engine_plugin.turn.voice import Face, Filter, Voice

Function = TypeVar("Function", bound=Callable[..., object])
AudioSource = Audio | str | os.PathLike[str]
Aliases = Mapping[Any, Iterable[str]]


class NPC:
    """Made by `Engine.npc`. Use it on the game's thread. It answers lines in the order they were given."""

    def __init__(self, queue: TurnQueue) -> None:
        self.name = queue.name
        """As it was given."""
        context = queue.context
        self._queue, self._context, self._agent = queue, context, context.agent
        self._face, self._stages = Face(context.channel, context.services.now), Stages(context)
        self._listening: TurnRunner | None = None
        self._hands_free: HandsFree | None = None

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
        """How much its wording varies."""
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
        return self._agent.facts

    @property
    def history(self) -> list[Message]:
        """A copy of all that was said, as {"role": "user" or "assistant", "content": text}."""
        said = [pair for one in self._agent.history for pair in (("user", one.heard), ("assistant", one.reply))]
        return [{"role": role, "content": text} for role, text in said if text]

    @property
    def listening(self) -> bool:
        """Whether it is recording the player."""
        return self._is_hands_free or (self._listening is not None and not self._listening.ended)

    @property
    def speaking(self) -> bool:
        """Whether a reply has begun to reach the player and has not ended."""
        return bool(self._queue.current and self._queue.current.reply)

    @overload
    def on(self, event: str) -> Callable[[Handler], Handler]: ...

    @overload
    def on(self, event: str, fn: Handler) -> Handler: ...

    def on(self, event: str, fn: Callable[[Event], object] | None = None) -> Any:
        """Call `fn` for each "heard", "text", "speech", "action", "done" or "error". Without `fn`, a decorator."""
        return self._queue.events.on(event, fn, ("heard", "text", "speech", "action", "done", "error"))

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

        It runs inside `begin_frame()`. It returns a sentence on what happened, or raises `Refused`. It is offered only
        while `when` is true, with the values that `choices` gives then. With `confirm` the character asks first.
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

    def filter(self, function: Filter) -> Filter:
        """`function` gets each sentence before it is shown or spoken, and returns the text, or None to drop it."""
        checks.callback("A filter", function)
        self._context.channel.filters = (*self._context.channel.filters, function)
        return function

    def tell(self, text: str) -> Turn:
        """Answer a line that the player typed."""
        line = checks.text("text", text).strip()
        turn = self._begin(lambda runner: runner.answer(line)).turn
        turn.heard = line
        return turn

    def hear(self, audio: AudioSource) -> Turn:
        """Answer a recording: an `Audio`, or the path of a WAV, FLAC, Ogg or MP3 file."""
        copy, runner = copy_audio("audio", audio), self._queue.new()
        hearing = runner.new_hearing()
        hearing.hear(copy)
        return self._queue.add(runner, lambda: runner.answer(hearing)).turn

    def listen(self, hands_free: bool = False) -> Turn:
        """The talk key went down: interrupt the character, and record. Calling it again changes nothing.

        With `hands_free`, answer whatever the player says until `stop_listening()`. It returns the next line's turn.
        """
        self._queue.check_open()
        self._context.layout.check_hears()
        if hands_free:
            return self._listen_hands_free().turn
        if not self._listening or self._listening.ended:
            self._dismiss()
            self.interrupt()
            self._listening = record(self._queue, self._queue.new())
        return self._listening.turn

    def stop_listening(self) -> Turn:
        """The talk key came up. Returns the same turn as `listen`, or an empty one if there was none."""
        runner, self._listening = self._listening, None
        if runner:
            runner.release()
        if runner := runner or self._dismiss():
            return runner.turn
        turn = Turn(lambda: None, [])
        turn.done = True
        return turn

    def interrupt(self) -> None:
        """Cancel every unfinished turn, and fall silent."""
        self._listening = None
        self._queue.clear()

    def say(self, text: str) -> Turn:
        """Speak these very words."""
        line = " ".join(checks.text("text", text).split())
        return self._begin(lambda runner: runner.say(line)).turn

    def play(self, audio: AudioSource, text: str = "") -> Turn:
        """Speak a recorded line, with its face animated, and `text` as its subtitle."""
        copy, line = copy_audio("audio", audio), " ".join(checks.text("text", text).split())
        return self._begin(lambda runner: runner.play(copy, line)).turn

    def remark(self, topic: str) -> Turn:
        """Say something about `topic` unasked, at low priority. A line from the player cancels it."""
        return self._queue.remark("remark", {"topic": checks.text("topic", topic, empty=False)}).turn

    def prepare(self) -> None:
        """Get ready to answer at once. Call it as the player comes near."""
        self._queue.check_open()
        self._context.warmer.warm_up()

    def save(self) -> dict[str, Any]:
        """What was said and how the facts have changed, as plain JSON data."""
        return saves.character(self.name, self._agent.history, self.facts.save())

    def load(self, state: object) -> None:
        """Interrupt the character and go back to a saved state. Bad data raises InputError and changes nothing."""
        history, facts = saves.read_character(state, self.name)
        self.interrupt()
        self.facts.load(facts)
        self._agent.restore(history)
        self._context.prompts.reset()

    def __repr__(self) -> str:
        return f"<NPC {self.name}>"

    @property
    def _is_hands_free(self) -> bool:
        return self._hands_free is not None and self._context.services.audio.input.watcher is self._hands_free

    def _register(self, examples: tuple[Any, ...], name: str | None, terms: ActionOptions) -> Any:
        if len(examples) == 1 and callable(examples[0]):
            return self._register((), name, terms)(examples[0])
        phrases, agent = [checks.text("Each example", example, empty=False) for example in examples], self._agent

        def register(function: Function) -> Function:
            own = name_of(function) if name is None else checks.text("name", name, empty=False)
            if own in agent.actions:
                raise InputError(f"{self.name} already has an action named {own!r}. Give this one a name=.")
            agent.add_action(Action(own, function, [*phrases, *agent.character.actions.get(own, [])], terms))
            self._context.warmer.on_action()
            return function

        return register

    def _listen_hands_free(self) -> TurnRunner:
        if not (self._hands_free and self._is_hands_free):
            self.stop_listening()
            self._hands_free = HandsFree(self._queue)
            self._context.services.audio.input.watch(self._hands_free)
            self._context.warmer.prepare()
        return self._hands_free.runner

    def _dismiss(self) -> TurnRunner | None:
        if not (self._hands_free and self._is_hands_free):
            return None
        self._context.services.audio.input.watch(None)
        return self._hands_free.runner

    def _begin(self, steps: Callable[[TurnRunner], Coroutine[Any, Any, None]]) -> TurnRunner:
        runner = self._queue.new()
        return self._queue.add(runner, lambda: steps(runner))


def queue_of(npc: NPC) -> TurnQueue:
    """For the plugin's own code."""
    return npc._queue  # noqa: SLF001
