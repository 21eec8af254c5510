"""`npc.actions`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from engine_plugin.core import checks
from engine_plugin.core.errors import InputError
from engine_plugin.turn.context import NpcContext


class ActionTable(Mapping[str, Callable[..., Any]]):
    """The functions of a character's actions and lookups, by name. `del` takes one away, and a save remembers that."""

    def __init__(self, context: NpcContext) -> None:
        self._context, self._agent = context, context.agent

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._agent.actions:
            fix = checks.suggest(str(name), self._agent.actions) if self._agent.actions else "It has none."
            raise NoSuchAction(f"{self._agent.character.name} has no action {checks.shown(name)}. {fix}")
        return self._agent.actions[name].function

    def __setitem__(self, name: str, function: Callable[..., Any]) -> None:
        raise InputError(f"To add an action, call npc.action(*examples, name={name!r})(function).")

    def __delitem__(self, name: str) -> None:
        self[name]
        self._agent.deleted_actions[name] = self._agent.actions.pop(name)
        self._context.warmer.on_change()

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._agent.actions))

    def __len__(self) -> int:
        return len(self._agent.actions)

    def __repr__(self) -> str:
        return f"<Actions {', '.join(self)}>"


class NoSuchAction(InputError, KeyError):
    __str__ = InputError.__str__  # A KeyError's puts it in quotes.
