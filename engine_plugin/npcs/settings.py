"""A character's options for its replies, as attributes."""

from typing import Any, Generic, Protocol, TypeVar

from engine_plugin.core.options import GptOptions
from engine_plugin.turn.context import NpcContext

T = TypeVar("T", int, float)


class Holder(Protocol):
    _context: NpcContext


class Setting(Generic[T]):
    """The field of `GptOptions` with the attribute's name. Setting None brings back what suits the model."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, npc: Holder | None, owner: type | None = None) -> T:
        value: Any = getattr(npc._context.prompts.options(), self._name) if npc else self
        return value  # type: ignore[no-any-return]

    def __set__(self, npc: Holder, value: T | None) -> None:
        settings = npc._context.prompts.settings
        npc._context.prompts.reset()
        if value is None:
            settings.pop(self._name, None)
        else:
            given: dict[str, Any] = {self._name: value}
            settings[self._name] = getattr(GptOptions(**given), self._name)
