"""`npc.stages`: the game's own steps in a character's turn."""

from collections.abc import Iterator
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.graph.building.pipeline import StageSpec, step
from engine_plugin.graph.stages import placed
from engine_plugin.turn.context import NpcContext
from engine_plugin.turn.layout import BUILT_IN, Line, StageLayout


class Stages:
    """`npc.stages`. Iterating gives the names in order. A change counts from the next line."""

    def __init__(self, context: NpcContext) -> None:
        self._context = context

    @property
    def drafts(self) -> bool:
        """Whether the stages up to "write" may run while the player is still speaking, for a line that may change."""
        return self._context.drafts

    @drafts.setter
    def drafts(self, value: bool) -> None:
        self._context.drafts = value

    def insert(
        self, stage: Any, *, before: str | None = None, after: str | None = None, name: str | None = None
    ) -> str:
        """Add a function, an instance, a pipeline or a graph next to the stage of that name. Returns its own name."""
        if (before is None) == (after is None):
            raise InputError('Say where the stage goes, with either before= or after=, as in after="hear".')
        made, items = self._placed(step(stage, name=name)), list(self._context.layout.line.items())
        if name in self._context.layout.line:
            raise InputError(f"There is already a stage named {name!r}. Choose another name, or replace() it.")
        names = (f"{made.name} {number}" if number > 1 else made.name for number in range(1, len(items) + 2))
        name = next(one for one in names if one not in self)
        at = list(self).index(checks.choice("stage", after if before is None else before, list(self)))
        items.insert(at + (before is None), (name, step(made, name=name)))
        self._use(dict(items))
        return name

    def replace(self, name: str, stage: Any) -> None:
        """Put `stage` in the place of one of the built-in stages, or of one that was inserted."""
        self._use(self._context.layout.line | {checks.choice("stage", name, list(self)): self._placed(step(stage))})

    def remove(self, name: str) -> None:
        """Take out a stage that was inserted, or bring back a built-in one that was replaced."""
        line = self._context.layout.line | {checks.choice("stage", name, list(self)): None}
        self._use({key: stage for key, stage in line.items() if stage or key in BUILT_IN})

    def __iter__(self) -> Iterator[str]:
        return iter(self._context.layout.line)

    def __repr__(self) -> str:
        return f"<Stages {', '.join(self)}>"

    def _placed(self, stage: StageSpec) -> StageSpec:
        return placed(self._context.services.sites, stage)

    def _use(self, line: Line) -> None:
        self._context.layout = StageLayout(self._context.services, self._context.layout.character, line)
