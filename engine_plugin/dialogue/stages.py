"""The stages of a character's turn, and the programs that they make."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.audio import Audio
from engine_plugin.core.errors import InputError
from engine_plugin.core.values import Body
from engine_plugin.dialogue import turn_graphs
from engine_plugin.dialogue.shared import Shared
from engine_plugin.graph.calling import Deliver, Program
from engine_plugin.graph.compiler import Compiler, instances_in
from engine_plugin.graph.executor import Order
from engine_plugin.graph.fusion import GAME
from engine_plugin.graph.pipeline import Step, step
from engine_plugin.graph.sites import Driven
from engine_plugin.graph.stages import placed
from engine_plugin.runtime.instance import Instance, Port

HEAR, PLAN, WRITE, SPEAK = BUILT_IN = "hear", "plan", "write", "speak"

Line = dict[str, Step | None]
"""By name, in order. None is the built-in stage."""


@dataclasses.dataclass(frozen=True)
class Part:
    program: Program
    instances: Sequence[Instance]


class Stages:
    """`npc.stages`. Iterating gives the names in order. A change counts from the next line."""

    def __init__(self, shared: Shared, character: str) -> None:
        self.drafts = True
        """Whether the stages up to "write" may run while the player is still speaking, for a line that may change."""
        self._current = Layout(shared, character, dict.fromkeys(BUILT_IN), shared.parts)

    def insert(
        self, stage: Any, *, before: str | None = None, after: str | None = None, name: str | None = None
    ) -> str:
        """Add a function, an instance, a pipeline or a graph next to the stage of that name. Returns its own name."""
        if (before is None) == (after is None):
            raise InputError('Say where the stage goes, with either before= or after=, as in after="hear".')
        made, items = self._placed(step(stage, name=name)), list(self._current.line.items())
        if name in self._current.line:
            raise InputError(f"There is already a stage named {name!r}. Choose another name, or replace() it.")
        names = (f"{made.name} {number}" if number > 1 else made.name for number in range(1, len(items) + 2))
        name = next(one for one in names if one not in self)
        at = list(self).index(checks.choice("stage", after if before is None else before, list(self)))
        items.insert(at + (before is None), (name, step(made, name=name)))
        self._use(dict(items))
        return name

    def replace(self, name: str, stage: Any) -> None:
        """Put `stage` in the place of one of the built-in stages, or of one that was inserted."""
        self._use(self._current.line | {checks.choice("stage", name, list(self)): self._placed(step(stage))})

    def remove(self, name: str) -> None:
        """Take out a stage that was inserted, or bring back a built-in one that was replaced."""
        line = self._current.line | {checks.choice("stage", name, list(self)): None}
        self._use({key: stage for key, stage in line.items() if stage or key in BUILT_IN})

    def __iter__(self) -> Iterator[str]:
        return iter(self._current.line)

    def __repr__(self) -> str:
        return f"<Stages {', '.join(self)}>"

    def _placed(self, stage: Step) -> Step:
        return placed(self._current.shared.places, stage)

    def _use(self, line: Line) -> None:
        layout = Layout(self._current.shared, self._current.character, line, {})
        layout.check()
        self._current = layout


class Layout:
    """One arrangement of stages. A turn keeps the one that it began with."""

    def __init__(self, shared: Shared, character: str, line: Line, parts: dict[object, Part]) -> None:
        """Characters with the built-in stages share their `parts`."""
        self.shared, self.character, self.line, self._parts = shared, character, line, parts
        self._between: dict[str | None, list[Step]] = {}
        """What was inserted, by the built-in stage that it follows."""
        inserted = self._between[None] = []
        for name, stage in line.items():
            if name in BUILT_IN:
                inserted = self._between[name] = []
            elif stage:
                inserted.append(stage)
        self.rewords, self.has_own_voice = bool(self._between[WRITE]), bool(line[SPEAK])
        self.plain_prompt = not (self._between[HEAR] or line[PLAN] or self._between[PLAN] or line[WRITE])
        """The player's words reach the built-in model as they are, so they can be cached there as they come."""
        self.takes_opening = not (writer := line[WRITE]) or any(slot.name == "assistant" for slot in writer.inputs)
        self.answer()

    @property
    def streams(self) -> bool:
        """Whether the first stage can read the microphone as it records."""
        first = self._hearers()[0].stage
        return isinstance(first, Instance) and bool(Port(first).feature.streamed)

    @property
    def metered(self) -> bool:
        """Whether a draft that turns out not to be wanted would be paid for."""
        return any(Port(instance).metered for instance in self.answer().instances)

    def check(self) -> None:
        if self.shared.asr or self.line[HEAR]:
            self.hearing()
        if self.rewords:
            self.rewording()
        if self.has_own_voice:
            self.speaking(None)
        elif self._between[SPEAK]:
            turn_graphs.speaking([step(_any_voice, name=SPEAK), *self._between[SPEAK]])

    def hearing(self) -> Part:
        return self._part(HEAR, lambda: turn_graphs.hearing(self._hearers()))

    def answer(self) -> Part:
        def build() -> Body:
            write = [*self._between[PLAN], self._own(WRITE, self.shared.gpt, trusted=not self._between[PLAN])]
            return turn_graphs.answer(self._between[HEAR], self.line[PLAN], write, self.shared.embed)

        return self._part("answer", build)

    def rewording(self) -> Part:
        return self._part("reword", lambda: turn_graphs.rewording(self._between[WRITE]))

    def speaking(self, tts: Instance | None) -> Part:
        return self._part((SPEAK, tts), lambda: turn_graphs.speaking([self._own(SPEAK, tts), *self._between[SPEAK]]))

    def start(self, part: Part, arguments: Sequence[Any], priority: int, receive: Deliver) -> Driven:
        """It does nothing until `proceed()`. With DONE, the outputs are under "value"."""
        callbacks = self.shared.callbacks

        order = Order(callbacks.post, callbacks, lambda: run.end(), lambda: run.cancelled, priority)
        run: Driven = self.shared.places.game.make(part.program, [self.character, *arguments], order, receive)
        return run

    def _hearers(self) -> list[Step]:
        if not (self.shared.asr or self.line[HEAR]):
            raise InputError("This engine was made with asr=None, so it cannot hear. Use tell(), or name a model.")
        return [*self._between[None], self._own(HEAR, self.shared.asr, trusted=not self._between[None])]

    def _own(self, name: str, built_in: Instance | None, *, trusted: bool = True) -> Step:
        return self.line[name] or Step(built_in, name, trusted=trusted)

    def _part(self, key: object, build: Callable[[], Body]) -> Part:
        if key not in self._parts:
            body = build()
            program = Compiler(self.shared.places, self).program("turn", body, None, GAME)
            self._parts[key] = Part(program, instances_in(body.result))
        return self._parts[key]


def _any_voice(text: str) -> Audio:
    """Stands in for a voice that is not chosen yet, so that what follows it can be checked."""
    raise NotImplementedError
